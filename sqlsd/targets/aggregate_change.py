"""Fits a Change whose metric is a total or a ratio of totals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.types import get_type_kind
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.templates import render_template
from sqlsd.targets.aggregates import Aggregate
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, Restatement, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, Sum, build_count, build_row_score_sums
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.arms import ARM_COLUMNS
from sqlsd.targets.statistics.ratios import build_ratio_moments, render_number, summarize_terms

ARM_RESTATEMENT = Restatement("test_size", "test_size", 0.75, "separates test from control")
# Rows with the same descriptors are merged if a cell has this many of them on average.
_CELL_SIZE_LIMITS = (1.3, 10)
_MAX_LEVEL_COUNT = 30
# Beyond this multiple of the mean magnitude, a row counts logarithmically in the search, which no one row decides.
_OUTLIER_RATIO = 4
# Rows that all appeared or vanished are evidence by their number, however much their values vary.
_ONE_ARM_LOG_P = (
    "CASE WHEN size < 30 THEN 0 WHEN test_size = 0 THEN size * ln(table_control_size / table_size)"
    " WHEN control_size = 0 THEN size * ln(table_test_size / table_size) ELSE 0 END"
)


class _Model(NamedTuple):
    sums: dict[str, Sum]
    statistics: dict[str, str]
    reported: Sequence[str]
    # A row's contribution to the change, less what it would be if the row had changed like the table.
    score: str
    exposure: str
    change: float


def _render_in_arms(value: str) -> list[str]:
    return [f"CASE WHEN {column} THEN {value} ELSE 0e0 END" for column in ARM_COLUMNS.values()]


def _build_total_model(table: InputTable, value: str, label: str, dampens_outliers: bool) -> _Model:
    test, control = terms = summarize_terms(table, _render_in_arms(value), label)
    if not control.abs_total or not test.abs_total:
        raise TargetError(f"{label} is zero in every row of {'test' if control.abs_total else 'control'}.")
    sums: dict[str, Sum] = {}
    for arm, term in zip(ARM_COLUMNS, terms, strict=True):
        sums |= {f"{arm}_sum": term.build_sum(table.size), f"{arm}_squares": term.build_product_sum(term, table.size)}
    statistics = {
        "change": "test_sum - control_sum",
        # The numbers of rows are random too, so the squares are not centered.
        "change_variance": "test_squares + control_squares",
        "growth": "change / nullif(abs(control_sum), 0)",
    }
    reported = ["test_sum", "control_sum", "growth", "table_growth", "table_test_sum", "table_control_sum"]
    scored = terms
    if dampens_outliers:
        limit = render_double_literal(_OUTLIER_RATIO * (test.abs_total + control.abs_total) / table.size)
        logarithmic = f"sign({value}) * {limit} * (1 + ln(greatest(abs({value}) / {limit}, 1)))"
        dampened = f"CASE WHEN abs({value}) > {limit} THEN {logarithmic} ELSE {value} END"
        scored = summarize_terms(table, _render_in_arms(dampened), label)
    growth = render_double_literal(scored[0].abs_total / scored[1].abs_total)
    score, exposure = (
        f"({scored[0].sql} - {growth} * {scored[1].sql})",
        f"(abs({scored[0].sql}) + {growth} * abs({scored[1].sql}))",
    )
    return _Model(sums, statistics, reported, score, exposure, test.total - control.total)


def _build_ratio_model(table: InputTable, numerator: str, denominator: str, label: str) -> _Model:
    terms = summarize_terms(table, [*_render_in_arms(numerator), *_render_in_arms(denominator)], label)
    sums, statistics, scores, exposures, ratios = dict[str, Sum](), dict[str, str](), [], [], []
    for arm, top, bottom in zip(ARM_COLUMNS, terms[:2], terms[2:], strict=True):
        arm_sums, arm_statistics, residual = build_ratio_moments(table, top, bottom, f"{label} in {arm}", f"{arm}_")
        sums |= arm_sums
        statistics |= {name: statistic.formula for name, statistic in arm_statistics.items()}
        statistics |= {f"{arm}_mean": f"{arm}_ratio", f"{arm}_share": f"{arm}_denominator / table_{arm}_denominator"}
        scores.append(f"{residual.sql} / {render_double_literal(bottom.total)}")
        exposures.append(f"abs({bottom.sql}) / {render_double_literal(bottom.abs_total)}")
        ratios.append(top.total / bottom.total)
    statistics |= {"change": "test_mean - control_mean", "change_variance": "test_variance + control_variance"}
    reported = [
        "test_mean",
        "control_mean",
        "rest_change",
        "test_share",
        "control_share",
        "table_test_mean",
        "table_control_mean",
    ]
    score, exposure = f"({' - '.join(scores)})", f"({' + '.join(exposures)})"
    return _Model(sums, statistics, reported, score, exposure, ratios[0] - ratios[1])


def _fetch_cell_sizes(table: InputTable, indexes: Sequence[int]) -> tuple[float, int]:
    """Return the mean and the largest number of rows that have the same values in these descriptors."""
    cell = f"hash({', '.join(f'x{index}' for index in indexes)})"
    counts = f"SELECT count(*) AS row_count FROM {table.relation} GROUP BY {cell}"
    return table.backend.fetch(f"SELECT avg(row_count), max(row_count) FROM ({counts}) AS cells")[0]


def _list_dimensions(table: InputTable) -> list[int]:
    """Return the descriptors that identify a cell, if the table is a cube with a row per cell and period.

    Those rows largely cancel, so as separate observations they would overstate the noise.
    """
    (low, high), indexes = _CELL_SIZE_LIMITS, list(range(len(table.descriptors)))
    if table.size != table.row_count:
        return []
    if low <= (mean_size := _fetch_cell_sizes(table, indexes)[0]):
        return indexes if mean_size <= high else []
    # The cube may hold other measures, which are numbers with many values.
    numbers = [i for i, d in enumerate(table.descriptors) if d.is_ordered and get_type_kind(d.type) == "number"]
    aggregates = ", ".join(["count(*)", *(f"approx_count_distinct(x{index})" for index in numbers)])
    _, *counts = table.backend.fetch(f"SELECT {aggregates} FROM {table.relation}")[0]
    measures = {index for index, count in zip(numbers, counts, strict=True) if count > _MAX_LEVEL_COUNT}
    if measures and (dimensions := [index for index in indexes if index not in measures]):
        mean_size, max_size = _fetch_cell_sizes(table, dimensions)
        # Unlike a list of transactions, a cube has the same number of rows in most cells.
        return dimensions if low <= mean_size and max_size <= 1.5 * mean_size else []
    return []


def fit_aggregate_change(
    target: Target, table: InputTable, aggregate: Aggregate, metric: str, label: str, settings: Settings
) -> FittedTarget:
    """The inputs are the numerator, the two arms, and any denominator."""
    numerator, direction = render_number(table, 0, aggregate.numerator), settings.direction or "both"
    dimensions = _list_dimensions(table) if settings.prune else []
    other_measures = [d.name for index, d in enumerate(table.descriptors) if dimensions and index not in dimensions]
    cell = [f"x{index}" for index in dimensions]
    if aggregate.denominator:
        model = _build_ratio_model(table, numerator, render_number(table, 3, aggregate.denominator), metric)
    else:
        model = _build_total_model(table, numerator, metric, dampens_outliers=settings.prune and not cell)
    columns, definition = {"change_score": model.score, "change_exposure": model.exposure}, target.measures["impact"]
    query = render_template("targets/cell_totals", rows=table.relation, columns=columns, cell=cell)
    rows = table.backend.materialize("cell_totals", query) if cell else f"({query})"
    score, exposure = summarize_terms(table, ["change_score", "change_exposure"], metric, rows)
    # Scaled, since the range of a fixed-point sum is limited.
    unit = score.max_abs_value or 1
    score_sums = build_row_score_sums(f"(change_score / {render_double_literal(unit)})", 1, table.size)

    def build_response() -> Response:
        response = Response.from_fixed_point_sums(
            [score_sums["score"]], table.size, trend=model.change / table.size / unit
        )
        return replace(response.with_exposure(exposure.sql, exposure.max_abs_value), is_accounting=True)

    statistics = {
        "control_size": "size - test_size",
        "excess": f"score * {render_double_literal(unit)}",
        **model.statistics,
    }
    return FittedTarget(
        target=target,
        label=label,
        measure="impact",
        direction=direction,
        definition=definition,
        directed_measures=apply_direction(definition.formula, direction),
        rows=rows,
        sums={"test_size": build_count("t1"), **model.sums, **score_sums},
        statistics={name: Statistic(formula) for name, formula in statistics.items()},
        common_reported=["test_size", "control_size", "change", "table_change", *model.reported],
        default_deviation="excess / size",
        row_scores=[STORED_ROW_SCORE],
        contrast_z="score * table_size"
        " / sqrt(score_squares * pow(rest_size, 2) + rest_score_squares * pow(size, 2) + 1e-200)",
        is_response_exact=True,
        sufficient_log_p="0 * size" if aggregate.denominator else _ONE_ARM_LOG_P,
        build_response=build_response,
        sampling_variance="change_variance",
        sample_size="least(test_effective_size, control_effective_size) * 2" if aggregate.denominator else "size",
        comparison="ratio" if aggregate.denominator else "total",
        restatements=[ARM_RESTATEMENT],
        skip_reasons=dict.fromkeys(other_measures, "another measure of the cube"),
    )
