"""The sums of a ranking, which are per pair of labels, and the measures over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.sqlgen.expressions import render_balanced_sum, render_double_literal
from sqlsd.targets.base import DirectedMeasure, MeasureDefinition, RowScore
from sqlsd.targets.formulas.sums import Statistic, Sum, build_count, render_scaled_difference
from sqlsd.targets.ranking.ranks import Pair, Ranks, render_preference
from sqlsd.targets.response import Response

# Beyond this many pairs, bounding every entry separately makes queries slower.
_MAX_BOUNDED_PAIRS = 21
# The formulas above the diagonal of a matrix of differences. The paper's matrix L is half of it.
type Entries = Mapping[Pair, str]


class DistanceFormulas(NamedTuple):
    # The distance between the subgroup's preference matrix and the table's.
    distance: str
    # For a matrix of means over all rows: the size times the distance, and the limit on its change per row.
    weighted_distance: str
    max_row_change: str


def _render_frobenius_norm(entries: Entries) -> str:
    return f"sqrt({render_balanced_sum([f'pow({entry}, 2)' for entry in entries.values()])} / 2)"


def _render_max_row_norm(entries: Entries) -> str:
    labels = sorted({label for pair in entries for label in pair})
    rows = [[f"pow({entry}, 2)" for pair, entry in entries.items() if label in pair] for label in labels]
    return f"sqrt(greatest({', '.join(map(render_balanced_sum, rows))})) / 2"


def _render_max_norm(entries: Entries) -> str:
    return f"greatest({', '.join(f'abs({entry})' for entry in entries.values())}) / 2"


def _render_norm_distance(render_norm: Callable[[Entries], str], ranks: Ranks) -> DistanceFormulas:
    pairs = ranks.pairs.items()
    # The weighted form has no division per pair, which makes a query on many labels much faster to plan.
    scaled_differences = {pair: render_scaled_difference(f"net_wins_{name}") for pair, name in pairs}
    return DistanceFormulas(
        render_norm({pair: f"coalesce(entry_{name} - table_entry_{name}, 0)" for pair, name in pairs}),
        f"{render_norm(scaled_differences)} / table_size",
        render_norm({pair: f"1 + abs(entry_{name})" for pair, name in pairs}),
    )


def _render_covariance_distance(ranks: Ranks) -> DistanceFormulas:
    # Both matrices are antisymmetric, so their entries have a mean of zero.
    scale, names = f"2 / {len(ranks.labels) ** 2 - 1}", ranks.pairs.values()
    products = render_balanced_sum([f"coalesce(entry_{name} * table_entry_{name}, 0)" for name in names])
    magnitudes = render_balanced_sum([f"abs(entry_{name})" for name in names])
    return DistanceFormulas(f"-{scale} * {products}", f"size * -{scale} * {products}", f"{scale} * {magnitudes}")


@dataclass(frozen=True)
class RankingMeasure(MeasureDefinition[Callable[[Ranks], DistanceFormulas]]):
    """The square root of the subgroup's share of the table, times a distance between preference matrices."""

    # Whether an entry of a matrix is the mode of the rows' preferences, and not their mean.
    uses_mode: bool = False
    # Whether the finding names a pair of labels, and not one label.
    reports_pair: bool = False

    def build_quality(self, ranks: Ranks, is_complete: bool) -> tuple[DirectedMeasure, dict[str, Statistic]]:
        """Return the quality and the statistics that it reads. `is_complete` says that no label is ever unranked."""
        formulas = self.formula(ranks)
        if is_complete and not self.uses_mode:
            quality, is_bounded = "distance / sqrt(size * table_size)", True
            statistics = {
                "distance": Statistic(formulas.weighted_distance, variation_limit="size * table_max_row_change"),
                "max_row_change": Statistic(formulas.max_row_change),
            }
        else:
            quality = f"sqrt(size / table_size) * {formulas.distance}"
            is_bounded = not self.uses_mode and len(ranks.pairs) <= _MAX_BOUNDED_PAIRS
            statistics = {"distance": Statistic(f"size * {formulas.distance}")}
        # A subgroup with no preference at all has no quality.
        magnitudes = (f"abs({'entry' if self.uses_mode else 'net_wins'}_{name})" for name in ranks.pairs.values())
        formula = f"CASE WHEN greatest({', '.join(magnitudes)}) > 0 THEN quantize({quality}) END"
        return DirectedMeasure(formula, is_bounded=is_bounded), statistics


