"""Infers the target type of a bare column name or expression from its values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.types import get_type_kind
from sqlsd.settings import Settings
from sqlsd.targets.aggregates import parse_aggregate
from sqlsd.targets.base import FittedTarget, Target
from sqlsd.targets.binary import Binary, fetch_value_sizes
from sqlsd.targets.categorical import Categorical
from sqlsd.targets.numeric import Numeric
from sqlsd.targets.ratio import Ratio


@dataclass(frozen=True)
class Inferred(Target):
    expression: str

    def get_expressions(self) -> Sequence[str]:
        return [self.expression]

    def bind_columns(self, column_names: Collection[str], dialect: str) -> Target:
        if not (aggregate := parse_aggregate(self.expression, column_names, dialect)):
            return self
        if aggregate.denominator:
            return Ratio(aggregate.numerator, aggregate.denominator)
        if not aggregate.is_mean:
            raise TargetError(
                f"The target must depend on its own row alone, or be a ratio of sums, not the total {self.expression}. "
                "Name a column for its mean, or compare the total between periods with `test` and `control`."
            )
        return Inferred(aggregate.numerator)

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        data_type = table.target_types[0]
        kind = get_type_kind(data_type)
        if kind == "number" and table.backend.fetch(f"SELECT 1 FROM {table.relation} WHERE t0 NOT IN (0, 1) LIMIT 1"):
            return Numeric(self.expression).fit(table, settings)
        if kind == "text" and len(fetch_value_sizes(table, self.expression, 3)) > 2:
            return Categorical(self.expression).fit(table, settings)
        if kind in ("number", "boolean", "text"):
            return Binary(self.expression).fit(table, settings)
        raise TargetError(
            f"The target {self.expression} has the type {data_type.sql('duckdb')}. "
            "Pass an expression that converts it to a number, a condition or text."
        )
