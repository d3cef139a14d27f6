"""Excel workbooks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.settings import Settings
from sqlsd.sources.queries import choose_table
from sqlsd.sources.readers.fields import format_field, is_empty_row
from sqlsd.sources.readers.header_detection import SAMPLE_ROW_COUNT, detect_header
from sqlsd.sources.readers.non_data_rows import drop_non_data_rows
from sqlsd.sources.readers.staging import Record, SourceLocation, StagedFile, materialize_records
from sqlsd.utils.optional import require_extra

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


def _load_sheet(path: Path, requested_name: str | None) -> tuple[CalamineSheet, list[str]]:
    with require_extra("formats", "Reading a workbook"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            entries = [entry for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
            names = [entry.name for entry in entries]
            if requested_name is not None or len(names) == 1:
                name = choose_table(names, requested_name, "sheet")
                return workbook.get_sheet_by_name(name, load_merged_cells=True), []
            # An empty sheet or a single column of remarks does not count as a table.
            tables = {
                entry.name: sheet
                for entry in entries
                if entry.visible == SheetVisibleEnum.Visible
                and (sheet := workbook.get_sheet_by_name(entry.name, load_merged_cells=True)).width > 1
                and sheet.height > 1
            }
            name = choose_table(list(tables) or names, None, "sheet")
            return tables[name], [f'The sheet "{name}" is read, as the only one that shows a table.']
    except (CalamineError, OSError) as error:
        raise SourceError(f'Cannot read "{path.name}" as a workbook: {error}') from error


def _read_rows(sheet: CalamineSheet) -> Iterator[Record]:
    """Yield the non-empty rows. A vertically merged cell is repeated in each of its rows."""
    if sheet.start is None:
        return
    merges_by_top: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and 0 <= (index := left - sheet.start[1]) < sheet.width:
            merges_by_top.setdefault(top, []).append((index, bottom))
    # By column index, the merged field and its last row.
    open_merges: dict[int, tuple[str, int]] = {}
    for row_index, row in enumerate(sheet.iter_rows()):
        fields = [format_field(value) for value in row]
        open_merges = {index: merge for index, merge in open_merges.items() if merge[1] >= row_index}
        for index, (field, _) in open_merges.items():
            fields[index] = field
        open_merges |= {index: (fields[index], bottom) for index, bottom in merges_by_top.get(row_index, ())}
        if not is_empty_row(fields):
            yield row_index + 1, fields


def read_file(backend: Backend, path: Path, settings: Settings) -> StagedFile:
    sheet, notes = _load_sheet(path, settings.table)
    location = SourceLocation(path.name, "row")
    header = detect_header(list(islice(_read_rows(sheet), SAMPLE_ROW_COUNT)), location, settings.header_rows)

    def read_records() -> Iterator[Record]:
        return (record for record in _read_rows(sheet) if record[0] > header.end_line)

    relation = materialize_records(backend, read_records(), len(header.names))
    notes += header.notes + drop_non_data_rows(backend, relation, header, {})[1]
    rows = islice(sheet.iter_rows(), header.end_line, None)
    text_indexes = {index for row in rows for index, value in enumerate(row) if isinstance(value, str) and value}
    return StagedFile(relation, location, header.names, read_records, text_indexes, notes)
