"""Parquet files, which are read in place."""

import re
from collections.abc import Iterable
from pathlib import Path

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.language.quoting import quote_identifier
from sqlsd.settings import Settings
from sqlsd.sources.paths import FileSource, render_path_list
from sqlsd.sources.typed_table import TypedTable


def find_index_columns(names: Iterable[str], settings: Settings) -> list[str]:
    """Return the columns in which pandas stored an unnamed index, unless an option refers to them."""
    options = str([settings.columns, settings.exclude, settings.where, settings.query, settings.weight])
    return [name for name in names if re.fullmatch(r"__index_level_\d+__", name) and name not in options]


def _render_scan(backend: Backend, source: FileSource) -> str:
    # Directories such as year=2024 are columns only if they are below the path that the user gave.
    paths, given_parts = source.paths, Path(source.raw_path).expanduser().absolute().parts
    partitions = [part for part in paths[0].parent.parts if "=" in part]
    is_partitioned = any(part not in given_parts for part in partitions)
    # DuckDB makes a column of every such directory, also of those above.
    if is_partitioned and (outer_keys := {part.partition("=")[0] for part in partitions if part in given_parts}):
        names = backend.fetch_types(f"FROM read_parquet({render_path_list(paths[:1])}, hive_partitioning = false)")
        if key := min((key for key in outer_keys if key.lower() in map(str.lower, names)), default=None):
            raise SourceError(
                f'"{source.raw_path}" is in a directory "{key}=...", which would overwrite its column "{key}". '
                "Rename that directory."
            )
    # Without can_have_nan, DuckDB trusts statistics that omit NaN.
    options = f"can_have_nan = true, union_by_name = {len(paths) > 1}, hive_partitioning = {is_partitioned}"
    return f"read_parquet({render_path_list(paths)}, {options})"


def read_files(backend: Backend, source: FileSource, settings: Settings) -> TypedTable:
    scan = _render_scan(backend, source)
    schema = backend.build_native_relation(f"FROM {scan}")
    index_columns = find_index_columns(schema.columns, settings)
    expressions, notes = [], []
    for name, data_type in zip(schema.columns, schema.types, strict=True):
        column = expression = quote_identifier(name)
        if name in index_columns and len(schema.columns) > 1:
            notes.append(f'Column "{name}" is a pandas index, and is skipped.')
            continue
        if str(data_type).upper() == "TIMESTAMPTZ_NS":
            # The engine supports a time zone or nanoseconds, but not both.
            expression = f"CAST({column} AS TIMESTAMPTZ)"
            if backend.fetch(f"SELECT 1 FROM {scan} WHERE epoch_ns({column}) % 1000 <> 0 LIMIT 1"):
                expression = f"make_timestamp_ns(epoch_ns({column}))"
                notes.append(f'Column "{name}" has nanoseconds, so it is read as UTC without a time zone.')
        expressions.append(f"{expression} AS {column}")
    return TypedTable(backend.create_view("source", f"SELECT {', '.join(expressions)} FROM {scan}"), notes)
