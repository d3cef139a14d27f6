"""The Numeric target: the mean of a number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.language.types import FLOATS
from sqlsd.settings import Measure, Settings
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, build_row_score_sums, render_scaled_difference
from sqlsd.targets.presentation import (
    MEAN_COLUMNS,
    NUMBER_FORMAT,
    ColumnFormat,
    CommandLineForm,
    HeadlineStatistic,
    Presentation,
    ResultColumn,
)
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import build_histogram
from sqlsd.targets.statistics.numeric_summary import summarize_input
from sqlsd.targets.statistics.ratios import build_ratio_moments, summarize_terms
from sqlsd.targets.statistics.winsorization import winsorize_input

_MAX_MEAN_COPY_COUNT = 5
_PERCENTILE_HELP = "Where its values stand among the table's on average, from 0 (lowest) to 100 (highest)."
_CAPPED_MEAN_HELP = "The mean once the most extreme 1% of the values on each side are capped."


def _define_row_score_z(name: str, title: str, format: ColumnFormat, help: str) -> MeasureDefinition:
    """Define a z statistic of the row score. The statistic `name` replaces the mean, which outliers distort."""
    column = ResultColumn(name, "DOUBLE", name.replace("_", " "), format, help, replaces=("mean", "table_mean"))
    return MeasureDefinition(
        "quantize((score - size * table_score / table_size) / sqrt(size)"
        " / sqrt(table_score_squares / table_size - pow(table_score / table_size, 2)))",
        columns=column.pair_with_table(),
        headline=HeadlineStatistic(name, f"{title} of {{target}}"),
        deviation=f"{name} - table_{name}",
    )


def _fetch_max_segment_weight(table: InputTable) -> int:
    """Return the largest weight if no two rows have the same descriptors, since each then holds a segment's mean."""
    has_measurements = any(descriptor.type.this in FLOATS for descriptor in table.descriptors)
    # Rows with measurements are distinct anyway, so there it takes large weights to suggest segments.
    if table.size <= table.row_count * (_MAX_MEAN_COPY_COUNT if has_measurements else 1):
        return 1
    cell = ", ".join(f"x{index}" for index in range(len(table.descriptors)))
    ((cell_count, max_weight),) = table.backend.fetch(
        f"SELECT count(DISTINCT hash({cell})), max(weight) FROM {table.relation}"
    )
    return max_weight if cell_count == table.row_count else 1