RANKING_MEASURES = {
    "rwnorm": RankingMeasure(partial(_render_norm_distance, _render_frobenius_norm)),
    "rwnorm_mode": RankingMeasure(partial(_render_norm_distance, _render_frobenius_norm), uses_mode=True),
    "rwcov": RankingMeasure(_render_covariance_distance),
    "lwnorm": RankingMeasure(partial(_render_norm_distance, _render_max_row_norm)),
    "pwmax": RankingMeasure(partial(_render_norm_distance, _render_max_norm), reports_pair=True),
}


def _get_count_names(pair_name: str) -> tuple[str, str, str]:
    """Return the names of wins minus losses, of wins plus losses, and of wins, losses and ties together."""
    return f"net_wins_{pair_name}", f"untied_count_{pair_name}", f"compared_count_{pair_name}"


def build_pair_sums(
    ranks: Ranks, is_ever_unranked: Sequence[bool], has_ties: bool, uses_mode: bool
) -> tuple[dict[str, Sum], dict[str, Statistic]]:
    """Return the sums and statistics of all pairs. A count that always equals another is a statistic."""
    sums, statistics = {}, {}
    for (i, j), name in ranks.pairs.items():
        net_wins, untied, compared = _get_count_names(name)
        preference = f"coalesce({render_preference(i, j)}, 0)"
        sums[net_wins] = Sum((preference,), is_nondecreasing=False, variation_limit=compared, max_abs_term=1)
        if is_ever_unranked[i] or is_ever_unranked[j]:
            sums[compared] = build_count(f"r{i} IS NOT NULL AND r{j} IS NOT NULL")
        else:
            statistics[compared] = Statistic("size")
        if has_ties:
            sums[untied] = build_count(f"r{i} <> r{j}")
        else:
            statistics[untied] = Statistic(compared)
        statistics[f"mean_{name}"] = Statistic(f"{net_wins} / nullif({compared}, 0)")
        # The median of the modes: the more frequent of win and loss if it outnumbers the ties, and half if equal.
        mode = f"sign(mean_{name}) * (1 + sign(({untied} + abs({net_wins})) / 2 - ({compared} - {untied}))) / 2"
        statistics[f"entry_{name}"] = Statistic(mode if uses_mode else f"mean_{name}")
    return sums, statistics


def build_pair_score(pair_name: str) -> RowScore:
    """The row score is a row's preference minus the table's mean, or zero if the pair is not ranked."""
    (net_wins, untied, compared), mean = _get_count_names(pair_name), f"coalesce(table_mean_{pair_name}, 0)"
    return RowScore(
        f"{net_wins} - {mean} * {compared}",
        f"{untied} - 2 * {mean} * {net_wins} + pow({mean}, 2) * {compared}",
        f"(1 + 3 * pow({mean}, 2)) * {net_wins} - 3 * {mean} * {untied} - pow({mean}, 3) * {compared}",
    )


def build_net_wins_response(table: InputTable, ranks: Ranks, is_complete: bool) -> Response:
    """A label's score is its wins minus its losses, less the table's mean for the pairs that the row ranks."""
    means = [0] * len(ranks.pairs) if is_complete else ranks.fetch_mean_preferences(table.backend)
    terms: list[list[str]] = [[] for _ in ranks.labels]
    for (i, j), mean in zip(ranks.pairs, means, strict=True):
        preference = f"coalesce({render_preference(i, j)} - {render_double_literal(mean or 0)}, 0)"
        terms[i].append(preference)
        terms[j].append(f"-{preference}")
    # The scores add up to zero, so of two labels one is enough.
    scores = list(map(render_balanced_sum, terms if terms[2:] else terms[:1]))
    return Response.from_values(scores, 2 * len(terms), table.size, constraint_count=len(scores) > 1)
