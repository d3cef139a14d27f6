"""DuckDB files, connections and relations. None of them is written to."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import duckdb

from sqlsd.backends.base import Backend
from sqlsd.backends.duckdb.backend import SPILL_CATALOG
from sqlsd.backends.duckdb.conversion import translate_errors
from sqlsd.errors import QueryError, SourceError
from sqlsd.language.quoting import quote_identifier, quote_string
from sqlsd.settings import Settings
from sqlsd.sources.queries import choose_table, validate_select
from sqlsd.sources.typed_table import TypedTable

_TABLES_QUERY = """
    SELECT table_catalog, table_schema, table_name FROM information_schema.tables
    WHERE table_schema <> 'sqlsd' AND table_catalog <> 'system' ORDER BY ALL"""
_DEFINITIONS_QUERY = """
    SELECT function_name, macro_definition FROM system.main.duckdb_functions() WHERE NOT internal
        AND macro_definition IS NOT NULL
    UNION ALL SELECT view_name, sql FROM system.main.duckdb_views() WHERE NOT internal"""
_RESERVED_CATALOGS = ("work", "memory", "main", "system", "temp", "sqlsd", SPILL_CATALOG)
# Arrow would change these types, so they are transferred as text.
_NON_ARROW_TYPES = {"hugeint", "uhugeint", "enum", "uuid", "time with time zone", "bignum", "bit"}
# Two strings that are equal only under the collation.
_COLLATION_PROBES = {"NOCASE": ("a", "A"), "NOACCENT": ("e", "é")}


def _fetch_collations(relation: duckdb.DuckDBPyRelation) -> dict[int, list[str]]:
    """Return the collations that equate different strings, by column number. Arrow does not carry them."""
    probes = {
        (number, collation): f"coalesce(any_value(#{number}), '{left}') = '{right}'"
        for number, data_type in enumerate(relation.types, start=1)
        if data_type.id == "varchar"
        for collation, (left, right) in _COLLATION_PROBES.items()
    }
    collations = defaultdict(list)
    row = relation.limit(0).aggregate(", ".join(probes.values())).fetchall()[0] if probes else ()
    for (number, collation), is_equal in zip(probes, row, strict=True):
        if is_equal:
            collations[number].append(collation)
    return collations


def copy_relation(backend: Backend, relation: duckdb.DuckDBPyRelation) -> TypedTable:
    """Stream `relation` out of the user's connection, whose tables and settings stay unchanged."""
    exports, imports = [], []
    with translate_errors():
        collations = _fetch_collations(relation)
        for number, (name, data_type) in enumerate(zip(relation.columns, relation.types, strict=True), start=1):
            is_text = data_type.id in _NON_ARROW_TYPES
            exports.append(f"CAST(#{number} AS VARCHAR) AS c{number}" if is_text else f"#{number} AS c{number}")
            value = f"CAST(c{number} AS {data_type})" if is_text else f"c{number}"
            if number in collations:
                value += f" COLLATE {'.'.join(collations[number])}"
            imports.append(f"{value} AS {quote_identifier(name)}")
        capsule = relation.project(", ".join(exports)).__arrow_c_stream__()
    with backend.register("stream", capsule) as stream:
        return TypedTable(backend.materialize("source", f"SELECT {', '.join(imports)} FROM {stream}"))


def _select_table(tables: Sequence[tuple[str, ...]], requested_name: str | None) -> tuple[str, str]:
    """Return a table's name and a query for its rows. A name may be qualified as far as it needs, or further."""
    tables_by_name = defaultdict(list)
    for table in tables:
        for start in (2, 1, 0):
            tables_by_name[".".join(table[start:])].append(table)
    unambiguous = {
        name: min(matches, key=lambda table: table[1] != "main")
        for name, matches in tables_by_name.items()
        if len(matches) == 1 or [table[1] for table in matches].count("main") == 1
    }
    shortest_names = {unambiguous[name]: name for name in sorted(unambiguous, key=lambda name: -len(name))}
    exists = requested_name is not None and requested_name.lower() in map(str.lower, unambiguous)
    name = choose_table(list(unambiguous) if exists else sorted(shortest_names.values()), requested_name)
    return name, f"SELECT * FROM {'.'.join(map(quote_identifier, unambiguous[name]))}"


def read_connection(
    backend: Backend, connection: duckdb.DuckDBPyConnection, settings: Settings
) -> tuple[TypedTable, str]:
    with translate_errors():
        if settings.query:
            label, select = "a query", validate_select(settings.query, connection.sql(_DEFINITIONS_QUERY).fetchall())
        else:
            label, select = _select_table(connection.sql(_TABLES_QUERY).fetchall(), settings.table)
        return copy_relation(backend, connection.sql(select)), label


def read_file(backend: Backend, path: Path, settings: Settings) -> tuple[TypedTable, str]:
    # The user's views and queries may refer to the default catalog name.
    catalog = "sqlsd_source" if path.stem.lower() in _RESERVED_CATALOGS else path.stem
    try:
        backend.fetch(f"ATTACH {quote_string(str(path))} AS {quote_identifier(catalog)} (READ_ONLY, TYPE duckdb)")
    except QueryError as error:
        if not isinstance(error.__cause__, duckdb.ResourceInUseException):
            raise
        # This process already has the file open, and a new connection shares that database instance.
        try:
            connection = duckdb.connect(path)
        except duckdb.ConnectionException as cause:
            raise SourceError(
                f'This process has "{path.name}" open with another configuration. Pass that connection as the source.'
            ) from cause
        with connection:
            return read_connection(backend, connection, settings)
    if not settings.query:
        label, select = _select_table(
            [row for row in backend.fetch(_TABLES_QUERY) if row[0] == catalog], settings.table
        )
        return TypedTable(backend.create_view("source", select)), label
    select = validate_select(settings.query, backend.fetch(_DEFINITIONS_QUERY))
    backend.fetch(f"USE {quote_identifier(catalog)}")
    relation = backend.materialize("source", select)
    backend.fetch("USE work")
    return TypedTable(relation), "a query"
