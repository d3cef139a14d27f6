"""CSV, TSV and other delimited text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from sqlsd.backends.base import Backend, Relation
from sqlsd.errors import QueryError, SourceError
from sqlsd.language.quoting import quote_string
from sqlsd.settings import Settings
from sqlsd.sources.paths import render_path_list
from sqlsd.sources.readers.csv_dialect import CSV_MODULE, SEP_LINE, CsvDialect, detect_dialect
from sqlsd.sources.readers.fields import is_empty_row, normalize_field
from sqlsd.sources.readers.header_detection import SAMPLE_ROW_COUNT, detect_header
from sqlsd.sources.readers.non_data_rows import drop_non_data_rows
from sqlsd.sources.readers.staging import Record, SourceLocation, StagedFile, materialize_records
from sqlsd.sources.readers.text_file import TextFile
from sqlsd.sources.readers.totals import MAX_RAGGED_TOTALS, TOTAL_LABEL
from sqlsd.utils.temporary import TemporaryDirectory

_CODE_FENCE = re.compile(r"```\w*\s*")
_QUOTE_SAMPLE_ROWS = 1000
_CHARACTERS_PER_READ = 2**20


class _CsvFile:
    """A file as parsed with one dialect."""

    def __init__(self, file: TextFile, dialect: CsvDialect, header_rows: int | None) -> None:
        self._file, self._dialect, self._location = file, dialect, SourceLocation(file.path.name)
        sample = list(islice(self._read_rows(), SAMPLE_ROW_COUNT))
        records, last_lines = [(line, fields) for line, _, fields in sample], [line for _, line, _ in sample]
        self._header = detect_header(records, self._location, header_rows, last_lines)
        self._width = len(self._header.names)

    def _read_lines(self) -> Iterator[str]:
        dialect = self._dialect
        for index, line in enumerate(self._file.read_lines()):
            if index == 0 and SEP_LINE.fullmatch(line):
                line = "\n"
            if dialect.uses_backslashes:
                line = line.replace("\\" + dialect.quote, dialect.quote * 2)
            yield line.strip(" \n") + "\n" if dialect.delimiter == " " else line

    def _read_rows(self, strict: bool = False) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the first line, the last line and the fields of each non-empty row."""
        reader, first_line = self._dialect.parse_lines(self._read_lines(), strict), 1
        try:
            for fields in reader:
                if not is_empty_row(fields) and not (len(fields) == 1 and _CODE_FENCE.fullmatch(fields[0])):
                    yield first_line, reader.line_num, fields
                first_line = reader.line_num + 1
        except CSV_MODULE.Error as error:
            raise SourceError(
                f"{self._location.format_row(first_line)} has a quote that does not end with its field. Close it, "
                f"and write a quote within quotes as {self._dialect.quote * 2}. "
                "If quotes are plain text, set `quote` to none."
            ) from error

    def _read_records(self, strict: bool = False) -> Iterator[Record]:
        return ((line, fields) for line, _, fields in self._read_rows(strict) if line > self._header.end_line)

    def _find_quoted_columns(self) -> set[int]:
        """Return the indexes of the columns with a quoted field in the first data rows."""
        if not self._dialect.quote:
            return set()
        # The parser removes quotes, so each run of them gets a NUL, which no line contains.
        quote_run = re.compile(f"{re.escape(self._dialect.quote)}+")
        lines = (quote_run.sub("\\g<0>\0", line) for line in islice(self._read_lines(), self._header.end_line, None))
        rows = islice(self._dialect.parse_lines(lines), _QUOTE_SAMPLE_ROWS)
        return {index for row in rows for index, field in enumerate(row) if field[:1] == "\0" and field.strip("\0")}

    def _build_ragged_error(self, line: int, fields: Sequence[str]) -> SourceError:
        delimiter = "tabs" if self._dialect.delimiter == "\t" else f'"{self._dialect.delimiter}"'
        return SourceError(
            f"{self._location.format_row(line)} has {len(fields):,} field{'s' * (len(fields) > 1)}, but the "
            f"header has {self._width:,}. Correct or remove the line, or set `delimiter` if the fields are not "
            f"separated by {delimiter}, or `quote` if they are quoted in another way."
        )

    def _read_checked_records(self, ragged_records: dict[int, Record]) -> Iterator[Record]:
        """Yield records of the header's width. Ragged ones that may be totals go to `ragged_records`, by row id."""
        # The header or the rows may all end in a delimiter that the others lack.
        width, lengths = self._width, Counter(len(row) for _, row in islice(self._read_records(), SAMPLE_ROW_COUNT))
        common_width = max(self._header.named_width, max(lengths, key=lengths.__getitem__, default=width))
        for row_id, (line, fields) in enumerate(self._read_records(strict=True)):
            if len(fields) != width and (len(fields) != common_width or not is_empty_row(fields[width:])):
                ragged_records[row_id] = line, fields
                may_be_total = not normalize_field(fields[0]) or re.search(TOTAL_LABEL, " ".join(fields))
                if not may_be_total or len(ragged_records) > MAX_RAGGED_TOTALS:
                    raise self._build_ragged_error(line, fields)
                # The last field keeps the row from being empty once it is truncated to the header's width.
                fields = [*fields[: width - 1], " ".join(fields[width - 1 :])]
            yield line, fields[:width]

    def _materialize_with_duckdb(self, backend: Backend) -> Relation | None:
        """Use DuckDB's much faster parser. Return None if the rows are too irregular for it."""
        delimiter, quote = self._dialect.delimiter, self._dialect.quote
        if self._dialect.uses_backslashes or delimiter == " ":
            return None
        with TemporaryDirectory() as directory:
            path = Path(directory, "rows.csv")
            with self._file.open() as text, path.open("w", encoding="utf-8", newline="") as output:
                for _ in range(self._header.end_line):
                    text.readline()
                while chunk := text.read(_CHARACTERS_PER_READ) + text.readline():
                    # DuckDB treats a quote after two spaces as a part of the value.
                    if quote and quote in chunk and f"  {quote}" in chunk:
                        return None
                    output.write(chunk.replace("\0", ""))
            columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(self._width))
            # If empty fields were NULL, DuckDB would accept a row whose extra field is empty.
            query = f"""
                FROM read_csv({render_path_list([path])}, auto_detect = false, header = false, columns = {{{columns}}},
                    delim = {quote_string(delimiter)}, quote = {quote_string(quote)}, escape = {quote_string(quote)},
                    comment = '', nullstr = chr(2), strict_mode = true, hive_partitioning = false,
                    buffer_size = 4000000)"""
            try:
                return backend.materialize("staging", query)
            except QueryError as error:
                if "CSV" not in str(error):
                    raise
                return None

    def stage_rows(self, backend: Backend) -> StagedFile:
        """Only a total may differ from the header in its field count."""
        ragged_records: dict[int, Record] = {}
        relation = self._materialize_with_duckdb(backend) or materialize_records(
            backend, self._read_checked_records(ragged_records), self._width
        )
        ragged_rows = {row_id: fields for row_id, (_, fields) in ragged_records.items()}
        total_ids, notes = drop_non_data_rows(backend, relation, self._header, ragged_rows)
        if invalid_ids := ragged_records.keys() - total_ids:
            relation.drop()
            raise self._build_ragged_error(*ragged_records[min(invalid_ids)])
        return StagedFile(
            relation,
            self._location,
            self._header.names,
            self._read_records,
            self._find_quoted_columns(),
            [*self._file.notes, *self._header.notes, *notes],
            is_comma_separated=self._dialect.delimiter == "," and self._width > 1,
        )

    def is_every_line_complete(self, quote: str) -> bool:
        """Whether the names are unquoted and each line has all fields. A quoted line break leaves short lines."""
        names = [name for name in self._header.names if name]
        return not all(name.startswith(quote) for name in names) and all(
            len(fields) >= len(names) and is_empty_row(fields[self._width :]) for _, fields in self._read_records()
        )


