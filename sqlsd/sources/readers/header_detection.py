"""Finds the header in a CSV file or sheet that may also have titles, units and empty rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlsd.errors import SourceError
from sqlsd.sources.readers import multirow_headers
from sqlsd.sources.readers.fields import normalize_field
from sqlsd.sources.readers.sample_rows import Row, has_repeated_label, is_null_token, is_value, is_value_column, is_year
from sqlsd.sources.readers.staging import Record, SourceLocation

# The number of non-empty rows in which the header is searched.
SAMPLE_ROW_COUNT = 60
HEADER_ROWS_HINT = "If it is a part of the header, set `header_rows`."


@dataclass(frozen=True)
class HeaderInfo:
    location: SourceLocation
    names: list[str]
    # The number of the last line above the data.
    end_line: int
    notes: list[str]
    # The fields of the header's rows, as in the file.
    rows: list[Sequence[str]]
    # The columns whose first rows hold text, and those with numbers, dates or Booleans.
    text_indexes: list[int]
    value_indexes: list[int]

    @property
    def named_width(self) -> int:
        """The number of columns up to the last one that has a name."""
        return max(number for number, name in enumerate(self.names, start=1) if normalize_field(name))


def _names_all_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` has a name for each column in use, except for the first, which is often an index."""
    min_value_count = min(3, len(below) // 2 + 1)
    unnamed = [index for index in sorted(set().union(*below))[1:] if index not in row]
    return all(sum(index in other for other in below) < min_value_count for index in unnamed)


def _is_header(row: Row, above: Sequence[Row], below: Sequence[Row], follows_gap: bool = False) -> bool:
    """Whether a row other than the first is certainly not data, so that the rows above it can be skipped."""
    labels = {index for index, field in row.items() if not is_value(field) and not is_null_token(field)}
    if any(index not in labels and not is_year(field) for index, field in row.items()):
        # If the names are numbers or dates, only single-field titles may precede them.
        return all(len(other) == 1 for other in above) and len(row) > 2 and _is_series(row)
    if any(is_value_column(index, below) for index in labels):
        return True
    return not has_repeated_label(row, below) and (follows_gap or all(2 * len(other) <= len(row) for other in above))


def _is_series(row: Row) -> bool:
    """Whether the values in `row` could be names, such as 1, 2, 3 or ascending years or dates."""
    values = list(filter(is_value, row.values()))
    keys = [(len(value.partition(".")[0]), value) for value in values]
    return all(map(is_year, values)) or len(values) > 1 and keys == sorted(set(keys))


def _looks_like_data(row: Row, below: Sequence[Row]) -> bool:
    return all(is_value(field) == is_value_column(index, below) for index, field in row.items()) and not _is_series(row)


def _find_names_row(rows: Sequence[Row], offsets: Sequence[int]) -> int:
    for index, row in enumerate(rows[:-1]):
        below = rows[index + 1 :]
        # A title that contains a comma is as wide as a narrow table.
        may_be_title = offsets[index + 1] > offsets[index] + 1 or row[min(row)].startswith("# ")
        is_title = may_be_title and _is_header(below[0], [row], below[1:]) and len(below[0]) >= len(row)
        if is_title or not _names_all_columns(row, below):
            continue
        if index == 0 or _is_header(row, rows[:index], below, offsets[index] > offsets[index - 1] + 1):
            return index
        # This row is data, so the header has empty fields. It is the last row before the values.
        return next((i for i in range(index - 1, 0, -1) if _is_header(rows[i], rows[:i], rows[i + 1 :])), 0)
    return 0


def _find_header_range(rows: Sequence[Row], offsets: Sequence[int], header_rows: int | None) -> tuple[int, int]:
    """Return the header as a slice of `rows`. `offsets` and `header_rows` count empty rows too."""
    names_index = start = _find_names_row(rows, offsets)
    is_adjacent = start > 0 and offsets[start] == offsets[start - 1] + 1
    if is_adjacent and multirow_headers.needs_row_above(rows[start], rows[start - 1]):
        start -= 1
    end = max(names_index + 1, start + multirow_headers.count_header_rows(rows[start:]))
    if header_rows is None:
        return start, end

    def find_end(first: int) -> int:
        return sum(offset < offsets[first] + header_rows for offset in offsets)

    if start == names_index and is_adjacent and len(rows[start - 1]) > 1 and find_end(start) > end:
        start -= 1
    # A title counts toward header_rows if the header would otherwise include a row of values.
    while start > 0 and any(any(map(is_value, row.values())) for row in rows[end : find_end(start)]):
        start -= 1
    return start, find_end(start)


def detect_header(
    sample: Sequence[Record], location: SourceLocation, header_rows: int | None, last_lines: Sequence[int] = ()
) -> HeaderInfo:
    """`sample` has the first non-empty rows, and `last_lines` their last lines if a row can span several."""
    if not sample:
        raise SourceError(f"{location} is empty.")
    numbers = [number for number, _ in sample]
    last_lines = last_lines or numbers
    steps = (number - last_line for number, last_line in zip(numbers[1:], last_lines, strict=False))
    rows = [{index: text for index, text in enumerate(map(normalize_field, fields)) if text} for _, fields in sample]
    start, end = _find_header_range(rows, list(accumulate(steps, initial=0)), header_rows)
    header, below, names = rows[start], rows[end:], list(sample[start][1])
    line, notes = location.format_row(numbers[start]), []
    if start:
        notes.append(f"{line} is taken as the header, and the text above it is skipped.")
    if end > start + 1:
        # A title within header_rows provides no names.
        first = next((index for index in range(start, end - 1) if len(rows[index]) > 1), end - 2)
        width = max(len(fields) for _, fields in sample[first:end])
        names = multirow_headers.combine_names(rows[first], rows[first + 1], width)
        if header_rows is None:
            notes.append(f"{line} starts a header of {end - start} rows. If that is wrong, set `header_rows`.")
    elif header_rows is None and below:
        if _looks_like_data(header, below):
            # A first name such as "city" may be followed by names such as 10% and 5%.
            if is_value(header[min(header)]) or has_repeated_label(header, below):
                raise SourceError(
                    f"{line} holds values, not column names. Add a header above it, or set `header_rows` "
                    "to 1 if these are the names."
                )
            notes.append(f"{line} is taken as the header, although it looks like data.")
        next_line = location.format_row(numbers[end])
        if len(header) > 1 and multirow_headers.is_unit_row(below[0], below[1:]):
            notes.append(f"{next_line} is taken as units, and skipped.")
            end += 1
        elif multirow_headers.find_text_above_values(header, below[0], below[1:]):
            notes.append(f"{next_line} has text above values, and is read as data. {HEADER_ROWS_HINT}")
    used_indexes = sorted({index for row in rows[end:] for index in row if index < len(names)})
    value_indexes = [index for index in used_indexes if is_value_column(index, rows[end:])]
    text_indexes = sorted(set(used_indexes) - set(value_indexes))
    raw_rows = [fields for _, fields in sample[start:end]]
    return HeaderInfo(location, names, last_lines[end - 1], notes, raw_rows, text_indexes, value_indexes)
