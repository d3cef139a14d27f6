"""The result tables of one run, as DataFrames with fixed column types."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sqlsd.targets.registry import get_result_columns

FORMAT_VERSION = 1
_PANDAS_TYPES = {"BIGINT": "int64", "DOUBLE": "float64", "VARCHAR": "str", "BOOLEAN": "boolean"}
# The columns that do not depend on the target.
_COLUMNS_BY_TYPE = {
    "BIGINT": "bins copy depth format_version other_rank rank rows rows_without_target size strategies tasks within",
    "BOOLEAN": "finished is_leak significant used",
    "VARCHAR": """
        alias column created description direction engine fingerprint kind layout measure notes operator
        other_strategy part predicate qualities reason run search series settings source source_format
        sqlsd_version strategy target target_definition task type value""",
}
_SQL_TYPES = {name: sql_type for sql_type, names in _COLUMNS_BY_TYPE.items() for name in names.split()}


def get_sql_type(column: str) -> str:
    """Return the stored type of a column in any result table: DOUBLE, unless it is declared otherwise."""
    declaration = get_result_columns().get(column)
    return _SQL_TYPES.get(column, declaration.sql_type if declaration else "DOUBLE")


def _build_array(name: str, values: Sequence[Any]) -> Any:
    # These two integers may be NULL.
    dtype: Any = "Int64" if name in ("bins", "within") else _PANDAS_TYPES[get_sql_type(name)]
    return pd.array(list(values), dtype=dtype)


def build_frame(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    column_values = list(zip(*rows, strict=True)) or [()] * len(columns)
    return pd.DataFrame({name: _build_array(name, values) for name, values in zip(columns, column_values, strict=True)})


@dataclass(frozen=True)
class ResultTables:
    # The run's row of the table `runs`.
    run: Mapping[str, Any]
    # The other tables by name, without their column `run`.
    frames: Mapping[str, pd.DataFrame]