def read_file(backend: Backend, path: Path, settings: Settings) -> StagedFile:
    file = TextFile.from_path(path, settings.encoding)
    dialect = detect_dialect(file, settings)
    if dialect.delimiter != "\t" or settings.quote is not None:
        return _CsvFile(file, dialect, settings.header_rows).stage_rows(backend)

    # Some writers of tab-separated files quote as in CSV, and others never quote.
    def parse_unquoted() -> _CsvFile | None:
        unquoted = _CsvFile(file, CsvDialect("\t", ""), settings.header_rows)
        return unquoted if unquoted.is_every_line_complete(dialect.quote) else None

    try:
        staged = _CsvFile(file, dialect, settings.header_rows).stage_rows(backend)
    except SourceError:
        if not (unquoted := parse_unquoted()):
            raise
    else:
        has_line_break = " OR ".join(f"contains(c{index}, chr(10))" for index in range(len(staged.names)))
        multiline_rows = backend.fetch(f"SELECT 1 FROM {staged.relation} WHERE {has_line_break} LIMIT 1")
        if not multiline_rows or not (unquoted := parse_unquoted()):
            return staged
        staged.relation.drop()
    staged = unquoted.stage_rows(backend)
    note = f"Quotes in {staged.location} are read as plain text. If that is wrong, set `quote`."
    return replace(staged, notes=[*staged.notes, note])
