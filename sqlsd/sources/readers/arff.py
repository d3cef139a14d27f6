"""Weka's ARFF files."""

import datetime as dt
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.settings import Settings
from sqlsd.sources.readers.fields import format_field
from sqlsd.sources.readers.staging import Record, SourceLocation, StagedFile, materialize_records
from sqlsd.sources.readers.text_file import TextFile
from sqlsd.utils.optional import require_extra

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# Quoted text is matched too, so that a percent sign within it stays.
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?<=[\s}}])%.*")
_NOMINAL_VALUE = re.compile(rf"{_QUOTED}|[^\s,](?:[^,]*[^\s,])?")
_ERROR_MESSAGES = {
    "BadDataFormat": "does not have one value for each attribute",
    "BadNominalValue": "has a value that its attribute does not declare",
    "BadNumericalValue": "has text for a numeric attribute",
    "BadAttributeType": "declares a type other than numeric, nominal, string or date",
    "BadLayout": "is not valid here: the file needs @relation, @attribute and @data, in this order",
}
# The letters of Java's SimpleDateFormat as strptime codes. The first that matches a whole run counts.
_DATE_CODES = {
    "yy|YY": "%y", "[yY]+": "%Y", "[ML]{1,2}": "%m", "[ML]{3}": "%b", "[ML]+": "%B", "d+": "%d", "D+": "%j",
    "H+": "%H", "h+": "%I", "m+": "%M", "s+": "%S", "S+": "%f", "a+": "%p", "E{1,3}": "%a", "E+": "%A",
    "[XZ]+": "%z", "z+": "%Z",
}  # fmt: skip


def _strip_quotes(text: str) -> str:
    return re.sub(r"""\\(['"])""", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _translate_date_pattern(java_pattern: str) -> str:
    """Return the strptime pattern. A letter without a code gives a pattern that matches no value."""

    def translate_token(token: re.Match[str]) -> str:
        if token[2]:
            return next((code for run, code in _DATE_CODES.items() if re.fullmatch(run, token[0])), "%!")
        return token[1] or "'"

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translate_token, java_pattern.replace("%", "%%"))


def _convert_to_iso(text: str, pattern: str) -> str:
    timestamp = dt.datetime.strptime(text, pattern)
    if not re.search("%[HIM]", pattern):
        return str(timestamp.date())
    return str(timestamp if re.search("%[Yy]", pattern) else timestamp.time())


def _normalize_nominal_type(declaration: str) -> str:
    """Quote all values alike, since the library's pattern takes exponential time on any other list."""
    values = (_strip_quotes(value) for value in _NOMINAL_VALUE.findall(declaration[1:-1]))
    return "{" + ",".join("'" + value.replace("'", r"\'") + "'" for value in values) + "}"


class _ArffParser:
    """One pass over a file."""

    def __init__(self, file: TextFile, settings: Settings) -> None:
        with require_extra("formats", "Reading ARFF"):
            import arff
        self._file, self._library = file, arff
        self._has_date_format = settings.date_format is not None
        self.location, self._line = SourceLocation(file.path.name), 1
        self.names: list[str] = []
        self.text_indexes: set[int] = set()
        self._date_patterns: dict[int, str] = {}
        with self._translate_errors():
            self._content = arff.load(self._read_lines(), return_type=arff.DENSE_GEN)

    def _declare_attribute(self, name: str, declaration: str) -> str:
        """Record the attribute, and return a type that the library reads without loss."""
        index = len(self.names)
        self.names.append(_strip_quotes(name))
        # The library truncates a value that is declared an integer, and has no dates.
        if declaration.lower().startswith(("integer", "real", "numeric")):
            return "numeric"
        if declaration.lower().startswith("date"):
            if pattern := _strip_quotes(declaration[len("date") :].strip()):
                self._date_patterns[index] = _translate_date_pattern(pattern)
            return "string"
        self.text_indexes.add(index)
        if declaration.startswith("{") and declaration.endswith("}"):
            return _normalize_nominal_type(declaration)
        return "string" if declaration.lower() == "string" else "invalid"

    def _read_lines(self) -> Iterator[str]:
        for self._line, line in enumerate(self._file.read_lines(), start=1):  # noqa: B020
            if "%" in line:
                line = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", line)
            line = line.strip()
            if attribute := _ATTRIBUTE.fullmatch(line):
                line = f"@attribute a{len(self.names)} {self._declare_attribute(*attribute.groups())}"
            elif line.lower().startswith("@relation"):
                line = "@relation unused"
            yield line

    def _convert_date(self, text: str, index: int) -> str:
        try:
            return _convert_to_iso(text, self._date_patterns[index])
        except ValueError, re.PatternError:
            # Any other format could be inferred with its day and month swapped.
            if not text or re.match(r"\d{4}-\d\d-\d\d", text) or self._has_date_format:
                return text
            raise SourceError(
                f"{self.location.format_row(self._line)} has a date that does not match the pattern of attribute "
                f'"{self.names[index]}". Correct the file, or set `date_format`.'
            ) from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (self._library.ArffException, ValueError) as error:
            message = _ERROR_MESSAGES.get(type(error).__name__, "is not valid ARFF")
            raise SourceError(f"{self.location.format_row(self._line)} {message}.") from error

    def read_records(self) -> Iterator[Record]:
        with self._translate_errors():
            for row in self._content["data"]:
                fields = [format_field(value) for value in row]
                for index in self._date_patterns:
                    fields[index] = self._convert_date(fields[index], index)
                yield self._line, fields


def read_file(backend: Backend, path: Path, settings: Settings) -> StagedFile:
    file = TextFile.from_path(path, settings.encoding)
    parser = _ArffParser(file, settings)
    relation = materialize_records(backend, parser.read_records(), len(parser.names))

    def read_records() -> Iterator[Record]:
        return _ArffParser(file, settings).read_records()

    text_indexes = parser.text_indexes
    return StagedFile(relation, parser.location, parser.names, read_records, text_indexes, file.notes, text_indexes)
