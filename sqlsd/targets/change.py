"""The Change target: the difference in a metric between two periods, or two arms of an experiment."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from sqlglot import exp

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import OptionError, TargetError
from sqlsd.language.types import build_not_null, get_type_kind
from sqlsd.settings import Settings
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.aggregate_change import ARM_RESTATEMENT, fit_aggregate_change
from sqlsd.targets.aggregates import Aggregate, parse_aggregate
from sqlsd.targets.base import STORED_ROW_SCORE, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.change_scores import ChangeScore, compute_contribution_score, compute_difference_score
from sqlsd.targets.formulas.sums import Statistic, Sum, build_count
from sqlsd.targets.presentation import ColumnFormat, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.arms import ARM_COLUMNS, fetch_arm_sizes
from sqlsd.targets.statistics.histograms import build_histogram
from sqlsd.targets.statistics.numeric_summary import NumericSummary, summarize_input

_PRINTED_ARMS = ("control", "test")
_CHANGE_FORMAT, _ARM_MEAN_FORMAT = ColumnFormat("+,.{}f", "difference"), ColumnFormat(",.{}f", "difference", "change")
_CHANGE_HELP = "The figure in test less the figure in control."
_ARM_SUM_COLUMNS = [ResultColumn(f"{arm}_sum", "DOUBLE", arm, ColumnFormat(",.{}f", "total")) for arm in _PRINTED_ARMS]
_EFFECT_FORMAT = ColumnFormat("+,.{}f", "effect")
_RATE_EFFECT_HELP = "What the change within these rows adds to the overall change. A row counts for its first subgroup."
_MIX_EFFECT_HELP = "What the change in these rows' share of the table adds to the overall change."
_GROWTH_HELP = "The change as a share of the total in control."
# In a smaller arm, the variance is too often near zero by chance for Welch's test to be relied on alone.
_MIN_WELCH_ARM_SIZE = 10


def _build_arm_moments(arm: str, summary: NumericSummary) -> tuple[dict[str, Sum], dict[str, Statistic]]:
    arm_summary, size = summary.restrict_to(ARM_COLUMNS[arm]), f"{arm}_size"
    squares = f"greatest({arm}_sum_squared_deviations, {arm}_roundoff_limit)"
    return arm_summary.build_moment_sums(f"{arm}_", variation_limit="abs_deviations"), {
        **arm_summary.build_moment_statistics(f"{arm}_", size),
        f"{arm}_sum": Statistic(f"{arm}_centered_sum + {render_double_literal(summary.median)} * {size}"),
        f"{arm}_squares": Statistic(f"{arm}_sum_squared_deviations + pow({arm}_sum, 2) / greatest({size}, 1)"),
        f"{arm}_numerator": Statistic(f"{arm}_sum"),
        f"{arm}_denominator": Statistic(size),
        f"{arm}_share": Statistic(f"{size} / table_{size}"),
        f"{arm}_denominator_squares": Statistic(size),
        # The variance of the mean.
        f"{arm}_variance": Statistic(f"CASE WHEN {size} > 1 THEN {squares} / ({size} * greatest({size} - 1, 1)) END"),
    }


@dataclass(frozen=True)
class _ChangeMeasure(MeasureDefinition):
    compute_row_score: Callable[[InputTable, NumericSummary, Sequence[int], bool], ChangeScore] | None = None
    sampling_variance: str = "change_variance"
    is_z_statistic: bool = False


@dataclass(frozen=True)
class Change(Target):
    """Find subgroups in which a metric changed differently from `control` to `test` than in the other rows.

    For a row expression, the measures are `z` (the default), which compares means, and `contribution`, which compares
    totals. For a total or a ratio of totals, the measure is `impact`.

    Parameters
    ----------
    metric : str
        A numeric column or SQL expression, which means its mean. Or ``sum(x)``, ``count(*)``, ``count(x)``, ``avg(x)``,
        or a ratio of sums and counts. With the measure `contribution`, "1" counts rows.
    test, control : str
        SQL conditions that select the two periods or arms. Rows in neither, or without a metric, are dropped.

    Raises
    ------
    TargetError
        During a run, if `test` or `control` is not Boolean or selects fewer than two rows, if a row meets both,
        or if the measure is undefined for `metric`.

    Examples
    --------
    >>> table = pd.DataFrame({"shop": list("aaaabbbb"), "year": [1, 1, 2, 2] * 2, "sales": [1, 3, 6, 8, 1, 3, 2, 4]})
    >>> sqlsd.evaluate(table, sqlsd.Change("sales", "year = 2", "year = 1"), "shop = 'a'")["change"].tolist()
    [5.0]
    """

    metric: str
    test: str
    control: str

    measures: ClassVar[Mapping[str, _ChangeMeasure]] = {
        "z": _ChangeMeasure(
            "(change - rest_change) / sqrt(change_variance + rest_change_variance)",
            compute_difference_score,
            is_z_statistic=True,
        ),
        "contribution": _ChangeMeasure(
            "contribution",
            compute_contribution_score,
            # The numbers of rows are random too, so the squares are not centered.
            "test_squares + control_squares * pow(table_test_sum / table_control_sum, 2)",
            statistics={"contribution": Statistic("test_sum - control_sum * (table_test_sum / table_control_sum)")},
            reported=("test_sum", "control_sum", "contribution"),
            columns=[
                ResultColumn(
                    "contribution",
                    heading="contribution",
                    format=ColumnFormat("+,.{}f", "magnitude"),
                    help="The total in test, less what it would be had the subgroup grown like the whole table.",
                    replaces=("control_mean", "test_mean", "change", "rest_change"),
                ),
            ],
            headline=HeadlineStatistic(
                "contribution",
                "contribution to the change in the total",
                "The total goes from {control_sum} to {test_sum} here: "
                "{subgroup} against growth at the whole table's rate.",
            ),
            deviation="contribution / size",
        ),
        "impact": _ChangeMeasure(
            "excess",
            headline=HeadlineStatistic(
                "change", "change in {metric}", "From control to test, {metric} changes by {comparison}"
            ),
        ),
    }
    statistics = (
        *(f"{arm}_{name}" for arm in ARM_COLUMNS for name in ("size", "sum", "mean")),
        "change",
        "change_variance",
    )
    dropped_rows_reason = "without the metric, or in neither test nor control"
    presentation = Presentation(
        [
            *(ResultColumn(f"{arm}_size", "BIGINT") for arm in _PRINTED_ARMS),
            *(ResultColumn(f"{arm}_mean", "DOUBLE", arm, _ARM_MEAN_FORMAT) for arm in _PRINTED_ARMS),
            *_ARM_SUM_COLUMNS,
            *ResultColumn("change", "DOUBLE", "change", _CHANGE_FORMAT, _CHANGE_HELP).pair_with_rest(),
            *ResultColumn("growth", "DOUBLE", "growth", ColumnFormat("+.1%"), _GROWTH_HELP).pair_with_table(),
            ResultColumn("rate_effect", "DOUBLE", "rate effect", _EFFECT_FORMAT, _RATE_EFFECT_HELP),
            ResultColumn("mix_effect", "DOUBLE", "mix effect", _EFFECT_FORMAT, _MIX_EFFECT_HELP),
        ],
        HeadlineStatistic(
            "change",
            "change in the mean of {metric}",
            "From control to test, the mean of {metric} changes by {comparison}",
        ),
        chart="arm_histograms",
        extra_charts=["waterfall"],
    )
    command_line = CommandLineForm(
        options={
            "test": ("SQL", "Ask where the target changed: the new period or arm."),
            "control": ("SQL", "The period or arm to compare --test with."),
        }
    )

    def get_expressions(self) -> Sequence[str]:
        return [self.metric, self.test, self.control]

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        for arm, data_type in zip(ARM_COLUMNS, types[1:], strict=True):
            if get_type_kind(data_type) != "boolean":
                raise TargetError(f"{arm} must be a condition, such as arm = 'B', not: {getattr(self, arm)}")
        return exp.and_(build_not_null(inputs[0], types[0]), exp.or_(*inputs[1:]))

    def bind_columns(self, column_names: Collection[str], dialect: str) -> Target:
        if not (aggregate := parse_aggregate(self.metric, column_names, dialect)):
            return self
        return replace(self, metric=aggregate.numerator) if aggregate.is_mean else _AggregateChange(self, aggregate)

    def format_label(self) -> str:
        metric_label = "the number of rows" if self.metric.strip() == "1" else self.metric
        return f"the change in {metric_label} from {self.control} to {self.test}"

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        definition, sizes = self.measures[measure], fetch_arm_sizes(table, [self.test, self.control], min_size=2)
        if not definition.compute_row_score:
            raise OptionError(f"The measure {measure} is for a total or a ratio, such as sum({self.metric}).")
        # The constant metric 1 counts rows.
        summary = summarize_input(table, 0, self.metric, allows_constant=True)
        score = definition.compute_row_score(table, summary, sizes, settings.prune)
        (test_sums, test), (control_sums, control) = (_build_arm_moments(arm, summary) for arm in ARM_COLUMNS)
        histogram = build_histogram(summary, self.metric)
        return FittedTarget(
            target=self,
            label=self.format_label(),
            measure=measure,
            direction=direction,
            definition=definition,
            directed_measures=apply_direction(definition.formula, direction),
            rows=score.rows,
            sums={
                "test_size": build_count("t1"),
                **test_sums,
                **control_sums,
                "abs_deviations": summary.build_abs_deviations(0),
                **score.sums,
            },
            statistics={
                "control_size": Statistic("size - test_size", is_nondecreasing=True),
                **test,
                **control,
                **score.statistics,
                "change": Statistic(
                    "test_centered_sum / nullif(test_size, 0) - control_centered_sum / nullif(control_size, 0)"
                ),
                "change_variance": Statistic("test_variance + control_variance"),
            },
            common_reported=[
                *("test_size", "control_size", "test_mean", "control_mean", "change", "rest_change"),
                *("table_change", "table_test_mean", "table_control_mean"),
                *(
                    ["adjusted_change", "table_adjusted_change", "test_share", "control_share"]
                    if score.statistics
                    else []
                ),
            ],
            default_deviation="change - table_change",
            row_scores=[STORED_ROW_SCORE],
            build_response=lambda: Response.from_fixed_point_sums([score.sums["score"]], table.size, trend=score.trend),
            sampling_variance=definition.sampling_variance,
            is_contrast_robust=f"CASE WHEN least(test_size, control_size) >= {_MIN_WELCH_ARM_SIZE} THEN 1 ELSE 0 END",
            contrast_z=("adjusted_z" if score.statistics else definition.formula)
            if definition.is_z_statistic
            else None,
            comparison="ratio" if definition.is_z_statistic else "total",
            restatements=[ARM_RESTATEMENT],
            histograms=[
                replace(histogram, series=arm, bin_index_sql=f"CASE WHEN {column} THEN {histogram.bin_index_sql} END")
                for arm, column in ARM_COLUMNS.items()
            ],
        )


@dataclass(frozen=True)
class _AggregateChange(Target):
    """A Change of a total or of a ratio of totals."""

    change: Change
    aggregate: Aggregate

    def get_expressions(self) -> Sequence[str]:
        return list(
            filter(None, [self.aggregate.numerator, self.change.test, self.change.control, self.aggregate.denominator])
        )

    def build_presence_filter(self, inputs: Sequence[exp.Expr], types: Sequence[exp.DataType]) -> exp.Expr:
        has_denominator = (
            self.change.build_presence_filter([inputs[3], *inputs[1:3]], [types[3], *types[1:3]]) for _ in inputs[3:]
        )
        return exp.or_(self.change.build_presence_filter(inputs[:3], types[:3]), *has_denominator)

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        change = self.change
        if settings.measure and isinstance(settings.measure, str) and change.resolve_measure(settings)[0] != "impact":
            raise OptionError(f"The measure for {change.metric} is impact. {settings.measure} is for a row expression.")
        fetch_arm_sizes(table, [change.test, change.control], min_size=1)
        return fit_aggregate_change(change, table, self.aggregate, change.metric, change.format_label(), settings)
