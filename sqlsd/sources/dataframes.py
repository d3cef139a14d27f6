"""pandas and Polars DataFrames, and Arrow streams."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import duckdb
import pandas as pd

from sqlsd.backends.base import Backend
from sqlsd.errors import SourceError
from sqlsd.language.types import ColumnMetadata
from sqlsd.sources.duckdb import copy_relation
from sqlsd.sources.inference.frame_numbers import convert_text_numbers
from sqlsd.sources.typed_table import TypedTable

# An object that DuckDB can scan, and the metadata of its categorical columns.
type _ConvertedFrame = tuple[Any, dict[str, ColumnMetadata]]


def _check_names(names: Sequence[str]) -> None:
    if not names:
        raise SourceError("The source has no columns.")
    # DuckDB would rename the second, possibly to the name of a third.
    seen_names = set()
    for name in names:
        if name.lower() in seen_names:
            raise SourceError(f'The source has several columns named "{name}", in any letter case. Rename one.')
        seen_names.add(name.lower())


def _build_category_metadata(categories: Sequence[Any], is_ordered: bool) -> ColumnMetadata:
    are_numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in categories)
    if not is_ordered:
        return ColumnMetadata(label_count=len(categories) if are_numbers else 0)
    if are_numbers and list(categories) == sorted(categories):
        return ColumnMetadata()
    has_levels = are_numbers or all(isinstance(value, str) for value in categories)
    return ColumnMetadata(levels=tuple(map(str, categories)) if has_levels else ())


def _build_dictionary_metadata(array: Any) -> ColumnMetadata:
    """`array` is a pyarrow ChunkedArray of a dictionary type."""
    values = dict.fromkeys(value for chunk in array.chunks for value in chunk.dictionary.to_pylist())
    return _build_category_metadata([value for value in values if value is not None], array.type.ordered)


def _convert_polars(frame: Any) -> _ConvertedFrame:
    import polars as pl

    table = frame.lazy().collect()
    _check_names(table.columns)
    categories = {
        name: ColumnMetadata(levels=tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ())
        for name, dtype in table.schema.items()
        if isinstance(dtype, pl.Enum | pl.Categorical)
    }
    # DuckDB rejects the Polars export of a column without a type.
    return table.cast({pl.Null: pl.String}).__arrow_c_stream__(), categories


def _convert_arrow(frame: Any) -> _ConvertedFrame:
    # DuckDB reads the stream directly, but does not report which dictionaries are ordered.
    if not find_spec("pyarrow"):
        return frame.__arrow_c_stream__(), {}
    import pyarrow as pa  # type: ignore[import-untyped]

    table = pa.RecordBatchReader.from_stream(frame).read_all()
    _check_names(table.schema.names)
    return table, {
        field.name: _build_dictionary_metadata(table[field.name])
        for field in table.schema
        if pa.types.is_dictionary(field.type)
    }


def _has_mixed_types(column: pd.Series) -> bool:
    return column.dtype == object and {isinstance(value, str) for value in column.dropna()} == {True, False}


def _convert_pandas(frame: pd.DataFrame) -> _ConvertedFrame:
    """Return a copy in which a named index and the columns that DuckDB rejects are ordinary columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    converted = frame.reset_index(drop=True)
    converted.columns = pd.Index([str(name) for name in frame.columns])
    _check_names(list(converted.columns))
    # One Arrow column makes DuckDB send the whole frame through Arrow, which rejects mixed objects.
    has_arrow = any(isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes)
    categories = {}
    for index, (name, dtype) in enumerate(zip(converted.columns, frame.dtypes, strict=True)):
        column = frame.iloc[:, index]
        if isinstance(dtype, pd.CategoricalDtype):
            if dtype.categories.inferred_type in ("interval", "period", "mixed", "mixed-integer"):
                column = column.cat.rename_categories(str)
                converted.isetitem(index, column.array)
            categories[name] = _build_category_metadata(column.cat.categories.tolist(), bool(dtype.ordered))
        elif isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
            categories[name] = _build_dictionary_metadata(column.array.__arrow_array__())
        elif isinstance(dtype, pd.PeriodDtype):
            converted.isetitem(index, column.dt.to_timestamp().array)
        elif isinstance(dtype, pd.SparseDtype):
            converted.isetitem(index, column.to_numpy())
        elif isinstance(dtype, pd.IntervalDtype) or dtype.kind == "c" or (has_arrow and _has_mixed_types(column)):
            converted.isetitem(index, column.map(str, na_action="ignore").astype("str").array)
        elif dtype == "float16":
            converted.isetitem(index, column.astype("float32").array)
    return converted, categories


def read_frame(backend: Backend, frame: Any) -> tuple[TypedTable, str]:
    """Return a copy of `frame` in `backend`, and its label."""
    if isinstance(frame, duckdb.DuckDBPyRelation):
        return copy_relation(backend, frame), "a DuckDB relation"
    library, class_name = type(frame).__module__.partition(".")[0].strip("_"), type(frame).__name__
    message = (
        f"Cannot mine a {class_name}. Give a path, a pandas or Polars DataFrame, "
        "a table with `__arrow_c_stream__`, or a DuckDB connection or relation."
    )
    if isinstance(frame, pd.DataFrame):
        frame, categories = _convert_pandas(frame)
    elif library.startswith("polars") and hasattr(frame, "lazy"):
        frame, categories = _convert_polars(frame)
    elif hasattr(frame, "__arrow_c_stream__"):
        try:
            frame, categories = _convert_arrow(frame)
        except ValueError as error:
            # A single column has this method too.
            raise SourceError(f"{message}\n{error}") from error
    elif library == "pyarrow" and hasattr(frame, "schema"):
        # A dataset, which DuckDB scans directly.
        _check_names(frame.schema.names)
        categories = {}
    else:
        raise SourceError(message)
    with backend.register("frame", frame) as view:
        table = TypedTable(backend.materialize("source", f"FROM {view}"), column_metadata=categories)
    return convert_text_numbers(backend, table), f"a {library} {class_name}"
