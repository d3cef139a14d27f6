"""Result tables in DuckDB files: the schema `sqlsd`, which any number of runs share."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from sqlsd.errors import StorageError
from sqlsd.language.quoting import quote_identifier
from sqlsd.results.schema import FORMAT_VERSION, ResultTables, build_frame, get_sql_type
from sqlsd.results.storage.result_file import ResultFile, open_result_file
from sqlsd.results.storage.validation import check_run, translate_corruption_errors
from sqlsd.utils.files import PathLike
from sqlsd.utils.names import find_name


def _select_rows(file: ResultFile, table: str, columns: Sequence[str], name: str | None) -> list[tuple] | None:
    """Return the rows of one run, or of all if `name` is None. Return None if the table does not exist."""
    if file.fetch_columns(table, columns) is None:
        return None
    query = (
        f"SELECT {', '.join(map(quote_identifier, columns))} FROM {file.qualify_name('sqlsd', table)} "
        "WHERE $1 IS NULL OR run = $1 ORDER BY rowid"
    )
    return file.connection.execute(query, [name]).fetchall()


def _fetch_run_names(file: ResultFile) -> list[str]:
    """Return the names of the stored runs, oldest first."""
    runs = _select_rows(file, "runs", ["run", "format_version"], None) or []
    if any(None in row for row in runs):
        raise StorageError("The table sqlsd.runs is corrupt: run or format_version is NULL.")
    if any(version > FORMAT_VERSION for _, version in runs):
        raise StorageError("This file holds results from a newer sqlsd. Upgrade sqlsd to use it.")
    return [name for name, _ in runs]


def choose_run_name(stored_names: Iterable[str], name: str | None) -> str:
    """Return `name`, or a numbered name if it is None. It must not be in `stored_names`."""
    used_names = set(map(str.lower, stored_names))
    if name is None:
        return next(f"run_{number}" for number in count(len(used_names) + 1) if f"run_{number}" not in used_names)
    if name.lower() in used_names:
        raise StorageError(f'There already is a stored run named "{name}". Choose another name.')
    return name


def check_writable(location: PathLike, name: str | None) -> None:
    """Raise the StorageError that `write_run` would raise, so that it can be reported before the search."""
    path = Path(location).expanduser()
    if path.suffix.lower() in (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".html"):
        raise StorageError(f'Results are stored in a DuckDB file, so use "{path.stem}.duckdb", not "{path.name}".')
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise StorageError(f'Cannot write to the directory of "{os.fspath(location)}": {error.strerror}.') from error
    if path.exists():
        with open_result_file(location, write=True) as file:
            choose_run_name(_fetch_run_names(file), name)


def append_frames(file: ResultFile, frames: Mapping[str, pd.DataFrame], name: str) -> None:
    connection = file.connection
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {file.qualify_name('sqlsd')}")
    for table, rows in frames.items():
        table_name, stored_columns = file.qualify_name("sqlsd", table), file.fetch_columns(table, rows.columns)
        new_columns = [column for column in rows.columns if column not in (stored_columns or ())]
        definitions = [f"{quote_identifier(column)} {get_sql_type(column)}" for column in new_columns]
        if stored_columns is None:
            connection.execute(f"CREATE TABLE {table_name} (run VARCHAR, {', '.join(definitions)})")
        else:
            # The statistics columns differ between targets.
            for definition in definitions:
                connection.execute(f"ALTER TABLE {table_name} ADD COLUMN {definition}")
        connection.register("sqlsd_rows", rows)
        connection.execute(f"INSERT INTO {table_name} BY NAME SELECT ? AS run, * FROM sqlsd_rows", [name]).fetchall()
        connection.unregister("sqlsd_rows")


def build_stored_frames(tables: ResultTables) -> dict[str, pd.DataFrame]:
    """Return the frames and the table `runs`, whose `layout` lists the tables and columns of this run."""
    run = {**tables.run, "layout": json.dumps({table: list(rows.columns) for table, rows in tables.frames.items()})}
    return {"runs": build_frame(list(run), [list(run.values())]), **tables.frames}


def write_run(location: PathLike, tables: ResultTables, name: str | None) -> str:
    """Add a run in one transaction, and return its name."""
    check_writable(location, name)
    with open_result_file(location, write=True) as file:
        file.connection.begin()
        name = choose_run_name(_fetch_run_names(file), name)
        append_frames(file, build_stored_frames(tables), name)
        file.connection.commit()
    return name


def replace_rows(location: PathLike, name: str, frames: Mapping[str, pd.DataFrame]) -> None:
    with open_result_file(location, write=True) as file:
        file.connection.begin()
        for table in frames:
            if file.fetch_columns(table) is not None:
                delete = f"DELETE FROM {file.qualify_name('sqlsd', table)} WHERE run = ?"
                file.connection.execute(delete, [name]).fetchall()
        append_frames(file, frames, name)
        file.connection.commit()


def read_rows(location: PathLike, name: str, tables: Mapping[str, Sequence[str]]) -> dict[str, list[tuple]]:
    """Return the rows stored under `name`. A missing file or table has none."""
    if not Path(location).expanduser().exists():
        return {table: [] for table in tables}
    with open_result_file(location) as file:
        return {table: _select_rows(file, table, columns, name) or [] for table, columns in tables.items()}


def read_run(location: PathLike, name: str | None) -> tuple[str, ResultTables]:
    """Return the name and tables of the run `name`, or of the latest run if it is None."""
    with open_result_file(location) as file, translate_corruption_errors():
        names = _fetch_run_names(file)
        if not names:
            raise StorageError(f'"{os.fspath(location)}" holds no sqlsd runs.')
        name = names[-1] if name is None else find_name(name, names, "run", StorageError)

        def select_rows(table: str, columns: Sequence[str]) -> list[tuple]:
            if (rows := _select_rows(file, table, columns, name)) is None:
                raise StorageError(f'The table sqlsd.{table} of the run "{name}" is missing.')
            return rows

        run_columns = [column for column in file.fetch_columns("runs") or () if column != "run"]
        values = zip(run_columns, select_rows("runs", run_columns)[0], strict=True)
        run = {column: value for column, value in values if value is not None}
        layout = json.loads(run.pop("layout"))
        frames = {table: build_frame(columns, select_rows(table, columns)) for table, columns in layout.items()}
        check_run(tables := ResultTables(run, frames))
    return name, tables
