"""SQLite files, which are opened read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.language.quoting import quote_identifier
from sqlsd.settings import Settings
from sqlsd.sources.queries import choose_table, strip_semicolon
from sqlsd.sources.readers.fields import format_field
from sqlsd.sources.readers.staging import Record, SourceLocation, StagedFile, materialize_records

_TABLES_QUERY = r"""
    SELECT name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name"""


@contextmanager
def _execute_query(path: Path, query: str) -> Iterator[sqlite3.Cursor]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            yield connection.execute(query)
    except sqlite3.Error as error:
        raise SourceError(f'Cannot read "{path.name}" with SQLite: {error}') from error


def choose_table_name(path: Path, requested_name: str | None) -> str:
    with _execute_query(path, _TABLES_QUERY) as rows:
        return choose_table([name for (name,) in rows], requested_name)


def read_file(backend: Backend, path: Path, settings: Settings) -> StagedFile:
    if settings.query:
        # Only a single SELECT is valid as a subquery.
        select = f"SELECT * FROM (\n{strip_semicolon(settings.query)}\n)"
    else:
        select = f"SELECT * FROM {quote_identifier(choose_table_name(path, settings.table))}"
    with _execute_query(path, f"{select} LIMIT 0") as cursor:
        names = [column[0] for column in cursor.description]
    text_indexes: set[int] = set()

    def read_records() -> Iterator[Record]:
        with _execute_query(path, select) as rows:
            for number, row in enumerate(rows, start=1):
                text_indexes.update(index for index, value in enumerate(row) if isinstance(value, str))
                yield number, [format_field(value) for value in row]

    relation = materialize_records(backend, read_records(), len(names))
    return StagedFile(relation, SourceLocation(path.name, "row"), names, read_records, text_indexes)