@dataclass(frozen=True)
class Numeric(Target):
    """Find subgroups in which the mean of a number is higher or lower than in the table.

    The measures are `z` (the default), `t`, `deviation`, `impact`, `rank_z` and `capped_z`. If 1% of the rows
    hold half the variance, `rank_z` or `capped_z` is the default, unless `prune` is False.

    Parameters
    ----------
    expression : str
        A numeric column or SQL expression. Rows in which it is NULL or NaN are dropped.

    Raises
    ------
    TargetError
        During a run, if `expression` is not numeric, is constant, or has an infinite value.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "spend": [10, 20, 60, 70]})
    >>> sqlsd.evaluate(table, sqlsd.Numeric("spend"), "age < 30")["mean"].tolist()
    [15.0]
    """

    expression: str

    default_strategy = "lbfb"
    allows_all_intervals = True
    statistics = ("mean", "std", "total", "percentile")
    measures = {
        "z": MeasureDefinition(
            "quantize(observed_minus_expected / sqrt(size) / sqrt(table_sum_squared_deviations / table_size))"
        ),
        "t": MeasureDefinition(
            "quantize(CASE WHEN sum_squared_deviations > roundoff_limit"
            " THEN observed_minus_expected * sqrt((1 - 1 / size) / sum_squared_deviations) END)"
        ),
        "deviation": MeasureDefinition("observed_minus_expected / size"),
        "impact": MeasureDefinition("observed_minus_expected"),
        "rank_z": _define_row_score_z("percentile", "mean percentile", ColumnFormat(".1f"), _PERCENTILE_HELP),
        "capped_z": _define_row_score_z("capped_mean", "capped mean", NUMBER_FORMAT, _CAPPED_MEAN_HELP),
    }
    presentation = Presentation(MEAN_COLUMNS, HeadlineStatistic("mean", "mean of {target}"))
    command_line = CommandLineForm(is_kind=True)

    def get_expressions(self) -> Sequence[str]:
        return [self.expression]

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        summary = summarize_input(table, 0, self.expression)
        notes = []
        if settings.prune and settings.measure is None and summary.has_extreme_tail(table.backend):
            # If one value, such as zero revenue, is the majority, ranks measure little but that value's share.
            has_majority = 2 * summary.median_weight > summary.size
            measure, method = ("capped_z", "with those values capped") if has_majority else ("rank_z", "by ranks")
            notes.append(
                f"A few extreme values hold most of the variance of {self.expression}, "
                f"so subgroups are compared {method} ({measure})."
            )
        definition = self.measures[measure]
        sums = summary.build_moment_sums() | {"abs_deviations": summary.build_abs_deviations(summary.mean_offset)}
        statistics = {
            **summary.build_moment_statistics(),
            "total": Statistic("size * mean"),
            "std": Statistic("sqrt(greatest(sum_squared_deviations, 0) / nullif(size - 1, 0))"),
            "observed_minus_expected": Statistic(
                f"{render_scaled_difference('centered_sum')} / table_size", variation_limit="abs_deviations"
            ),
        }
        # A custom measure may read the percentile.
        if uses_ranks := "percentile" in definition.list_reported() or isinstance(settings.measure, Measure):
            sums |= build_row_score_sums(f"CAST({summary.centered_rank} AS DOUBLE)", table.size, table.size, 1)
            statistics["percentile"] = Statistic("50 + 50 * score / (size * table_size)")
            scale = "(50 / table_size)"
        else:
            winsorized = winsorize_input(table.backend, summary)
            sums |= build_row_score_sums(winsorized.value, winsorized.max_abs_value, table.size)
            center, scale = map(render_double_literal, (winsorized.center, winsorized.scale))
            statistics["capped_mean"] = Statistic(f"{center} + {scale} * score / size")

        def build_row_response() -> Response:
            if definition.headline:
                return Response.from_fixed_point_sums([sums["score"]], table.size)
            values = winsorize_input(table.backend, summary, keeps_small_subgroups=True)
            return Response.from_values([values.value], values.max_abs_value, table.size)

        squares = (
            f"pow({scale}, 2) * (score_squares - score * score / size)"
            if definition.headline
            else "sum_squared_deviations"
        )
        variance, sample_size, build_response = f"{squares} / nullif(size * (size - 1), 0)", "size", build_row_response
        if settings.prune and (max_weight := _fetch_max_segment_weight(table)) > 1:
            value, one = summarize_terms(table, [summary.value, "1e0"], self.expression)
            segment_sums, segment_statistics, _ = build_ratio_moments(
                table, value, one, self.expression, "segment_", max_weight
            )
            sums, statistics, sample_size = (
                sums | segment_sums,
                statistics | segment_statistics,
                "segment_effective_size",
            )
            variance = f"{variance} * size / {sample_size}" if definition.headline else "segment_variance"

            def build_response() -> Response:
                return replace(build_row_response().with_exposure("1", 1), max_weight=max_weight)

            notes.append("Each row is a distinct segment, so the tests count it once, whatever its weight.")
        return FittedTarget(
            target=self,
            label=self.expression,
            measure=measure,
            direction=direction,
            definition=definition,
            directed_measures=apply_direction(definition.formula, direction),
            rows=render_with_lookups(table.relation, summary.rank_lookup if uses_ranks else None),
            sums=sums,
            statistics=statistics,
            common_reported=["mean", "table_mean"],
            default_deviation="observed_minus_expected / size",
            row_scores=[STORED_ROW_SCORE],
            build_response=build_response,
            sampling_variance=variance,
            sample_size=sample_size,
            histograms=[build_histogram(summary, self.expression)],
            notes=notes,
        )
