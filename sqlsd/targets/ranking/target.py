"""The Ranking target: the order of labels, after de Sá and others (2018)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import ClassVar

from sqlglot import exp

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.types import build_not_null, get_type_kind
from sqlsd.settings import Settings
from sqlsd.targets.base import FittedTarget, Target, normalize_expression
from sqlsd.targets.presentation import ColumnFormat, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.ranking.consensus import build_details, compute_expected_distinct_share
from sqlsd.targets.ranking.measures import (
    RANKING_MEASURES,
    RankingMeasure,
    build_net_wins_response,
    build_pair_score,
    build_pair_sums,
)
from sqlsd.targets.ranking.rank_columns import read_columns
from sqlsd.targets.ranking.rank_lists import BLANK_CHARACTERS, read_list_column
from sqlsd.targets.ranking.ranks import Ranks, check_label_count
from sqlsd.targets.statistics.histograms import Histogram
from sqlsd.utils.names import find_name, format_names

_CONSENSUS_HELP = "The subgroup's order of the labels, from most to least preferred."
_TAU_HELP = "How well that order agrees with the whole table's: 1 is the same, and −1 the reverse."


@dataclass(frozen=True)
class Ranking(Target):
    """Find subgroups that order a set of labels differently than the table does.

    The measures are `rwnorm` (the default), `rwnorm_mode`, `rwcov`, `lwnorm` and `pwmax`.
    `direction` does not apply. Rows that rank no label are dropped.

    Parameters
    ----------
    columns : str or sequence of str
        Column names or SQL expressions, in one of three layouts that the values identify. A column per label
        holds ranks, scores or ordinals such as "1st". A column per position holds labels. A single column holds
        lists of labels, or text such as ``b>a=c`` or ``b;a;c``.
    best : {"low", "high"}, default "low"
        With a column per label, whether a low number (a rank) or a high one (a score) is preferred.
    unranked : float, optional
        With a column per label, a value that marks a label as unranked. NULL always does, as does the label's
        absence from a text or list.

    Raises
    ------
    TargetError
        If a column is repeated, or `best` or `unranked` is invalid or does not apply to the layout. During a run,
        if a ranking is malformed, the number of labels is not from 2 to 100, or all rows have the same order.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "drinks": ["tea>coffee"] * 2 + ["coffee>tea"] * 2})
    >>> sqlsd.evaluate(table, sqlsd.Ranking("drinks"), "age < 30")["consensus"].tolist()
    ['tea > coffee']
    """

    columns: str | Sequence[str]
    best: str = "low"
    unranked: float | None = None

    default_direction = None
    measures: ClassVar[Mapping[str, RankingMeasure]] = RANKING_MEASURES
    presentation = Presentation(
        [
            *(ResultColumn(name, "VARCHAR") for name in ("label", "other_label", "table_consensus")),
            ResultColumn("finding", "VARCHAR", "what moved"),
            ResultColumn("consensus", "VARCHAR", "consensus", help=_CONSENSUS_HELP, is_order=True),
            ResultColumn("tau", "DOUBLE", "tau", ColumnFormat(".2f"), _TAU_HELP),
        ],
        HeadlineStatistic(
            "label",
            "mean place of the label that moved (1 is first)",
            "What moved: {finding}. The order here is {consensus}.",
            subject_column="finding",
            is_series_mean=True,
            axis_min=0.5,
        ),
        chart="position_histogram",
        extra_charts=["matrices"],
        short_label="the ranking of {count} labels",
        overall=("table_consensus", "The overall order is {}."),
    )
    command_line = CommandLineForm(
        main_option="ranking",
        options={
            "ranking": ("A,B", "A column per label or position, or one such as b;a;c."),
            "best": ("low|high", "Whether a ranking's best number is low or high."),
            "unranked": ("NUMBER", "The number that marks an unranked label."),
        },
    )

    def __post_init__(self) -> None:
        is_collection = isinstance(self.columns, Iterable) and not isinstance(self.columns, str)
        columns: Iterable[object] = self.columns if is_collection else [self.columns]
        names = [normalize_expression(column) for column in columns]
        object.__setattr__(self, "columns", names)
        object.__setattr__(self, "best", find_name(self.best, ("low", "high"), "choice for best", TargetError))
        if len(set(names)) < len(names):
            raise TargetError(f"A ranking names each column once, unlike {', '.join(names)}.")
        if len(names) != 1:
            check_label_count(names)
        elif self.best == "high" or self.unranked is not None:
            raise TargetError("`best` and `unranked` are for one column per label. A text or list has the best first.")
        object.__setattr__(self, "unranked", _normalize_unranked(self.unranked))

    @property
    def name(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else f"the ranking of {', '.join(self.columns)}"

    def get_expressions(self) -> Sequence[str]:
        return self.columns

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        """A row needs at least one ranked label."""
        ranked = []
        for value, data_type in zip(inputs, types, strict=True):
            test = build_not_null(value, data_type)
            if get_type_kind(data_type) == "text":
                test = exp.Trim(
                    this=exp.Trim(this=exp.cast(value, "TEXT")), expression=exp.convert(BLANK_CHARACTERS)
                ).neq("")
            elif data_type.this in exp.DataType.ARRAY_TYPES:
                test = exp.ArraySize(this=value.copy()) > 0
            elif self.unranked is not None:
                test = exp.and_(test, exp.paren(value).neq(self.unranked))
            ranked.append(test)
        return exp.or_(*ranked)

    def read_ranks(self, table: InputTable) -> Ranks:
        if len(self.columns) == 1:
            return read_list_column(table, self.columns[0])
        return read_columns(table, self.columns, self.best, self.unranked)

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        definition, ranks = self.measures[measure], self.read_ranks(table)
        is_ever_unranked, has_ties, has_preferences, distinct_count = _profile_rankings(table, ranks)
        if not has_preferences:
            raise TargetError(
                f"No row of {self.name} prefers one label to another, as b>a=c does. "
                f"The labels read are {format_names(ranks.labels)}."
            )
        if distinct_count == 1:
            raise TargetError(f"Every row has the same order in {self.name}; at least 2 distinct orders are required.")
        sums, pair_statistics = build_pair_sums(ranks, is_ever_unranked, has_ties, definition.uses_mode)
        quality, quality_statistics = definition.build_quality(ranks, is_complete=not any(is_ever_unranked))
        labels, pair_names = ranks.labels, ranks.pairs.values()
        share, expected_share = distinct_count / table.size, compute_expected_distinct_share(table.size, len(labels))
        centers = [(index + 1, None) for index in range(len(labels))]
        return FittedTarget(
            target=self,
            label=self.name,
            measure=measure,
            direction=direction,
            definition=definition,
            directed_measures=[quality],
            rows=ranks.rows,
            sums=sums,
            statistics=pair_statistics | quality_statistics,
            default_deviation="distance / size",
            row_scores=[build_pair_score(name) for name in pair_names],
            build_response=lambda: build_net_wins_response(table, ranks, is_complete=not any(is_ever_unranked)),
            histograms=[Histogram(label, ranks.render_position(index), centers) for index, label in enumerate(labels)],
            compute_details=lambda _table, _candidates, values: build_details(values, labels, definition.reports_pair),
            detail_formulas=[
                f"{prefix}_{name}" for prefix in ("entry", "mean", "table_entry", "table_mean") for name in pair_names
            ],
            run_metadata={"distinct_rankings": share, "expected_distinct_rankings": expected_share},
            notes=[
                *ranks.notes,
                f"{share:.1%} of the rankings are distinct; "
                f"complete rankings drawn at random would give {expected_share:.1%}.",
            ],
        )


def _normalize_unranked(value: object) -> float | None:
    """Return a built-in number, which JSON can store. NaN is always unranked, so it becomes None."""
    if value is None:
        return None
    if not isinstance(value, Real | Decimal):
        raise TargetError(f"`unranked` must be a number, not {value!r}.")
    if isinstance(value, Integral):
        return int(value)
    return None if math.isnan(value) else float(value)


def _profile_rankings(table: InputTable, ranks: Ranks) -> tuple[list[bool], bool, bool, int]:
    """Return which labels are ever unranked, whether there are ties and preferences, and the distinct count."""
    indexes = range(len(ranks.labels))
    positions = ", ".join(f"coalesce({ranks.render_position(index)}, -1)" for index in indexes)
    ranked = "list_filter(positions, lambda p: p >= 0)"
    ((*is_ever_unranked, has_ties, has_preferences, distinct_count),) = table.backend.fetch(f"""
        SELECT {", ".join(f"bool_or(positions[{index + 1}] < 0)" for index in indexes)}
            , bool_or(len(list_distinct({ranked})) < len({ranked}))
            , bool_or(len(list_distinct({ranked})) > 1)
            , count(*)
        FROM (SELECT DISTINCT [{positions}] AS positions FROM {ranks.rows} AS ranked) AS distinct_rankings""")
    return is_ever_unranked, has_ties, has_preferences, distinct_count
