"""Removes empty rows, repeated headers and totals from the staged rows of a CSV file or sheet."""

from collections.abc import Mapping, Sequence

from sqlsd.backends.base import Backend, Relation
from sqlsd.language.quoting import quote_string
from sqlsd.sources.readers.fields import normalize_field, render_normalize_field
from sqlsd.sources.readers.header_detection import HeaderInfo
from sqlsd.sources.readers.sample_rows import is_value
from sqlsd.sources.readers.staging import render_fields
from sqlsd.sources.readers.totals import MAX_RAGGED_TOTALS, drop_totals


def _find_first_value(fields: Sequence[str]) -> int:
    return next(index for index, field in enumerate(fields) if normalize_field(field))


def drop_non_data_rows(
    backend: Backend, relation: Relation, header: HeaderInfo, ragged_rows: Mapping[int, Sequence[str]]
) -> tuple[set[int], list[str]]:
    """Return the row ids of the deleted totals, and notes. `ragged_rows` is as for `drop_totals`."""
    width, first_field = len(header.names), f"c{_find_first_value(header.names)}"
    row_text = f"concat({render_fields(range(width))})"

    def drop_copies(row: Sequence[str]) -> int:
        index = _find_first_value(row)
        if width == 1 or index >= width or all(map(is_value, row)):
            return 0
        is_copy = f"c{index} = {quote_string(row[index])} AND {row_text} = {quote_string(''.join(row))}"
        return backend.fetch(f"DELETE FROM {relation} WHERE {is_copy}")[0][0]

    # The first field rules out nearly every row, so the others are rarely read.
    backend.fetch(f"""
        DELETE FROM {relation} WHERE CASE WHEN {first_field} >= '!' AND {first_field} < '~' THEN false
            ELSE {render_normalize_field(row_text)} IS NULL END""")
    notes = []
    if copy_count := drop_copies(header.rows[0]):
        copy_count += sum(map(drop_copies, header.rows[1:]))
        notes.append(f"The header of {header.location} recurs in {copy_count:,} of its rows, which are skipped.")
    if header.named_width < width:
        # A sheet has no ragged rows: a total that is shifted to the right fills a column without a name.
        is_shifted = f"concat({render_fields(range(header.named_width, width))}) <> ''"
        shifted = backend.fetch(f"SELECT rowid, * FROM {relation} WHERE {is_shifted} LIMIT {MAX_RAGGED_TOTALS}")
        if len(shifted) < MAX_RAGGED_TOTALS:
            ragged_rows = {row_id: fields for row_id, *fields in shifted} | dict(ragged_rows)
    total_ids, total_notes = drop_totals(backend, relation, header, ragged_rows)
    return total_ids, notes + total_notes
