"""Opens any supported source as a backend session with one typed relation."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Self

from duckdb import DuckDBPyConnection
from sqlglot import exp

from sqlsd.backends.base import Backend, Relation
from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.errors import OptionError, QueryError, SourceError
from sqlsd.language.types import ColumnMetadata
from sqlsd.settings import Settings
from sqlsd.sources import dataframes, delta, duckdb, parquet, spark
from sqlsd.sources.inference.pipeline import infer_types
from sqlsd.sources.paths import FileSource
from sqlsd.sources.queries import QueryColumns, build_source_query, parse_select
from sqlsd.sources.readers import arff, csv, excel, json, sqlite
from sqlsd.sources.readers.header_detection import HEADER_ROWS_HINT
from sqlsd.sources.readers.staging import StagingTable
from sqlsd.sources.table_formats import DELTA
from sqlsd.sources.typed_table import TypedTable

_READERS = {"CSV": csv, "JSON": json, "Excel": excel, "ARFF": arff, "SQLite": sqlite}
_FORMATS_BY_OPTION = {
    "table": ("DuckDB", "SQLite", "Excel"),
    "delimiter": ("CSV",),
    "quote": ("CSV",),
    "header_rows": ("CSV", "Excel"),
    "encoding": ("CSV", "JSON", "ARFF"),
    "decimal": ("CSV", "JSON", "Excel", "SQLite"),
    "date_format": ("CSV", "JSON", "Excel", "SQLite", "ARFF"),
}


@dataclass(frozen=True)
class SourceSession:
    """An open source. `relation` lives until `backend` is closed."""

    backend: Backend
    # The source's name in results.
    label: str
    notes: list[str]
    relation: Relation
    column_metadata: Mapping[str, ColumnMetadata]

    def build_query(self) -> exp.Select:
        """Return a query for all rows, in which a user's expression can refer to the table as `source`."""
        return build_source_query(self.relation, self.backend.dialect)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.backend.close()


def resolve_source(source: Any, settings: Settings) -> Any:
    """Return `source` in a form that can be opened repeatedly, also from another working directory."""
    if spark.is_spark_source(source, settings):
        return source
    if isinstance(source, str | os.PathLike):
        return FileSource.from_path(source)
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(source, pyarrow.RecordBatchReader):
        return source.read_all()
    return source


def open_source(source: Any, settings: Settings) -> SourceSession:
    """Open a result of `resolve_source`. The caller closes the session."""
    is_file, is_spark = isinstance(source, FileSource), spark.is_spark_source(source, settings)
    source_format = source.format if is_file else "DuckDB" if isinstance(source, DuckDBPyConnection) else None
    # In a workbook, `table` selects the sheet that the query reads.
    if settings.table and settings.query and source_format != "Excel":
        raise OptionError("Give either table or query, not both.")
    if is_spark:
        spark.check_options(settings)
    else:
        _check_options(source, source_format, settings)
    # A database runs `query` itself, on its tables.
    query = None if source_format in ("DuckDB", "SQLite") else settings.query
    with ExitStack() as stack:
        try:
            select = parse_select(query, "spark" if is_spark else "duckdb") if query else None
            if is_spark:
                backend, table, label = spark.open_frame(source, settings, stack)
            else:
                backend = stack.enter_context(DuckDBBackend(settings.threads, settings.memory_limit))
                table, label = _read_source(backend, source, settings)
            if select:
                table = _apply_query(backend, table, select, QueryColumns.from_query(query))
        except QueryError as error:
            name = source.raw_path if is_file else "the source with Spark" if is_spark else "the source"
            raise SourceError(f"Cannot read {name}: {error}") from error
        stack.pop_all()
    return SourceSession(backend, label, list(table.notes), table.relation, table.column_metadata)


def _check_options(source: Any, source_format: str | None, settings: Settings) -> None:
    """Reject the options that would have no effect on `source`."""
    for option, formats in _FORMATS_BY_OPTION.items():
        if getattr(settings, option) is not None and source_format not in formats:
            names = " and ".join(filter(None, [", ".join(formats[:-1]), formats[-1]]))
            if isinstance(source, FileSource):
                actual = f'"{source.raw_path}" is read as {source_format}'
            else:
                actual = f"the source is a {type(source).__name__}"
            raise OptionError(f"{option} applies only to {names} sources, but {actual}.")


def _apply_query(backend: Backend, table: TypedTable, select: exp.Expr, columns: QueryColumns) -> TypedTable:
    query = build_source_query(table.relation, backend.dialect).from_(exp.Subquery(this=select))
    if backend.dialect == "spark":
        relation = backend.create_view("query_result", query)
    else:
        with table.relation:
            relation = backend.materialize("query_result", query)
    metadata = {name: value for name, value in table.column_metadata.items() if columns.is_unchanged(name)}
    return TypedTable(relation, table.notes, metadata)


def _read_source(backend: Backend, source: Any, settings: Settings) -> tuple[TypedTable, str]:
    """Return the rows in `backend`, and the source's label."""
    if isinstance(source, DuckDBPyConnection):
        return duckdb.read_connection(backend, source, settings)
    if not isinstance(source, FileSource):
        return dataframes.read_frame(backend, source)
    if source.format == "Parquet":
        return parquet.read_files(backend, source, settings), source.raw_path
    if source.format == DELTA:
        return delta.read_table(backend, source.get_single_path()), source.raw_path
    if source.is_duckdb:
        table, name = duckdb.read_file(backend, source.get_single_path(), settings)
    elif source.format == "SQLite":
        name = "a query" if settings.query else sqlite.choose_table_name(source.get_single_path(), settings.table)
        table = _read_untyped_files(backend, source, settings)
    else:
        return _read_untyped_files(backend, source, settings), source.raw_path
    return table, f"{source.raw_path}: {name}"


def _read_untyped_files(backend: Backend, source: FileSource, settings: Settings) -> TypedTable:
    reader = _READERS[source.format]
    staging = StagingTable(backend, (reader.read_file(backend, path, settings) for path in source.paths))
    try:
        # SQLite has already run the query, so all staged columns are in use.
        return infer_types(staging, replace(settings, query=None) if source.format == "SQLite" else settings)
    except SourceError as error:
        # A header row that is read as data appears as text among numbers.
        if hint := next((note for note in staging.notes if note.endswith(HEADER_ROWS_HINT)), None):
            raise SourceError(f"{error}\n{hint}") from error
        raise
