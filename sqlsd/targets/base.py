"""The interface of a target: its inputs, its sums, and formulas over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from sqlglot import exp

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.errors import OptionError
from sqlsd.language.descriptions import Candidate
from sqlsd.language.types import build_not_null
from sqlsd.settings import Settings
from sqlsd.targets.formulas.sums import Statistic, Sum
from sqlsd.targets.presentation import CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import Histogram
from sqlsd.utils.names import find_name


@dataclass(frozen=True)
class MeasureDefinition[FormulaType = str]:
    """A built-in measure. `formula` is text, or a function that renders it if it depends on the table or direction."""

    formula: FormulaType
    _: KW_ONLY
    # Statistics that only this measure defines.
    statistics: Mapping[str, Statistic] = field(default_factory=dict)
    # Statistics that become result columns, after those that all measures of the target report.
    columns: Sequence[ResultColumn] = ()
    # Their names in stored order, if that differs from `columns`, which is in printing order.
    reported: Sequence[str] = ()
    # Replaces the target's headline statistic.
    headline: HeadlineStatistic | None = None
    # Replaces the target's default deviation.
    deviation: str | None = None

    def list_reported(self) -> Sequence[str]:
        return self.reported or [column.name for column in self.columns]


@dataclass(frozen=True)
class DirectedMeasure:
    """A quality formula in one direction. By default, interval arithmetic derives its bound."""

    formula: str
    # By sum, SQL for its value at the point of a candidate range where the formula peaks.
    argmax_totals: Mapping[str, str] | None = None
    # A formula for the bound.
    bound: str | None = None
    # False if evaluating a bound would cost more than it saves.
    is_bounded: bool = True


def apply_direction(formula: str, direction: str, is_bounded: bool = True) -> list[DirectedMeasure]:
    directed = {"high": formula, "low": f"-({formula})", "both": f"abs({formula})"}[direction]
    return [DirectedMeasure(directed, is_bounded=is_bounded)]


@dataclass(frozen=True)
class RowScore:
    """The per-row input of a significance test, as formulas for the sums of its first three powers."""

    total: str
    squares: str
    cubes: str
    is_indicator: bool = False

    @classmethod
    def from_indicator(cls, count: str) -> RowScore:
        return cls(count, count, count, is_indicator=True)


# Reads the sums of `build_row_score_sums`.
STORED_ROW_SCORE = RowScore("score", "score_squares", "score_cubes")


@dataclass(frozen=True)
class Details:
    # Additional columns of the table `subgroups`. A column `quality` replaces the quality from the search.
    columns: Mapping[str, Sequence[object]]
    # Additional tables by name: the column names, and the rows of each subgroup.
    tables: Mapping[str, tuple[Sequence[str], Sequence[Sequence[Sequence[object]]]]] = field(default_factory=dict)


class Restatement(NamedTuple):
    """A column that explains `min_share` of a value's variance restates it, and describes no finding."""

    # The names of the sums of the value and of its square.
    total: str
    squares: str
    min_share: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class FittedTarget:
    """A target fitted to a table."""

    target: Target
    # The display name, such as "churned = 'yes'".
    label: str
    measure: str
    direction: str
    definition: MeasureDefinition[Any]
    # The quality is the maximum of these.
    directed_measures: Sequence[DirectedMeasure]
    # The input rows, with any additional columns that the sums read.
    rows: RelationSql
    # All sums except `size`, which every target has.
    sums: Mapping[str, Sum]
    statistics: Mapping[str, Statistic]
    # The statistics that become result columns, whatever the measure.
    common_reported: Sequence[str] = ()
    default_deviation: str
    row_scores: Sequence[RowScore]
    # If the row scores only approximate the hypothesis: a z statistic of the subgroup against `rest_`.
    contrast_z: str | None = None
    # A number that is 1 where `contrast_z` allows for unequal variances and heavy tails by itself, and otherwise 0.
    is_contrast_robust: str = "0 * size"
    # A formula for the logarithm of a p-value that suffices by itself, or 0.
    sufficient_log_p: str = "0 * size"
    # If True, findings are tested by the response, and `contrast_z` need only have the same sign.
    is_response_exact: bool = False
    # What a list of findings explains. None means that the measure has no test.
    build_response: Callable[[], Response] | None
    # A formula for the variance of the headline statistic, or for a correlation, of its Fisher transform.
    sampling_variance: str | None = None
    # A formula for the number of equally weighted rows on which the headline statistic rests.
    sample_size: str = "size"
    # For a change: what is compared. Then each arm has the statistics that findings/mix.py and contributions read.
    comparison: Literal["total", "ratio"] | None = None
    restatements: Sequence[Restatement] = ()
    # The columns that describe no finding for another reason.
    skip_reasons: Mapping[str, str] = field(default_factory=dict)
    histograms: Sequence[Histogram] = ()
    # Integer expressions over `rows` that the encoded table stores for `compute_details`.
    passthrough_columns: Mapping[str, str] = field(default_factory=dict)
    # Receives the final subgroups, and a row of the values of `detail_formulas` for each.
    compute_details: Callable[[EncodedTable, Sequence[Candidate], np.ndarray], Details] | None = None
    detail_formulas: Sequence[str] = ()
    # Additional columns of the table `runs`.
    run_metadata: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "statistics", {**self.statistics, **self.definition.statistics})

    @property
    def quality(self) -> str:
        return f"greatest({', '.join(measure.formula for measure in self.directed_measures)})"

    @property
    def signs(self) -> tuple[int, ...]:
        """The signs that a subgroup's deviation may have."""
        return {"high": (1,), "low": (-1,), "both": (1, -1)}[self.direction]

    @property
    def reported(self) -> list[str]:
        return [*self.common_reported, *self.definition.list_reported()]

    @property
    def deviation(self) -> str:
        """The formula for the effect size, independent of the subgroup's size. It is signed if the target is."""
        return self.definition.deviation or self.default_deviation


