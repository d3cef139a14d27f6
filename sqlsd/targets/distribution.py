"""The Distribution target (distribution rules): the distribution function of a number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from sqlsd.backends.base import Relation
from sqlsd.engine.aggregation.subgroup_totals import run_per_subgroup_query
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import Candidate
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_balanced_sum, render_values_table
from sqlsd.sqlgen.templates import render_template
from sqlsd.targets.base import Details, DirectedMeasure, FittedTarget, MeasureDefinition, RowScore, Target
from sqlsd.targets.formulas.sums import Statistic, build_count, render_scaled_difference
from sqlsd.targets.presentation import (
    MEAN_COLUMNS,
    ColumnFormat,
    CommandLineForm,
    HeadlineStatistic,
    Presentation,
    ResultColumn,
)
from sqlsd.targets.ranking.consensus import build_preference_matrix, compute_borda_scores
from sqlsd.targets.ranking.ranks import Ranks, render_preference
from sqlsd.targets.ranking.target import Ranking
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import build_histogram
from sqlsd.targets.statistics.numeric_summary import QUANTILE_COUNT, NumericSummary, compute_summary, summarize_input

# A target with more distinct values is searched on its quantiles.
_MAX_EXACT_VALUES = 256
_D_HELP = "The largest gap between the cumulative distributions of the subgroup and the whole table."


def _materialize_consensus_tau(table: InputTable, ranks: Ranks) -> Relation:
    """Add the column `tau`: Kendall's tau-b to the table's consensus, or 0 for a row with no preference."""
    signs = [render_preference(*pair) for pair in ranks.pairs]
    entries = ranks.fetch_mean_preferences(table.backend)
    scores = compute_borda_scores(build_preference_matrix(entries, len(ranks.labels)))
    consensus = {sign: int(np.sign(scores[i] - scores[j])) for sign, (i, j) in zip(signs, ranks.pairs, strict=True)}
    concordance = render_balanced_sum([f"coalesce({sign} * {consensus[sign]}, 0)" for sign in signs])
    row_untied = render_balanced_sum([f"coalesce(abs({sign}), 0)" for sign in signs])
    consensus_untied = render_balanced_sum(
        [f"CASE WHEN {sign} IS NULL THEN 0 ELSE {abs(consensus[sign])} END" for sign in signs]
    )
    tau = f"coalesce(round({concordance} / nullif(sqrt({row_untied} * {consensus_untied}), 0), 12), 0e0)"
    return table.backend.materialize("consensus_tau", f"SELECT *, {tau} AS tau FROM {ranks.rows} AS ranked")


def _fetch_cdf_points(table: InputTable, summary: NumericSummary) -> list[int]:
    """Return the table's cumulative weights at which the distribution functions are compared."""
    query = f"SELECT preceding_weight, value_weight FROM {summary.value_ranks}"
    if summary.distinct_count > _MAX_EXACT_VALUES:
        query += f" JOIN {render_values_table({'value': sorted(set(summary.quantiles))})} AS quantiles USING (value)"
    rows = table.backend.fetch(query)
    # A frequent value has a point on either side.
    points = {preceding for preceding, weight in rows if weight * QUANTILE_COUNT >= table.size}
    return sorted((points | {preceding + weight for preceding, weight in rows}) - {0, table.size})


def _build_response(summary: NumericSummary) -> Response:
    """Use the scores of Neyman's smooth test: Legendre polynomials of the rank, for location, spread and shape."""
    x = f"({summary.centered_rank} / {summary.size})"
    polynomials = [
        x,
        f"1.5 * pow({x}, 2) - 0.5",
        f"{x} * (2.5 * pow({x}, 2) - 1.5)",
        f"(35 * pow({x}, 4) - 30 * pow({x}, 2) + 3) / 8",
    ]
    return Response.from_values(polynomials[: summary.distinct_count - 1], 1, summary.size)


