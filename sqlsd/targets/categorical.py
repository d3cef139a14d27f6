"""The Categorical target: the distribution of classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.predicates import build_literal
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_balanced_sum
from sqlsd.targets.base import Details, DirectedMeasure, FittedTarget, MeasureDefinition, RowScore, Target
from sqlsd.targets.binary import build_variant_notes, fetch_value_sizes
from sqlsd.targets.formulas.sums import Statistic, build_count, render_scaled_difference
from sqlsd.targets.presentation import SHARE_FORMAT, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import Histogram

MAX_CLASS_COUNT = 250
_TOP_CLASS_HELP = "The class that is most clearly over-represented. Its share follows."


def _build_details(subgroup_shares: np.ndarray, classes: Sequence[str], table_shares: np.ndarray) -> Details:
    """The top class is the one with the largest Pearson residual."""
    top_indexes = np.argmax(np.round((subgroup_shares - table_shares) / np.sqrt(table_shares), 10), axis=1)
    rows = [list(zip(classes, shares, table_shares, shares - table_shares, strict=True)) for shares in subgroup_shares]
    return Details(
        {
            "top_class": [classes[index] for index in top_indexes],
            "share": [shares[index] for shares, index in zip(subgroup_shares, top_indexes, strict=True)],
            "table_share": list(table_shares[top_indexes]),
        },
        {"classes": (["class", "share", "table_share", "difference"], rows)},
    )


def _build_statistics(counts: Sequence[str]) -> dict[str, Statistic]:
    information = [
        f"CASE WHEN {count} > 0 THEN {count} * ln({count} * table_size / (size * table_{count})) ELSE 0 END"
        for count in counts
    ]
    self_information = [f"{count} * ln(table_size / table_{count})" for count in counts]
    squares = [f"pow({render_scaled_difference(count)}, 2) / table_{count}" for count in counts]
    row_norms = [f"{count} * table_size * sqrt(1 / table_{count} - 1 / table_size)" for count in counts]
    magnitudes = [f"abs({render_scaled_difference(count)})" for count in counts]
    return {
        "information": Statistic(render_balanced_sum(information)),
        # The information if every row were a separate subgroup.
        "self_information": Statistic(render_balanced_sum(self_information)),
        # A norm of a sum over rows, so the triangle inequality limits its change per row.
        "distance": Statistic(f"sqrt({render_balanced_sum(squares)})", variation_limit=render_balanced_sum(row_norms)),
        "total_variation": Statistic(f"{render_balanced_sum(magnitudes)} / (2 * size * table_size)"),
    }


@dataclass(frozen=True)
class _CategoricalMeasure(MeasureDefinition):
    # A formula that replaces the bound from interval arithmetic.
    bound: str | None = None


@dataclass(frozen=True)
class Categorical(Target):
    """Find subgroups in which the shares of the classes differ from those in the table.

    The measures are `wkl` (the default) and `chi2`. `direction` does not apply.

    Parameters
    ----------
    expression : str
        A column name or a SQL expression, whose values are the classes. Rows in which it is NULL are dropped.

    Raises
    ------
    TargetError
        During a run, if `expression` is constant or has more than 250 distinct values.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "plan": ["free", "free", "basic", "pro"]})
    >>> sqlsd.evaluate(table, sqlsd.Categorical("plan"), "age < 30")["top_class"].tolist()
    ['free']
    """

    expression: str

    default_direction = None
    measures: ClassVar[Mapping[str, _CategoricalMeasure]] = {
        "wkl": _CategoricalMeasure(
            "information / (table_size * ln(2))",
            # Information is subadditive over disjoint sets of rows.
            bound="(subset_information + superset_self_information - subset_self_information) / (table_size * ln(2))",
        ),
        "chi2": _CategoricalMeasure("pow(distance, 2) / (size * (table_size - size))"),
    }
    presentation = Presentation(
        [
            ResultColumn("top_class", "VARCHAR", "more of", help=_TOP_CLASS_HELP),
            *ResultColumn("share", "DOUBLE", "share", SHARE_FORMAT).pair_with_table(),
            ResultColumn("class", "VARCHAR"),
        ],
        HeadlineStatistic(
            "share",
            "share of the class that stands out",
            "The share of {top_class} is {comparison}",
            subject_column="top_class",
            is_share=True,
        ),
        chart="class_bars",
    )
    command_line = CommandLineForm(is_kind=True)

    def get_expressions(self) -> Sequence[str]:
        return [self.expression]

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        class_sizes = fetch_value_sizes(table, self.expression, MAX_CLASS_COUNT + 1)
        if len(class_sizes) > MAX_CLASS_COUNT:
            raise TargetError(
                f"The target {self.expression} has more than {MAX_CLASS_COUNT} different values. "
                "Group them with a CASE expression, or select one of them with a condition."
            )
        definition, classes = self.measures[measure], list(class_sizes)
        tests = {value: f"t0 = {build_literal(value, table.target_types[0]).sql('duckdb')}" for value in classes}
        sums = {f"class_{index}": build_count(test) for index, test in enumerate(tests.values())}
        table_shares = np.array(list(class_sizes.values())) / table.size
        # Of two classes, one indicator determines the other, so there is one hypothesis.
        indicators = dict(list(sums.items())[len(sums) == 2 :])
        return FittedTarget(
            target=self,
            label=self.expression,
            measure=measure,
            direction=direction,
            definition=definition,
            directed_measures=[DirectedMeasure(definition.formula, bound=definition.bound)],
            rows=table.relation,
            sums=sums,
            statistics=_build_statistics(list(sums)),
            default_deviation="total_variation",
            row_scores=[RowScore.from_indicator(count) for count in indicators],
            build_response=lambda: Response.from_counts(indicators, table.size),
            histograms=[Histogram(value, f"CASE WHEN {tests[value]} THEN 0 END", [(None, None)]) for value in classes],
            compute_details=lambda _table, _candidates, shares: _build_details(shares, classes, table_shares),
            detail_formulas=[f"{count} / nullif(size, 0)" for count in sums],
            notes=build_variant_notes(classes, self.expression),
        )
