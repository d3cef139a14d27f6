"""Stratifies a metric, since differences between strata would otherwise mask a change within one."""

from dataclasses import dataclass

from sqlsd.engine.encoding.input_table import InputTable, Lookup
from sqlsd.language.types import INTEGERS
from sqlsd.sqlgen.expressions import render_list_positions
from sqlsd.sqlgen.templates import render_template

_MIN_EXPLAINED_VARIANCE = 0.1
_MIN_MEAN_STRATUM_SIZE = 50
_MAX_COLUMN_COUNT = 2
_MIN_STD = 0.01


@dataclass(frozen=True)
class Strata:
    """SQL for the mean and the standard deviation in a row's stratum, over the columns that `lookup` adds."""

    mean: str = "0"
    std: str = "1"
    lookup: Lookup | None = None
    min_std: float = 1


def _select_columns(table: InputTable, value: str) -> list[str]:
    """Return the columns that explain much of the variance, and whose strata are large enough."""
    columns = [
        f"x{index}"
        for index, descriptor in enumerate(table.descriptors)
        if not descriptor.is_ordered or descriptor.type.this in INTEGERS
    ]
    if not columns:
        return []
    labels, positions = [f"CAST({column} AS VARCHAR)" for column in columns], render_list_positions(len(columns))
    query = render_template(
        "targets/explained_variance", labels=labels, positions=positions, value=value, rows=table.relation
    )
    selected, stratum_count = [], 1
    for position, value_count, explained_variance in table.backend.fetch(query):
        # Any partition explains some variance by chance.
        is_explanatory = explained_variance - value_count / table.size >= _MIN_EXPLAINED_VARIANCE
        if is_explanatory and stratum_count * value_count * _MIN_MEAN_STRATUM_SIZE <= table.size:
            selected.append(columns[position - 1])
            stratum_count *= value_count
    return selected[:_MAX_COLUMN_COUNT]


def compute_strata(table: InputTable, value: str) -> Strata:
    """`value` is an expression over `table` with a mean of 0 and a variance of 1."""
    if not (columns := _select_columns(table, value)):
        return Strata()
    query = render_template(
        "targets/stratum_statistics", columns=columns, value=value, min_std=_MIN_STD, rows=table.relation
    )
    relation = table.backend.materialize("stratum_statistics", query)
    condition = " AND ".join(f"{column} IS NOT DISTINCT FROM stratum_{column}" for column in columns)
    lookup = Lookup(relation, condition, {name: f"{relation}.{name}" for name in ("stratum_mean", "stratum_std")})
    return Strata("stratum_mean", "stratum_std", lookup, _MIN_STD)
