"""The quantiles and ranks of a numeric input, and the exact sums that are scaled by them."""

import math
from dataclasses import dataclass, replace
from statistics import median_low

from sqlsd.backends.base import Backend, Relation, RelationSql
from sqlsd.engine.encoding.blocks import build_equal_frequency_blocks
from sqlsd.engine.encoding.input_table import InputTable, Lookup
from sqlsd.engine.encoding.quantiles import compute_sampled_quantiles
from sqlsd.errors import TargetError
from sqlsd.language.types import get_type_kind
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.interval_lookup import GridLookup
from sqlsd.sqlgen.templates import render_template
from sqlsd.targets.formulas.sums import Statistic, Sum, build_fixed_point_sum, build_variation_sum
from sqlsd.utils.numbers import round_significant

QUANTILE_COUNT = 64


@dataclass(frozen=True)
class NumericSummary:
    label: str
    # The input as a DOUBLE expression.
    value: str
    # Has a row per distinct value.
    value_ranks: Relation
    # The names of the columns that `rank_lookup` adds: the weight of the smaller values, and of the row's value.
    preceding_weight: str
    value_weight: str
    size: int
    # Exact, from the minimum to the maximum.
    quantiles: list[float]
    distinct_count: int
    median_weight: int
    # The mean minus the median. Its last digits depend on the order of the additions, so only bounds may use it.
    mean_offset: float
    # The standard deviation of `centered_rank`, rounded.
    rank_std: float

    @property
    def median(self) -> float:
        return self.quantiles[QUANTILE_COUNT // 2]

    @property
    def centered_value(self) -> str:
        """The center is the median, since one outlier can move the mean far from all other values."""
        return f"({self.value} - {render_double_literal(self.median)})"

    @property
    def max_abs_value(self) -> float:
        """The largest magnitude of `centered_value`."""
        return max(self.quantiles[-1] - self.median, self.median - self.quantiles[0]) or 1

    @property
    def robust_scale(self) -> float:
        """The median absolute deviation of the quantiles that differ from the median."""
        return median_low([abs(value - self.median) for value in self.quantiles if value != self.median] or [1])

    @property
    def rank_lookup(self) -> Lookup:
        ranks = self.value_ranks
        columns = {self.preceding_weight: f"{ranks}.preceding_weight", self.value_weight: f"{ranks}.value_weight"}
        return Lookup(ranks, f"{self.value} = {ranks}.value", columns)

    @property
    def centered_rank(self) -> str:
        """Twice the mid-rank, minus its mean: an integer whose total is zero."""
        return f"(2 * {self.preceding_weight} + {self.value_weight} - {self.size})"

    @property
    def standardized_rank(self) -> str:
        return f"({self.centered_rank} * {render_double_literal(1 / self.rank_std)})"

    @property
    def max_standardized_rank(self) -> float:
        return self.size / self.rank_std

    def restrict_to(self, condition: str) -> NumericSummary:
        """Return a summary to whose sums only the rows that meet `condition` contribute."""
        median = render_double_literal(self.median)
        return replace(self, value=f"CASE WHEN {condition} THEN {self.value} ELSE {median} END")

    def has_extreme_tail(self, backend: Backend) -> bool:
        """Return whether the highest or the lowest 1% of the rows hold half the variance."""
        tail_size = math.ceil(self.size / 100)
        median, offset = map(render_double_literal, (self.median, self.mean_offset))
        square = f"value_weight * pow(value - {median} - {offset}, 2)"
        ((lower_tail, upper_tail, total),) = backend.fetch(f"""
            SELECT sum(CASE WHEN preceding_weight + value_weight <= {tail_size} THEN {square} ELSE 0 END)
                , sum(CASE WHEN preceding_weight >= {self.size - tail_size} THEN {square} ELSE 0 END), sum({square})
            FROM {self.value_ranks}""")
        return max(lower_tail, upper_tail) >= total / 2

    def build_centered_sum(self) -> Sum:
        return build_fixed_point_sum(self.centered_value, self.max_abs_value, self.robust_scale * 2**-30, self.size)

    def build_product_sum(self, other: NumericSummary) -> Sum:
        product, max_product = (
            f"{self.centered_value} * {other.centered_value}",
            self.max_abs_value * other.max_abs_value,
        )
        precision = self.robust_scale * other.robust_scale * 2**-50
        return build_fixed_point_sum(product, max_product, precision, self.size, is_nondecreasing=other is self)

    def build_moment_sums(self, prefix: str = "", variation_limit: str | None = None) -> dict[str, Sum]:
        return {
            f"{prefix}centered_sum": replace(self.build_centered_sum(), variation_limit=variation_limit),
            f"{prefix}centered_squares": self.build_product_sum(self),
        }

    def build_moment_statistics(self, prefix: str = "", size: str = "size") -> dict[str, Statistic]:
        """Return statistics over the sums of `build_moment_sums(prefix)`."""
        total, squares = f"{prefix}centered_sum", f"{prefix}centered_squares"
        row_error = render_double_literal(self.robust_scale**2 * 2**-49)
        total_error = render_double_literal(self.build_centered_sum().factors[-1])
        return {
            f"{prefix}mean": Statistic(f"{render_double_literal(self.median)} + {total} / nullif({size}, 0)"),
            f"{prefix}sum_squared_deviations": Statistic(
                f"{squares} - pow({total}, 2) / greatest({size}, 1)", is_nondecreasing=True
            ),
            # A sum of squared deviations up to this limit may be roundoff error alone.
            f"{prefix}roundoff_limit": Statistic(
                f"1e-14 * {squares} + {size} * {row_error} + abs({total}) * {total_error}"
            ),
        }

    def build_abs_deviations(self, offset: float) -> Sum:
        """Return an upper limit on the sum of the absolute deviations from the median plus `offset`."""
        deviation = f"abs({self.centered_value} - {render_double_literal(offset)})"
        tolerance = (self.robust_scale + abs(offset)) / 256
        return build_variation_sum(deviation, self.max_abs_value + abs(offset), tolerance, self.size)


def build_constant_error(label: str, value: str) -> TargetError:
    return TargetError(f"The target {label} is {value} in every row; at least 2 distinct values are required.")


def materialize_value_ranks(table: InputTable, rows: RelationSql, value: str) -> Relation:
    """Return a row per distinct `value` of `rows`, with `value_weight` and `preceding_weight`."""
    backend, bucket, grid_lookup = table.backend, "0", GridLookup()
    is_large = table.row_count > table.cost_model.max_unbucketed_row_count
    if is_large or backend.profile.get_sort_bucket_count(table.row_count) > 1:
        (sample,) = compute_sampled_quantiles(backend, rows, table.row_count, [value], 1024)
        bucket = build_equal_frequency_blocks(grid_lookup, "value", sample).index_sql
    query = render_template(
        "targets/value_ranks", value=value, rows=rows, bucket=bucket, grid_lookup=grid_lookup.render_relation()
    )
    return backend.materialize("value_ranks", query)


def compute_summary(
    table: InputTable, rows: Relation, column: str, label: str, allows_constant: bool = False
) -> NumericSummary:
    """Rank and summarize a numeric column of `rows`, which extends `table`."""
    backend, size, value = table.backend, table.size, f"CAST({column} AS DOUBLE)"
    ranks = materialize_value_ranks(table, rows, value)
    # The quantile with index q is the value at position ceil(size * q / QUANTILE_COUNT).
    last_index = f"(preceding_weight + value_weight) * {QUANTILE_COUNT} // {size}"
    last_indexes = backend.fetch(f"""
        SELECT value, {last_index} FROM {ranks}
        WHERE preceding_weight = 0 OR preceding_weight * {QUANTILE_COUNT} // {size} < {last_index}
        ORDER BY value""")
    quantiles = [next(key for key, last in last_indexes if last >= index) + 0.0 for index in range(QUANTILE_COUNT + 1)]
    low, median, high = quantiles[0], render_double_literal(quantiles[QUANTILE_COUNT // 2]), quantiles[-1]
    if low == high and not allows_constant:
        raise build_constant_error(label, f"{low:g}")
    if (low < high or math.isinf(low)) and not 1e-100 < high - low < 1e100:
        cause = "is infinite in some rows" if math.isinf(low) or math.isinf(high) else f"runs from {low:g} to {high:g}"
        raise TargetError(f"The target {label} {cause}. Exclude such rows with `where`, or rescale it.")
    ((distinct_count, median_weight, centered_total, rank_squares),) = backend.fetch(f"""
        SELECT count(*), max(CASE WHEN value = {median} THEN value_weight END), sum((value - {median}) * value_weight)
            , sum(pow(2 * preceding_weight + value_weight - {size}, 2) * value_weight)
        FROM {ranks}""")
    rank_columns = f"{column}_preceding_weight", f"{column}_value_weight"
    mean_offset, rank_std = centered_total / size, round_significant(math.sqrt(rank_squares / size))
    return NumericSummary(
        label, value, ranks, *rank_columns, size, quantiles, distinct_count, median_weight, mean_offset, rank_std
    )


def summarize_input(table: InputTable, index: int, label: str, allows_constant: bool = False) -> NumericSummary:
    data_type = table.target_types[index]
    if get_type_kind(data_type) not in ("number", "boolean"):
        raise TargetError(f"The target {label} must be a number, but its type is {data_type.sql('duckdb')}.")
    return compute_summary(table, table.relation, f"t{index}", label, allows_constant)
