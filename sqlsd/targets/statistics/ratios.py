"""A ratio of two totals: its exact sums, its variance by the delta method, and the response that it gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.types import FLOATS, get_type_kind
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.formulas.sums import Statistic, Sum, build_fixed_point_sum
from sqlsd.targets.response import Response
from sqlsd.utils.numbers import round_significant

# A score is clipped at this many standard deviations.
_MAX_SCORE = 10


@dataclass(frozen=True)
class Term:
    """A number per row, which is never NULL. The totals are rounded, so the order of the additions is irrelevant."""

    sql: str
    total: float
    abs_total: float
    max_abs_value: float
    is_nonnegative: bool

    def build_sum(self, size: int) -> Sum:
        precision = (self.abs_total or 1) / size * 2**-36
        return build_fixed_point_sum(self.sql, self.max_abs_value or 1, precision, size, self.is_nonnegative)

    def build_product_sum(self, other: Term, size: int, max_weight: int = 1) -> Sum:
        """If `max_weight` is above 1, a weighted row is one observation, so its weight is squared too."""
        product = f"{self.sql} * {other.sql}" + " * weight" * (max_weight > 1)
        max_product = self.max_abs_value * other.max_abs_value * max_weight or 1
        precision = min((self.abs_total * other.abs_total / size**2 or 1) * 2**-20, max_product)
        return build_fixed_point_sum(product, max_product, precision, size, is_nondecreasing=other is self)


def render_number(table: InputTable, index: int, label: str) -> str:
    """Return a target input as a DOUBLE. A missing value adds nothing to a total, as in SQL."""
    data_type, column = table.target_types[index], f"t{index}"
    if get_type_kind(data_type) not in ("number", "boolean"):
        raise TargetError(f"The target {label} must be a number, but its type is {data_type.sql('duckdb')}.")
    value = f"CASE WHEN NOT isnan({column}) THEN {column} END" if data_type.this in FLOATS else column
    return f"coalesce(CAST({value} AS DOUBLE), 0e0)"


def summarize_terms(table: InputTable, values: Sequence[str], label: str, rows: RelationSql = "") -> list[Term]:
    aggregates = (f"sum(weight * {sql}), sum(weight * abs({sql})), max(abs({sql})), min({sql})" for sql in values)
    (row,) = table.backend.fetch(f"SELECT {', '.join(aggregates)} FROM {rows or table.relation} AS input_rows")
    if not all(value < 1e100 for value in row[2::4]):
        raise TargetError(f"The target {label} is infinite or too large in some rows. Exclude them with `where`.")
    terms = []
    for sql, (total, abs_total, max_abs_value, minimum) in zip(values, batched(row, 4, strict=True), strict=True):
        total = round_significant(total, 9) if abs(total) > 1e-11 * abs_total else 0.0
        terms.append(Term(sql, total, round_significant(abs_total, 9), max_abs_value, minimum >= 0))
    return terms


def summarize_residual(table: InputTable, numerator: Term, denominator: Term, label: str) -> tuple[Term, float]:
    """Return the numerator less what the table's ratio predicts, and that ratio."""
    if not denominator.total:
        raise TargetError(f"The denominator of {label} adds up to zero, so the ratio is undefined.")
    ratio = numerator.total / denominator.total
    (residual,) = summarize_terms(
        table, [f"({numerator.sql} - {render_double_literal(ratio)} * {denominator.sql})"], label
    )
    return residual, ratio


def build_ratio_moments(
    table: InputTable, numerator: Term, denominator: Term, label: str, prefix: str = "", max_weight: int = 1
) -> tuple[dict[str, Sum], dict[str, Statistic], Term]:
    """Return the sums, the statistics `ratio`, `variance` and `effective_size`, and the residual term."""
    residual, ratio = summarize_residual(table, numerator, denominator, label)
    sums = {
        "numerator": numerator.build_sum(table.size),
        "denominator": denominator.build_sum(table.size),
        "residual_squares": residual.build_product_sum(residual, table.size, max_weight),
        "residual_products": residual.build_product_sum(denominator, table.size, max_weight),
        "denominator_squares": denominator.build_product_sum(denominator, table.size, max_weight),
    }
    shift = f"({prefix}ratio - {render_double_literal(ratio)})"
    squares = (
        f"{prefix}residual_squares - {shift} * (2 * {prefix}residual_products - {shift} * {prefix}denominator_squares)"
    )
    statistics = {
        "ratio": f"{prefix}numerator / nullif({prefix}denominator, 0)",
        "effective_size": f"pow({prefix}denominator, 2) / nullif({prefix}denominator_squares, 0)",
        "variance": f"CASE WHEN {prefix}effective_size > 1.01 THEN greatest({squares}, 0) / pow({prefix}denominator, 2)"
        f" * {prefix}effective_size / ({prefix}effective_size - 1) END",
    }
    return (
        {prefix + name: sum_ for name, sum_ in sums.items()},
        {prefix + name: Statistic(formula) for name, formula in statistics.items()},
        residual,
    )


def _estimate_variance_power(table: InputTable, residual: Term, denominator: Term) -> float:
    """Return the power of the denominator by which the variance grows: 1 for counts, and 2 for relative noise."""
    magnitude, rows = f"abs({denominator.sql})", f"{table.relation} WHERE {denominator.sql} <> 0"
    ((log_mean,),) = table.backend.fetch(f"SELECT sum(weight * ln({magnitude})) / sum(weight) FROM {rows}")
    halves = table.backend.fetch(f"""
        SELECT sum(weight * pow({residual.sql}, 2)) / sum(weight), sum(weight * {magnitude}) / sum(weight)
        FROM {rows} GROUP BY ln({magnitude}) > {render_double_literal(round(log_mean, 4) + 1e-3)} ORDER BY 2""")
    if len(halves) < 2 or not (halves[0][0] and halves[1][0]):
        return 1
    return min(max(round(4 * math.log(halves[1][0] / halves[0][0], halves[1][1] / halves[0][1])) / 4, 1), 2)


def build_ratio_response(table: InputTable, residual: Term, denominator: Term) -> Response:
    """Weight each row by quasi-likelihood, so that the variance of its score is proportional to its exposure."""
    is_constant = math.isclose(denominator.abs_total, denominator.max_abs_value * table.size, rel_tol=1e-8)
    power = 1 if is_constant else _estimate_variance_power(table, residual, denominator)
    floor = render_double_literal(denominator.abs_total / table.size / 100)
    row_weight = (
        f"pow(greatest(abs({denominator.sql}), {floor}), {render_double_literal(1 - power)})" if power > 1 else "1"
    )
    score, exposure = f"{residual.sql} * {row_weight}", f"abs({denominator.sql}) * {row_weight}"
    squares, exposures = summarize_terms(table, [f"pow({score}, 2)", exposure], "")
    std = math.sqrt(squares.total / table.size)
    # The rare successes of a count lie many standard deviations away, and are no outliers.
    limit = min(
        _MAX_SCORE * std * max(1, std / (residual.abs_total / table.size)) ** (power == 1),
        math.sqrt(squares.max_abs_value),
    )
    clipped = f"least(greatest({score}, {render_double_literal(-limit)}), {render_double_literal(limit)})"
    response = Response.from_values([clipped], limit, table.size)
    return response if is_constant else response.with_exposure(exposure, exposures.max_abs_value)
