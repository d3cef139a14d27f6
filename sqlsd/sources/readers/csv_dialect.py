"""Detects the delimiter and the quote character of a CSV file."""

import importlib.util
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlsd.errors import OptionError, SourceError
from sqlsd.settings import Settings
from sqlsd.sources.readers.text_file import TextFile

# Excel's declaration of the delimiter, in the first line.
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_COMMON_DELIMITERS = ",;\t|"
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_MIN_SAMPLE_LINES, _MAX_SAMPLE_LINES, _MAX_SAMPLE_CHARACTERS = 10, 120, 20_000
_MAX_FIELD_CHARACTERS = 2**26


def _load_csv_module() -> Any:
    """Return a separate instance of the parser behind `csv`, whose field size limit is module state."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_FIELD_CHARACTERS)
    return module


CSV_MODULE = _load_csv_module()


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    # Empty if quotes are ordinary text.
    quote: str
    # Whether a quote within quotes is written \" instead of "".
    uses_backslashes: bool = False

    def parse_lines(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Return a `csv.reader`."""
        quote = self.quote or None
        return CSV_MODULE.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=strict)


def _parse_delimiter_option(option: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(option.lower(), option)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise OptionError(f'delimiter must be one character, or tab or space, not "{option}".')
    return delimiter


def _parse_quote_option(option: str, delimiter: str | None) -> str:
    if option.lower() == "none":
        return ""
    if len(option) != 1 or not option.isascii() or option in f" \r\n\0{delimiter or ''}":
        raise OptionError(f'quote must be one ASCII character other than the delimiter, or none, not "{option}".')
    return option


def _prefer_header_delimiter(lines: Sequence[str], delimiter: str, quote: str) -> str:
    """The separator of lists in fields, such as a;b;c, can outnumber the delimiter, but does not split the header."""
    first_index = next((index for index, line in enumerate(lines) if delimiter in line), 0)
    if first_index > 0:
        for other in _COMMON_DELIMITERS.replace(delimiter, "").replace(quote or delimiter, ""):
            widths = [len(row) for row in CsvDialect(other, quote).parse_lines(lines[first_index - 1 :])]
            # The sample may end within its last row.
            if widths[0] > 1 and len(set(widths[: max(2, len(widths) - 1)])) == 1:
                return other
    return delimiter


def detect_dialect(file: TextFile, settings: Settings) -> CsvDialect:
    import clevercsv

    delimiter = None if settings.delimiter is None else _parse_delimiter_option(settings.delimiter)
    lines: list[str] = []
    for line in islice(filter(str.strip, file.read_lines()), _MAX_SAMPLE_LINES):
        if len(lines) >= _MIN_SAMPLE_LINES and sum(map(len, lines)) > _MAX_SAMPLE_CHARACTERS:
            break
        lines.append(line)
    if lines and (declaration := SEP_LINE.fullmatch(lines[0])):
        delimiter, lines = delimiter or declaration[1], lines[1:]
    sample = "".join(lines)
    quote = None if settings.quote is None else _parse_quote_option(settings.quote, delimiter)
    if quote is not None:
        # CleverCSV has no parameter for the quote character, so the sample gets the standard one.
        sample = sample.translate({ord('"'): "q", ord("'"): "q"} | ({ord(quote): '"'} if quote else {}))
    # Spaces also occur within names and values, so they count only if there is no other candidate.
    uses_spaces = file.path.name.lower().endswith((".txt", ".txt.gz")) and set(sample).isdisjoint(_COMMON_DELIMITERS)
    try:
        detected = clevercsv.Detector().detect(sample, delimiter or (" " if uses_spaces else _COMMON_DELIMITERS))
    except clevercsv.Error:
        detected = None
    if detected is None and delimiter is None:
        raise SourceError(f'Cannot detect the delimiter of "{file.path.name}". Set `delimiter`.')
    if quote is None:
        quote = "'" if detected and detected.quotechar == "'" else '"'
    delimiter = delimiter or _prefer_header_delimiter(lines, detected and detected.delimiter or ",", quote)
    if quote:
        _parse_quote_option(quote, delimiter)
    return CsvDialect(delimiter, quote, bool(detected and detected.quotechar and detected.escapechar == "\\"))
