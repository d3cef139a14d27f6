"""The Ratio target: one total divided by another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.types import build_not_null
from sqlsd.settings import Settings
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, build_row_score_sums
from sqlsd.targets.presentation import NUMBER_FORMAT, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.statistics.ratios import (
    Term,
    build_ratio_moments,
    build_ratio_response,
    render_number,
    summarize_terms,
)

# The excess of the numerator, in standard errors if its variance were proportional to the denominator.
RATIO_Z = (
    "quantize(excess * table_denominator / sqrt(table_residual_squares)"
    " / sqrt(nullif(abs(denominator * rest_denominator), 0)))"
)


def fit_ratio(
    target: Target, table: InputTable, terms: Sequence[Term], label: str, measure: str, direction: str
) -> FittedTarget:
    """Fit a target whose measure has the ratio of the two `terms` as its headline statistic."""
    (numerator, denominator), definition = terms, target.measures[measure]
    sums, statistics, residual = build_ratio_moments(table, numerator, denominator, label)
    if residual.abs_total <= 1e-8 * numerator.abs_total:
        ratio = numerator.total / denominator.total
        raise TargetError(f"No subgroup can differ: {label} is {ratio:g} in every row.")
    if denominator.total < 0:
        # A larger ratio then has a smaller numerator.
        residual = replace(residual, sql=f"(-{residual.sql})")
    name = target.get_headline(measure).column
    return FittedTarget(
        target=target,
        label=label,
        measure=measure,
        direction=direction,
        definition=definition,
        directed_measures=apply_direction(definition.formula, direction),
        rows=table.relation,
        sums=sums | build_row_score_sums(residual.sql, residual.max_abs_value, table.size),
        statistics={
            name: Statistic("ratio"),
            **statistics,
            "excess": Statistic("numerator - table_ratio * denominator", variation_limit="score_magnitude"),
        },
        common_reported=["numerator", "denominator", *["ratio", "table_ratio"] * (name == "ratio")],
        default_deviation="ratio - table_ratio",
        row_scores=[STORED_ROW_SCORE],
        # Rows with a larger denominator vary more, which the row score alone does not allow for.
        contrast_z="(ratio - rest_ratio) / sqrt(variance + rest_variance + 1e-300)",
        is_response_exact=True,
        build_response=lambda: build_ratio_response(table, residual, denominator),
        sampling_variance="variance",
        sample_size="effective_size",
    )


@dataclass(frozen=True)
class Ratio(Target):
    """Find subgroups in which a ratio of totals, such as a margin or a conversion rate, differs from the table's.

    The target ``"sum(a) / sum(b)"`` is the same as ``Ratio("a", "b")``. The measure is `z`. The variance comes from
    the differences between rows, so a row may be a whole segment.

    Parameters
    ----------
    numerator, denominator : str
        Numeric columns or SQL expressions. A NULL or NaN adds nothing, and a row that has neither is dropped.

    Raises
    ------
    TargetError
        During a run, if an input is not numeric or is infinite, if `denominator` adds up to zero, or if the ratio
        is the same in every row.

    Examples
    --------
    >>> table = pd.DataFrame({"shop": list("aabb"), "profit": [1, 4, 9, 6], "sales": [10, 40, 30, 20]})
    >>> sqlsd.evaluate(table, sqlsd.Ratio("profit", "sales"), "shop = 'b'")["ratio"].tolist()
    [0.3]
    """

    numerator: str
    denominator: str

    measures = {"z": MeasureDefinition(RATIO_Z)}
    statistics = ("ratio", "numerator", "denominator")
    presentation = Presentation(
        ResultColumn("ratio", "DOUBLE", "ratio", NUMBER_FORMAT).pair_with_table(),
        HeadlineStatistic("ratio", "ratio {target}"),
        chart="value_bars",
    )
    command_line = CommandLineForm()

    def get_expressions(self) -> Sequence[str]:
        return [self.numerator, self.denominator]

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        return exp.or_(*map(build_not_null, inputs, types, strict=True))

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        label = f"sum({self.numerator}) / " + ("count(*)" if self.denominator == "1" else f"sum({self.denominator})")
        values = [render_number(table, index, text) for index, text in enumerate(self.get_expressions())]
        return fit_ratio(self, table, summarize_terms(table, values, label), label, *self.resolve_measure(settings))
