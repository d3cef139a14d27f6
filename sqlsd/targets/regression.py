"""The Regression target: the slope of a least-squares line."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, Sum, build_row_score_sums
from sqlsd.targets.presentation import NUMBER_FORMAT, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import build_2d_histogram
from sqlsd.targets.statistics.moments import build_bivariate_statistics, build_bivariate_sums
from sqlsd.targets.statistics.numeric_summary import NumericSummary, summarize_input
from sqlsd.targets.statistics.winsorization import winsorize_input

_STATISTICS = {
    "slope": Statistic(
        "CASE WHEN x_sum_squared_deviations > x_roundoff_limit THEN sum_cross_deviations / x_sum_squared_deviations END"
    ),
    "intercept": Statistic("y_mean - slope * x_mean"),
    # The lower limit keeps roundoff from deciding between lines that both fit exactly.
    "residual": Statistic(
        "greatest(y_sum_squared_deviations - coalesce(slope * sum_cross_deviations, 0), y_roundoff_limit)",
        is_nondecreasing=True,
    ),
    "slope_variance": Statistic(
        "CASE WHEN size > 2 THEN residual / (greatest(size - 2, 1) * x_sum_squared_deviations) END"
    ),
}


def _compute_influence_sums(
    table: InputTable, rows: RelationSql, x_summary: NumericSummary, y_summary: NumericSummary
) -> dict[str, Sum]:
    """Define the row score as a row's influence on the slope. The leverage is the rank of x, which is bounded."""
    leverage = x_summary.standardized_rank
    x, y = winsorize_input(table.backend, x_summary), winsorize_input(table.backend, y_summary)
    ((slope,),) = table.backend.fetch(
        f"SELECT sum(weight * {leverage} * {y.value}) / sum(weight * {leverage} * {x.value}) FROM {rows} AS ranked"
    )
    slope = round(slope, 4)
    influence = f"({leverage} * ({y.value} - {render_double_literal(slope)} * {x.value}))"
    max_abs_value = x_summary.max_standardized_rank * (y.max_abs_value + abs(slope) * x.max_abs_value)
    return build_row_score_sums(influence, max_abs_value, table.size)


@dataclass(frozen=True)
class Regression(Target):
    """Find subgroups in which the least-squares line of `y` on `x` has another slope than in the other rows.

    The measure is `slope_t`. Rows in which `x` or `y` is NULL or NaN are dropped.

    Parameters
    ----------
    y : str
        The response: a numeric column or SQL expression.
    x : str
        The predictor: a numeric column or SQL expression.

    Raises
    ------
    TargetError
        During a run, if `x` or `y` is not numeric, is constant, or has an infinite value.

    Examples
    --------
    >>> table = pd.DataFrame({"shop": list("aaabbb"), "price": [1, 2, 3] * 2, "sales": [9, 6, 5, 4, 5, 4]})
    >>> sqlsd.evaluate(table, sqlsd.Regression("sales", "price"), "shop = 'a'")["slope"].tolist()
    [-2.0]
    """

    y: str
    x: str

    measures = {"slope_t": MeasureDefinition("(slope - rest_slope) / sqrt(slope_variance + rest_slope_variance)")}
    statistics = ("slope", "intercept", "slope_variance", "x_mean", "y_mean")
    presentation = Presentation(
        ResultColumn("slope", "DOUBLE", "slope", NUMBER_FORMAT).pair_with_rest(),
        HeadlineStatistic("slope", "slope of {y} on {x}"),
        chart="regression_heatmap",
    )
    command_line = CommandLineForm(
        main_option="regression",
        takes_pair=True,
        options={"regression": ("Y,X", "Ask where the slope of Y on X differs.")},
    )

    def get_expressions(self) -> Sequence[str]:
        return [self.x, self.y]

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        x, y = summarize_input(table, 0, self.x), summarize_input(table, 1, self.y)
        rows = render_with_lookups(table.relation, x.rank_lookup)
        score_sums = _compute_influence_sums(table, rows, x, y)
        return FittedTarget(
            target=self,
            label=f"the slope of {self.y} on {self.x}",
            measure=measure,
            direction=direction,
            definition=self.measures[measure],
            directed_measures=apply_direction(self.measures[measure].formula, direction),
            rows=rows,
            sums=build_bivariate_sums(x, y) | score_sums,
            statistics=build_bivariate_statistics(x, y) | _STATISTICS,
            common_reported=["slope", "intercept", "rest_slope", "table_slope", "table_intercept"],
            default_deviation="slope - table_slope",
            row_scores=[STORED_ROW_SCORE],
            build_response=lambda: Response.from_fixed_point_sums([score_sums["score"]], table.size),
            sampling_variance="slope_variance",
            contrast_z=self.measures["slope_t"].formula,
            histograms=[build_2d_histogram(x, y, "rows")],
        )