def _compute_exact_distances(table: EncodedTable, candidates: Sequence[Candidate], table_size: int) -> Details:
    from scipy.special import kolmogorov

    select = render_template("targets/kolmogorov_smirnov", table_size=table_size)
    descriptions = [candidate.description for candidate in candidates]
    rows = run_per_subgroup_query(table, descriptions, ["size", "preceding_weight", "value_weight"], select)
    distances = np.array([rows.get(index, (np.nan,))[0] for index in range(len(candidates))])
    sizes = np.array([candidate.size for candidate in candidates], dtype=float)
    # The subgroup is part of the table, which makes the two closer than independent samples would be.
    p_values = kolmogorov(distances * np.sqrt(sizes * table_size / np.maximum(table_size - sizes, 1)))
    return Details({"quality": list(np.sqrt(sizes) * distances), "d": list(distances), "p_ks": list(p_values)})


@dataclass(frozen=True)
class Distribution(Target):
    """Find subgroups in which the distribution of a number differs from that in the table.

    The measure is `ks`, the Kolmogorov-Smirnov distance times the square root of the size.
    `direction` does not apply.

    Parameters
    ----------
    expression : str or Ranking
        A numeric column or SQL expression. For a `Ranking`, the number is Kendall's tau between a row's ranking
        and the table's consensus. Rows without a value are dropped.

    Raises
    ------
    TargetError
        During a run, if `expression` is not numeric, is constant, or has an infinite value.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "spend": [10, 20, 60, 70]})
    >>> sqlsd.evaluate(table, sqlsd.Distribution("spend"), "age < 30")["d"].tolist()
    [0.5]
    """

    expression: str | Ranking

    default_direction = None
    measures = {"ks": MeasureDefinition("quantize(distance / sqrt(size))")}
    statistics = ("mean",)
    compares_histograms = True
    presentation = Presentation(
        [*MEAN_COLUMNS, ResultColumn("d", "DOUBLE", "D", ColumnFormat(".2f"), _D_HELP)],
        HeadlineStatistic(
            "d",
            "largest gap to the table's cumulative distribution (D)",
            "The cumulative distribution is up to {subgroup} away from the whole table's, on a scale from 0 to 1. "
            "The mean is {mean} here, against {table_mean}.",
            starts_at_zero=True,
        ),
    )
    command_line = CommandLineForm(is_kind=True, wraps=["Ranking"])

    def get_expressions(self) -> Sequence[str]:
        return self.expression.get_expressions() if isinstance(self.expression, Ranking) else [self.expression]

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        if isinstance(self.expression, Ranking):
            return self.expression.build_presence_filter(inputs, types)
        return super().build_presence_filter(inputs, types)

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        notes: Sequence[str] = []
        if isinstance(self.expression, Ranking):
            ranks = self.expression.read_ranks(table)
            rows, notes = _materialize_consensus_tau(table, ranks), ranks.notes
            summary = compute_summary(table, rows, "tau", "Kendall's tau to the consensus")
        else:
            rows, summary = table.relation, summarize_input(table, 0, self.expression)
        counts = {
            f"cumulative_{index}": build_count(f"{summary.preceding_weight} < {point}")
            for index, point in enumerate(_fetch_cdf_points(table, summary))
        }
        differences = ", ".join(f"abs({render_scaled_difference(count)})" for count in counts)
        return FittedTarget(
            target=self,
            label=f"the distribution of {summary.label}",
            measure=measure,
            direction=direction,
            definition=self.measures[measure],
            directed_measures=[DirectedMeasure(self.measures[measure].formula)],
            rows=render_with_lookups(rows, summary.rank_lookup),
            sums={**counts, "centered_sum": summary.build_centered_sum()},
            statistics={
                "distance": Statistic(f"greatest({differences}) / table_size", variation_limit="size"),
                "mean": summary.build_moment_statistics()["mean"],
            },
            common_reported=["mean", "table_mean"],
            default_deviation="distance / size",
            row_scores=[RowScore.from_indicator(count) for count in counts],
            build_response=lambda: _build_response(summary),
            # With this, the interval is the band of Dvoretzky, Kiefer and Wolfowitz.
            sampling_variance="0.48 / size",
            histograms=[build_histogram(summary, summary.label)],
            passthrough_columns={"preceding_weight": summary.preceding_weight, "value_weight": summary.value_weight},
            compute_details=lambda encoded, candidates, _: _compute_exact_distances(encoded, candidates, table.size),
            notes=notes,
        )