def normalize_expression(expression: Any) -> Any:
    """Convert an integer column label, as a DataFrame may have, to the column's name."""
    return str(expression) if isinstance(expression, Integral) and not isinstance(expression, bool) else expression


class Target(ABC):
    """The property in which subgroups differ from the table. A subclass is a frozen dataclass of its arguments."""

    # The first is the default.
    measures: ClassVar[Mapping[str, MeasureDefinition[Any]]]
    presentation: ClassVar[Presentation]
    command_line: ClassVar[CommandLineForm]
    # The statistics that a custom measure can read, besides the size and the default measure.
    statistics: ClassVar[Sequence[str]] = ()
    # Completes "Dropped 3 rows".
    dropped_rows_reason: ClassVar[str] = "with a missing target"
    # None if the measures are distances, which have no sign.
    default_direction: ClassVar[str | None] = "both"
    default_strategy: ClassVar[str] = "lbca"
    allows_all_intervals: ClassVar[bool] = False
    # Whether `holds` compares histograms, for an unsigned deviation. Such a target reports `mean` and `table_mean`.
    compares_histograms: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, argument in list(vars(self).items()):
            object.__setattr__(self, name, normalize_expression(argument))

    @classmethod
    def list_result_columns(cls) -> list[ResultColumn]:
        return [*cls.presentation.columns, *(column for measure in cls.measures.values() for column in measure.columns)]

    @classmethod
    def get_headline(cls, measure: str) -> HeadlineStatistic:
        """Return the headline statistic for a measure's name, or for the SQL of a custom measure."""
        return (measure in cls.measures and cls.measures[measure].headline) or cls.presentation.headline

    @abstractmethod
    def get_expressions(self) -> Sequence[str]:
        """Return the user's columns or expressions, which become t0, t1, ..."""

    def bind_columns(self, column_names: Collection[str], dialect: str) -> Target:
        """Return the target that the arguments mean for these columns, since a name may look like an aggregate."""
        return self

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        """Return a predicate that is true for the rows that have a target value."""
        return exp.and_(*map(build_not_null, inputs, types, strict=True))

    @abstractmethod
    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        """Define the sums and formulas for `table`. Raise TargetError if its values are invalid or constant."""

    def resolve_measure(self, settings: Settings) -> tuple[str, str]:
        """Return the measure's name and the direction. A custom measure builds on the default measure."""
        type_name = type(self).__name__
        requested = settings.measure if isinstance(settings.measure, str) else next(iter(self.measures))
        measure = find_name(requested, self.measures, f"{type_name.lower()} measure")
        if self.default_direction is None and settings.direction not in (None, "both"):
            raise OptionError(f"A {type_name} target has no high or low side, so direction does not apply.")
        return measure, settings.direction or self.default_direction or "both"
