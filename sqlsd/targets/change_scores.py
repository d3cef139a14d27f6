"""The row scores of a Change whose metric is a row expression."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.errors import TargetError
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.formulas.sums import Statistic, Sum, build_fixed_point_sum, build_row_score_sums
from sqlsd.targets.statistics.arms import ARM_COLUMNS
from sqlsd.targets.statistics.covariates import MAX_FITTED_VALUE, fit_covariates
from sqlsd.targets.statistics.numeric_summary import NumericSummary
from sqlsd.targets.statistics.strata import compute_strata
from sqlsd.targets.statistics.winsorization import winsorize_input
from sqlsd.utils.numbers import round_significant

# The overall change has a direction if it is this many standard errors.
_MIN_DIRECTION_Z = 2


class ChangeScore(NamedTuple):
    sums: dict[str, Sum]
    rows: RelationSql
    # Those of the contrast that is adjusted for covariates, if there is one.
    statistics: Mapping[str, Statistic] = {}
    trend: float = 0.0


def _fetch_arm_totals(table: InputTable, rows: RelationSql, *values: str) -> list[float]:
    """Return each value's total in test and in control, rounded so that the order of the additions is irrelevant."""
    sums = (f"sum(CASE WHEN {arm} THEN weight * {sql} ELSE 0 END)" for sql in values for arm in ARM_COLUMNS.values())
    return list(map(round_significant, table.backend.fetch(f"SELECT {', '.join(sums)} FROM {rows} AS input_rows")[0]))


def _build_adjusted_contrast(
    residual: str, max_abs_value: float, size: int
) -> tuple[dict[str, Sum], dict[str, Statistic]]:
    """Define `adjusted_z`, which is the measure z on the residuals of the covariates' fit."""
    sums, statistics = {}, {}
    for arm, column in ARM_COLUMNS.items():
        value = f"CASE WHEN {column} THEN {residual} ELSE 0e0 END"
        sums[f"{arm}_adjusted"] = build_fixed_point_sum(value, max_abs_value, max_abs_value, size)
        sums[f"{arm}_adjusted_squares"] = build_fixed_point_sum(
            f"pow({value}, 2)", max_abs_value**2, max_abs_value**2, size
        )
        squares = f"greatest({arm}_adjusted_squares - pow({arm}_adjusted, 2) / {arm}_size, 1e-9)"
        statistics[f"{arm}_adjusted_variance"] = (
            f"CASE WHEN {arm}_size > 1 THEN {squares} / ({arm}_size * ({arm}_size - 1)) END"
        )
    statistics |= {
        "adjusted_difference": "test_adjusted / nullif(test_size, 0) - control_adjusted / nullif(control_size, 0)",
        "adjusted_variance": "test_adjusted_variance + control_adjusted_variance",
        "adjusted_z": "(adjusted_difference - rest_adjusted_difference)"
        " / sqrt(adjusted_variance + rest_adjusted_variance)",
    }
    return sums, {name: Statistic(formula) for name, formula in statistics.items()}


def compute_difference_score(
    table: InputTable, summary: NumericSummary, sizes: Sequence[int], is_pruned: bool
) -> ChangeScore:
    """Define the row score as a row's influence on the difference between the arms' means."""
    if summary.distinct_count == 1:
        raise TargetError(
            f"The target {summary.label} is {summary.median:g} in every row, so its mean cannot change. "
            'To explain the change in its total, use sum() or count(*), or set measure to "contribution".'
        )
    metric = winsorize_input(table.backend, summary, keeps_small_subgroups=is_pruned)
    strata = compute_strata(table, metric.value)
    rows, residual, max_residual = (
        render_with_lookups(table.relation, strata.lookup),
        f"({metric.value} - {strata.mean})",
        metric.max_abs_value,
    )
    if is_pruned:
        rows = f"(SELECT *, {residual} - {fit_covariates(table, rows, residual)} AS adjusted FROM {rows} AS input_rows)"
        residual, max_residual = "adjusted", max_residual + MAX_FITTED_VALUE
    # Half standardized: a stratum with little variance is detectable, and a larger absolute change still counts more.
    scale = f"pow({strata.std}, -5e-1)"
    *totals, test_squares, control_squares = _fetch_arm_totals(
        table, rows, f"{residual} * {scale}", scale, f"pow({residual}, 2)"
    )
    means = [round(total / scale_total, 5) for total, scale_total in zip(totals[:2], totals[2:], strict=True)]
    test, control = (
        f"({residual} - {render_double_literal(mean)}) * {render_double_literal(1 - size / table.size)}"
        for mean, size in zip(means, sizes, strict=True)
    )
    score = f"({scale} * CASE WHEN t1 THEN {test} ELSE -({control}) END)"
    sums = build_row_score_sums(score, 2 * max_residual * strata.min_std**-0.5, table.size)
    if not is_pruned:
        return ChangeScore(sums, rows)
    contrast_sums, statistics = _build_adjusted_contrast(residual, max_residual, table.size)
    statistics["adjusted_change"] = Statistic(f"adjusted_difference * {render_double_literal(metric.scale)}")
    difference, variance = means[0] - means[1], test_squares / sizes[0] ** 2 + control_squares / sizes[1] ** 2
    has_direction = difference**2 > _MIN_DIRECTION_Z**2 * variance
    return ChangeScore(
        sums | contrast_sums, rows, statistics, has_direction * difference * 2 * math.prod(sizes) / table.size**2
    )


def compute_contribution_score(table: InputTable, summary: NumericSummary, *_: object) -> ChangeScore:
    """Define the row score as a row's contribution, clipped around zero: a ratio of totals rules out centering."""
    if not _fetch_arm_totals(table, table.relation, summary.value)[1]:
        raise TargetError(f"{summary.label} adds up to zero in control, so its contributions are undefined.")
    quantiles = summary.quantiles
    limit = max(-quantiles[1], quantiles[-2]) or max(-quantiles[0], quantiles[-1])
    clipped = f"greatest(least({summary.value} / {render_double_literal(limit)}, 1), -1)"
    test, control = _fetch_arm_totals(table, table.relation, clipped)
    ratio = test / control if control else 1
    score = f"({clipped} * CASE WHEN t1 THEN 1 ELSE {render_double_literal(-ratio)} END)"
    return ChangeScore(build_row_score_sums(score, max(1, abs(ratio)), table.size), table.relation)
