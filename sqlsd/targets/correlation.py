"""The Correlation target: Pearson's correlation of two numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, Sum, build_row_score_sums
from sqlsd.targets.presentation import ColumnFormat, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import build_2d_histogram
from sqlsd.targets.statistics.moments import build_bivariate_statistics, build_bivariate_sums
from sqlsd.targets.statistics.numeric_summary import NumericSummary, summarize_input

_HELP = "Pearson's correlation within the subgroup."
_PEARSON = "sum_cross_deviations / (sqrt(x_sum_squared_deviations) * sqrt(y_sum_squared_deviations))"
_BOTH_VARY = "x_sum_squared_deviations > x_roundoff_limit AND y_sum_squared_deviations > y_roundoff_limit"
_STATISTICS = {
    "correlation": Statistic(f"CASE WHEN {_BOTH_VARY} THEN {_PEARSON} END"),
    # Collinear points have an infinite transform, which roundoff would turn into an arbitrary large number.
    "fisher": Statistic(
        f"CASE WHEN size > 3 AND {_BOTH_VARY} AND abs({_PEARSON}) < 1 - 1e-12 THEN atanh({_PEARSON}) END"
    ),
    "degrees_of_freedom": Statistic("greatest(size - 3, 1)"),
}


def _compute_influence_sums(
    table: InputTable, rows: RelationSql, x: NumericSummary, y: NumericSummary
) -> dict[str, Sum]:
    """Define the row score as a row's influence on the rank correlation."""
    u, v = x.standardized_rank, y.standardized_rank
    ((products,),) = table.backend.fetch(f"SELECT sum(weight * {u} * {v}) FROM {rows} AS ranked")
    # Rounded so that the order of the additions cannot change it.
    half_rho = render_double_literal(round(products / table.size, 3) / 2)
    max_abs_value = 2 * max(x.max_standardized_rank, y.max_standardized_rank) ** 2
    return build_row_score_sums(f"({u} * {v} - {half_rho} * ({u} * {u} + {v} * {v}))", max_abs_value, table.size)


@dataclass(frozen=True)
class Correlation(Target):
    """Find subgroups in which Pearson's correlation of two numbers differs from that in the other rows.

    The measures are `fisher_z` (the default) and `difference`.

    Parameters
    ----------
    x, y : str
        Numeric columns or SQL expressions. Rows in which either is NULL or NaN are dropped.

    Raises
    ------
    TargetError
        During a run, if `x` or `y` is not numeric, is constant, or has an infinite value.

    Examples
    --------
    >>> table = pd.DataFrame({"shop": list("aaabbb"), "price": [1, 2, 3] * 2, "sales": [9, 6, 5, 4, 5, 4]})
    >>> sqlsd.evaluate(table, sqlsd.Correlation("price", "sales"), "shop = 'a'")["correlation"].round(2).tolist()
    [-0.96]
    """

    x: str
    y: str

    measures = {
        "fisher_z": MeasureDefinition(
            "(fisher - rest_fisher) / sqrt(1 / degrees_of_freedom + 1 / rest_degrees_of_freedom)"
        ),
        "difference": MeasureDefinition("correlation - rest_correlation"),
    }
    statistics = ("correlation", "x_mean", "y_mean")
    presentation = Presentation(
        ResultColumn("correlation", "DOUBLE", "r", ColumnFormat(".2f"), _HELP).pair_with_rest(),
        HeadlineStatistic("correlation", "correlation of {x} and {y}", is_correlation=True),
        chart="heatmap",
    )
    command_line = CommandLineForm(
        main_option="correlation",
        takes_pair=True,
        options={"correlation": ("X,Y", "Ask where two columns move together.")},
    )

    def get_expressions(self) -> Sequence[str]:
        return [self.x, self.y]

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        x, y = summarize_input(table, 0, self.x), summarize_input(table, 1, self.y)
        rows = render_with_lookups(table.relation, x.rank_lookup, y.rank_lookup)
        score_sums = _compute_influence_sums(table, rows, x, y)
        return FittedTarget(
            target=self,
            label=f"the correlation of {self.x} and {self.y}",
            measure=measure,
            direction=direction,
            definition=self.measures[measure],
            directed_measures=apply_direction(self.measures[measure].formula, direction),
            rows=rows,
            sums=build_bivariate_sums(x, y) | score_sums,
            statistics=build_bivariate_statistics(x, y) | _STATISTICS,
            common_reported=["correlation", "rest_correlation", "table_correlation"],
            default_deviation="correlation - table_correlation",
            row_scores=[STORED_ROW_SCORE],
            build_response=lambda: Response.from_fixed_point_sums([score_sums["score"]], table.size),
            sampling_variance="1 / degrees_of_freedom",
            contrast_z=self.measures["fisher_z"].formula,
            histograms=[build_2d_histogram(x, y, "rows")],
        )
