"""The staging table: the rows of all files, in text columns named c0, c1 and so on."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain

import pandas as pd

from sqlsd.backends.base import Backend, Relation
from sqlsd.errors import SourceError
from sqlsd.sources.readers.fields import normalize_field, render_normalize_field
from sqlsd.utils.names import format_names

_FIELDS_PER_BATCH = 500_000

# A row's number in the file, and its fields.
type Record = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class SourceLocation:
    """Names a file, or a row of it, in messages."""

    file_name: str
    # What the format calls a row: line, row or item.
    row_noun: str = "line"

    def __str__(self) -> str:
        return f'"{self.file_name}"'

    def format_row(self, number: int) -> str:
        return f"{self}, {self.row_noun} {number:,}"


@dataclass(frozen=True)
class StagedFile:
    relation: Relation
    location: SourceLocation
    names: list[str]
    # Reads the rows again, to locate a value.
    read_records: Callable[[], Iterable[Record]]
    # The columns in which the file marks values as text: quoted CSV fields, JSON strings, SQLite TEXT values and
    # text cells of a sheet.
    marked_text_indexes: Collection[int]
    notes: Sequence[str] = ()
    # The columns whose declared type is text.
    declared_text_indexes: Collection[int] = ()
    is_comma_separated: bool = False


def render_fields(indexes: Iterable[int]) -> str:
    return ", ".join(f"c{index}" for index in indexes)


def _add_columns(backend: Backend, relation: Relation, indexes: range) -> None:
    for index in indexes:
        backend.fetch(f"ALTER TABLE {relation} ADD COLUMN c{index} VARCHAR")


def _split_batches(records: Iterable[Record]) -> Iterator[list[Sequence[str]]]:
    rows: list[Sequence[str]] = []
    field_count = 0
    for _, fields in records:
        if field_count >= _FIELDS_PER_BATCH:
            yield rows
            rows, field_count = [], 0
        rows.append(fields)
        field_count += len(fields) + 1
    yield rows


def materialize_records(backend: Backend, records: Iterable[Record], min_width: int = 1) -> Relation:
    """Return a table of `records`, which is as wide as the longest of them."""
    batches = _split_batches(records)
    first_batch = next(batches)
    width = max([min_width, *map(len, first_batch)])
    columns = ", ".join(f"'' AS c{index}" for index in range(width))
    with ExitStack() as stack:
        relation = stack.enter_context(backend.materialize("staging", f"SELECT {columns} LIMIT 0"))
        for rows in chain([first_batch], batches):
            old_width, width = width, max([width, *map(len, rows)])
            _add_columns(backend, relation, range(old_width, width))
            padded = [row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows]
            with backend.register("batch", pd.DataFrame(padded, columns=range(width), dtype=object)) as batch:
                backend.fetch(f"INSERT INTO {relation} FROM {batch}")
        stack.pop_all()
    return relation


class StagingTable:
    """The concatenation of `files`, whose columns are matched by name. It takes ownership of their relations."""

    def __init__(self, backend: Backend, files: Iterable[StagedFile]) -> None:
        self.backend = backend
        self.notes: list[str] = []
        self.names: dict[int, str] = {}
        self.declared_text_indexes: set[int] = set()
        self.marked_text_indexes: set[int] = set()
        self.is_comma_separated = True
        # Each file, with a mapping from this table's column indexes to the file's.
        self._files: list[tuple[StagedFile, dict[int, int]]] = []
        for file in files:
            self.notes += file.notes
            names = self._assign_unique_names(file)
            if self._files:
                mapping = self._append_file(file, names)
            else:
                self.relation, self.names, mapping = file.relation, names, {index: index for index in names}
            self._files.append((file, mapping))
            self.declared_text_indexes |= {index for index in mapping if mapping[index] in file.declared_text_indexes}
            self.marked_text_indexes |= {index for index in mapping if mapping[index] in file.marked_text_indexes}
            self.is_comma_separated &= file.is_comma_separated

    def _assign_unique_names(self, file: StagedFile) -> dict[int, str]:
        """Return the names by column index, without the columns that have neither a name nor a value."""
        header = [" ".join(normalize_field(name).splitlines()) for name in file.names]
        header_names, names = {name.lower() for name in header}, {}
        assigned_names: set[str] = set()
        for index, name in enumerate(header):
            has_value = f"{render_normalize_field(f'c{index}')} IS NOT NULL"
            if not name and not self.backend.fetch(f"SELECT 1 FROM {file.relation} WHERE {has_value} LIMIT 1"):
                continue
            if not name or name.lower() in assigned_names:
                reason = f'repeats the name "{name}"' if name else "has no name"
                name = f"{name or 'column'}_{index + 1}"
                while name.lower() in header_names | assigned_names:
                    name += "_"
                self.notes.append(f'Column {index + 1} {reason}, so it is called "{name}".')
            assigned_names.add(name.lower())
            names[index] = name
        return names

    def _append_file(self, file: StagedFile, names: dict[int, str]) -> dict[int, int]:
        indexes = {name.lower(): index for index, name in self.names.items()}
        file_names = {name.lower() for name in names.values()}
        if not file_names & indexes.keys():
            raise SourceError(
                f"{file.location} shares no column with the files before it. It has {format_names(names.values())}."
            )
        new_names = [name for name in names.values() if name.lower() not in indexes]
        if differences := new_names + [name for name in self.names.values() if name.lower() not in file_names]:
            self.notes.append(
                f"{file.location} differs from the files before it in the columns {format_names(differences)}. "
                "A file's rows are NULL in the columns that it lacks."
            )
        width = len(self.backend.fetch_types(f"FROM {self.relation}"))
        _add_columns(self.backend, self.relation, range(width, width + len(new_names)))
        for index, name in enumerate(new_names, start=width):
            indexes[name.lower()], self.names[index] = index, name
        mapping = {indexes[name.lower()]: file_index for file_index, name in names.items()}
        with file.relation:
            select = f"SELECT {render_fields(mapping.values())} FROM {file.relation}"
            self.backend.fetch(f"INSERT INTO {self.relation} ({render_fields(mapping)}) {select}")
        return mapping

    def locate_value(self, column_index: int, value: str) -> str:
        """Return the first location of the normalized `value`, for an error message. This reads the files again."""
        for file, mapping in self._files:
            if (index := mapping.get(column_index)) is not None:
                for number, fields in file.read_records():
                    if index < len(fields) and normalize_field(fields[index]) == value:
                        return file.location.format_row(number)
        return str(self._files[0][0].location)
