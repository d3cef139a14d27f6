"""Opens a DuckDB result file, which is untrusted, so that nothing it defines is executed.

The file is never the current database, so its macros and types do not shadow the built-in ones. Its views
are never bound, which rules out `duckdb_columns()` and `information_schema`.
"""

import os
import re
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import filelock

from sqlsd.backends.duckdb.conversion import translate_errors
from sqlsd.errors import QueryError, StorageError
from sqlsd.language.quoting import quote_identifier, quote_string
from sqlsd.results.schema import get_sql_type
from sqlsd.utils.files import PathLike

# The timeouts for other sqlsd writers, and for any other holder of DuckDB's lock on the file.
WRITER_TIMEOUT_SECONDS, LOCK_TIMEOUT_SECONDS = 60.0, 5.0
_RETRY_INTERVAL_SECONDS = 0.05
# Without this option, DuckDB 1.x cannot read a file that DuckDB 2 creates.
_COMPATIBLE_STORAGE_OPTION = "STORAGE_VERSION 'v1.0.0'"
_RESTRICTED_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
}
_NAME_PATTERN = r'(?:\w+|"(?:[^"]|"")*")'
_COLUMN_PATTERN = rf"({_NAME_PATTERN}) (\w+)"
# No default, generated column, constraint, collation or parameterized type matches this.
_PLAIN_TABLE_PATTERN = re.compile(
    rf"CREATE TABLE sqlsd\.{_NAME_PATTERN}\(({_COLUMN_PATTERN}(?:, {_COLUMN_PATTERN})*)\);"
)
# One process can attach a file only once at a time.
_attach_lock = threading.RLock()


@dataclass(frozen=True)
class ResultFile:
    connection: duckdb.DuckDBPyConnection
    catalog: str

    def qualify_name(self, *names: str) -> str:
        return ".".join(map(quote_identifier, (self.catalog, *names)))

    def list_tables(self) -> list[tuple[str, str, str]]:
        """Return the schema, name and CREATE statement of each base table."""
        query = "SELECT schema_name, table_name, sql FROM duckdb_tables() WHERE database_name = ?"
        return self.connection.execute(query, [self.catalog]).fetchall()

    def fetch_columns(self, table: str, used_columns: Iterable[str] = ()) -> list[str] | None:
        """Return the columns of a base table in the schema `sqlsd`, or None if there is no such table.

        Raises StorageError if using the table could evaluate an expression from the file, or if one of
        `used_columns` has another type than sqlsd gives it.
        """
        definition = next((sql for *name, sql in self.list_tables() if name == ["sqlsd", table]), None)
        if definition is None:
            return None
        match = _PLAIN_TABLE_PATTERN.fullmatch(definition)
        triggers_and_indexes = self.connection.execute(
            """SELECT 1 FROM (
                SELECT database_name, schema_name, table_name FROM duckdb_triggers()
                UNION ALL
                SELECT database_name, schema_name, table_name FROM duckdb_indexes()
                WHERE contains(expressions, '(')
            ) WHERE database_name = ? AND lower(schema_name) = 'sqlsd' AND lower(table_name) = lower(?)""",
            [self.catalog, table],
        ).fetchall()
        if not match or triggers_and_indexes:
            raise StorageError(
                f"The table sqlsd.{table} has a default, generated column, constraint, collation, trigger, "
                "expression index or type that sqlsd does not create."
            )
        types = {name.strip('"'): data_type for name, data_type in re.findall(_COLUMN_PATTERN, match[1])}
        for column in ("run", *used_columns):
            if types.get(column, get_sql_type(column)) != get_sql_type(column):
                raise StorageError(
                    f"The column {column} of sqlsd.{table} has the type {types[column]}, not {get_sql_type(column)}."
                )
        return list(types)


def _attach_file(path: Path, write: bool, stack: ExitStack) -> ResultFile:
    """Attach the file to a private database that has no access to other files or the network."""
    connection = stack.enter_context(duckdb.connect(config=dict(_RESTRICTED_CONFIG)))
    mode = "READ_ONLY" if not write else "READ_WRITE" if path.exists() else _COMPATIBLE_STORAGE_OPTION
    paths = [f"{path}{suffix}" for suffix in ("", ".wal", ".wal.checkpoint", ".wal.recovery")]
    catalog = f"sqlsd_{uuid.uuid4().hex}"
    connection.execute(
        f"SET allowed_paths = [{', '.join(map(quote_string, paths))}]; SET enable_external_access = false; "
        f"ATTACH {quote_string(str(path))} AS {catalog} (TYPE duckdb, {mode})"
    ).fetchall()
    return ResultFile(connection, catalog)


def _join_open_database(path: Path, stack: ExitStack) -> ResultFile:
    """Join the database of a connection that this process has open, without changing its settings."""
    connection = stack.enter_context(duckdb.connect(path))
    empty_catalog = f"sqlsd_{uuid.uuid4().hex}"
    connection.execute(f"ATTACH ':memory:' AS {empty_catalog}; USE {empty_catalog}").fetchall()
    # From another connection, since a database cannot be detached while it is the current one.
    stack.callback(stack.enter_context(connection.cursor()).execute, f"DETACH {empty_catalog}")
    databases = connection.execute("SELECT database_name, path FROM duckdb_databases()").fetchall()
    return ResultFile(connection, next(name for name, file in databases if file and path == Path(file).resolve()))


def _connect_with_retry(path: Path, write: bool, stack: ExitStack) -> ResultFile:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            try:
                return _attach_file(path, write, stack)
            except duckdb.ResourceInUseException:
                return _join_open_database(path, stack)
        except (duckdb.IOException, duckdb.ResourceInUseException) as error:
            stack.close()
            is_locked = isinstance(error, duckdb.ResourceInUseException) or re.search(
                "Could not set lock|used by another process", str(error)
            )
            if not is_locked or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_INTERVAL_SECONDS)


@contextmanager
def open_result_file(location: PathLike, write: bool = False) -> Iterator[ResultFile]:
    """Open the file on a connection whose current database is empty and in memory."""
    path = Path(location).expanduser().resolve()
    if not write and not path.is_file():
        raise StorageError(f'No file "{os.fspath(location)}".')
    prefix = f'Cannot {"write to" if write else "read"} "{os.fspath(location)}"'
    try:
        with ExitStack() as locks, translate_errors(), ExitStack() as connections:
            if write:
                # DuckDB's own lock does not cover the creation of the file.
                locks.enter_context(filelock.SoftFileLock(f"{path}.lock", timeout=WRITER_TIMEOUT_SECONDS))
                if path.is_file() and not path.stat().st_size:
                    # DuckDB refuses an empty file, which is what a full disk leaves.
                    path.unlink()
            locks.enter_context(_attach_lock)
            yield _connect_with_retry(path, write, connections)
    except filelock.Timeout as error:
        raise StorageError(
            f'{prefix}: another run has held "{error.lock_file}" for {WRITER_TIMEOUT_SECONDS:g} seconds.'
        ) from error
    except (QueryError, OSError) as error:
        raise StorageError(f"{prefix}: {error}") from error
