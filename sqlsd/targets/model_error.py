"""The ModelError target: where a model's predictions are worse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import OptionError, TargetError
from sqlsd.language.predicates import build_literal
from sqlsd.language.types import INTEGERS, get_type_kind
from sqlsd.settings import Settings
from sqlsd.targets.auc import AUC_Z, fit_auc
from sqlsd.targets.base import FittedTarget, MeasureDefinition, Restatement, Target
from sqlsd.targets.binary import fetch_value_sizes
from sqlsd.targets.formulas.sums import build_count
from sqlsd.targets.presentation import (
    NUMBER_FORMAT,
    SHARE_FORMAT,
    CommandLineForm,
    HeadlineStatistic,
    Presentation,
    ResultColumn,
)
from sqlsd.targets.ratio import RATIO_Z, fit_ratio
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.ratios import render_number, summarize_terms
from sqlsd.utils.names import find_name, format_names

# Integer labels with more values than this are numbers.
_MAX_INTEGER_CLASS_COUNT = 20
_POSITIVE_WORDS = {"true", "1", "1.0", "yes", "y", "positive", "pos"}
_RATES = ("error_rate", "false_positive_rate", "false_negative_rate", "precision")
_NUMBER_METRICS = ("mae", "mse", "bias")
_PROBABILITY_METRICS = ("log_loss", "brier", "calibration", "auc")
# As in scikit-learn.
_MIN_PROBABILITY = "2.220446049250313e-16"


@dataclass(frozen=True)
class _Metric(MeasureDefinition):
    # Over the label and the prediction as numbers, or for a rate as conditions.
    numerator: str
    denominator: str
    worse_direction: str


def _define_metric(name: str, title: str, numerator: str, denominator: str = "TRUE", worse: str = "high") -> _Metric:
    column = ResultColumn(name, "DOUBLE", title, SHARE_FORMAT if name in _RATES else NUMBER_FORMAT)
    headline = HeadlineStatistic(name, title, is_share=name in _RATES, starts_at_zero=name == "auc")
    formula = AUC_Z if name == "auc" else RATIO_Z
    return _Metric(formula, numerator, denominator, worse, columns=column.pair_with_table(), headline=headline)


_METRICS = [
    _define_metric("error_rate", "error rate", "({label}) <> ({prediction})"),
    _define_metric("false_positive_rate", "false positive rate", "NOT ({label}) AND ({prediction})", "NOT ({label})"),
    _define_metric("false_negative_rate", "false negative rate", "({label}) AND NOT ({prediction})", "({label})"),
    _define_metric("precision", "precision", "({label}) AND ({prediction})", "({prediction})", "low"),
    _define_metric("log_loss", "log loss", f"-ln(greatest(abs(1 - {{label}} - {{prediction}}), {_MIN_PROBABILITY}))"),
    _define_metric("brier", "Brier score", "pow({prediction} - {label}, 2)"),
    _define_metric("calibration", "calibration error", "({prediction} - {label})", worse="both"),
    _define_metric("auc", "AUC", "", worse="low"),
    _define_metric("mae", "mean absolute error", "abs({prediction} - {label})"),
    _define_metric("mse", "mean squared error", "pow({prediction} - {label}, 2)"),
    _define_metric("bias", "bias", "({prediction} - {label})", worse="both"),
]


def _render_indicator(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1e0 ELSE 0e0 END"


def _add_restatements(fitted: FittedTarget, table: InputTable, is_regression: bool) -> FittedTarget:
    # Any numbering of the classes is determined by the same columns.
    values = [
        render_number(table, index, "")
        if get_type_kind(data_type) in ("number", "boolean")
        else f"(hash(t{index}) % 1000)"
        for index, data_type in enumerate(table.target_types)
    ]
    restatements = [
        Restatement("labels", "label_squares", 0.99 if is_regression else 0.8, "restates the label"),
        Restatement("predictions", "prediction_squares", 0.98, "determines the prediction"),
    ]
    sums = dict(fitted.sums)
    for (total, squares, *_), term in zip(restatements, summarize_terms(table, values, fitted.label), strict=True):
        sums |= {total: term.build_sum(table.size), squares: term.build_product_sum(term, table.size)}
    return replace(fitted, sums=sums, restatements=restatements)


@dataclass(frozen=True)
class ModelError(Target):
    """Find subgroups in which a model does worse than in the table.

    Parameters
    ----------
    label : str
        The true class or number: a column or SQL expression. Of two classes, the positive one is true, 1 or "yes",
        or else the rarer.
    prediction : str
        The predicted class or number, or the probability of the positive class. Rows that lack `label` or
        `prediction` are dropped.
    metric : str, optional
        For classes `error_rate`, and for two also `false_positive_rate`, `false_negative_rate` and `precision`.
        For a probability `log_loss`, `brier`, `calibration`, `auc`, and those rates at 0.5. For a number `mae`, `mse`
        and `bias`. The first of each is the default. `calibration` and `bias` are the mean prediction minus the mean
        label, and are searched in both directions.

    Raises
    ------
    TargetError
        If `metric` is unknown. During a run, if it does not apply to the inputs or is undefined, or if a probability
        lies outside 0 to 1.

    Examples
    --------
    >>> table = pd.DataFrame({"shop": list("aabb"), "sold": [3, 5, 4, 8], "forecast": [3.5, 4.5, 6, 4]})
    >>> sqlsd.evaluate(table, sqlsd.ModelError("sold", "forecast"), "shop = 'b'")["mae"].tolist()
    [3.0]
    """

    label: str
    prediction: str
    metric: str | None = None

    default_direction = "high"
    measures: ClassVar[Mapping[str, _Metric]] = {metric.columns[0].name: metric for metric in _METRICS}
    dropped_rows_reason = "without a label or a prediction"
    presentation = Presentation([], HeadlineStatistic("quality", "quality"), chart="value_bars")
    command_line = CommandLineForm(
        options={
            "prediction": ("SQL", "Ask where a model does worse: its prediction of the target."),
            "metric": ("NAME", "The metric of --prediction, such as error_rate, auc or mae."),
        }
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric is not None:
            object.__setattr__(self, "metric", find_name(self.metric, self.measures, "metric", TargetError))

    def get_expressions(self) -> Sequence[str]:
        return [self.label, self.prediction]

    def _choose_metric(self, table: InputTable, classes: Sequence[str], is_probability: bool) -> str:
        is_integer = all(data_type.this in INTEGERS for data_type in table.target_types)
        is_numeric = all(get_type_kind(data_type) == "number" for data_type in table.target_types)
        if is_probability:
            return "log_loss"
        has_classes = len(classes) == 2 or (is_integer and len(classes) <= _MAX_INTEGER_CLASS_COUNT)
        return "mae" if is_numeric and not has_classes else "error_rate"

    def _is_probability(self, table: InputTable, classes: Sequence[str]) -> bool:
        """Return whether the label has two classes, and the prediction is a number that is neither."""
        if len(classes) != 2 or get_type_kind(table.target_types[1]) != "number":
            return False
        is_numeric = get_type_kind(table.target_types[0]) == "number"
        values = (
            ", ".join(build_literal(c, table.target_types[0]).sql("duckdb") for c in classes) if is_numeric else "0, 1"
        )
        return bool(table.backend.fetch(f"SELECT 1 FROM {table.relation} WHERE t1 NOT IN ({values}) LIMIT 1"))

    def _render_class_inputs(
        self, table: InputTable, classes: Sequence[str], is_probability: bool
    ) -> tuple[str, str, str]:
        """Return the positive class, and conditions for a positive label and a positive prediction."""
        positive = next((value for value in classes if value.lower() in _POSITIVE_WORDS), classes[-1])
        literal = build_literal(positive, table.target_types[0]).sql("duckdb")
        label_kind, prediction_kind = map(get_type_kind, table.target_types)
        if is_probability or (prediction_kind != label_kind and prediction_kind in ("number", "boolean")):
            return positive, f"t0 = {literal}", "CAST(t1 AS DOUBLE) >= 0.5"
        if prediction_kind != label_kind:
            raise TargetError(
                f"The prediction {self.prediction} is {prediction_kind}, but {self.label} is {label_kind}."
            )
        return (
            positive,
            f"t0 = {literal}",
            f"CAST(t1 AS VARCHAR) = CAST({literal} AS VARCHAR)" if label_kind == "text" else f"t1 = {literal}",
        )

    def _check_probabilities(self, table: InputTable) -> None:
        value = render_number(table, 1, self.prediction)
        ((low, high),) = table.backend.fetch(f"SELECT min({value}), max({value}) FROM {table.relation}")
        if low < 0 or high > 1:
            raise TargetError(
                f"The prediction {self.prediction} must be a class or a probability from 0 to 1, but runs from {low:g} "
                f'to {high:g}. For a score, pass a condition such as "score >= 5", or use the metric auc.'
            )

    def _render_inputs(self, table: InputTable, requested: str | None) -> tuple[str, str, str, list[str]]:
        """Return the metric, the label and the prediction as the metric reads them, and notes."""
        classes = list(fetch_value_sizes(table, self.label, _MAX_INTEGER_CLASS_COUNT + 1))
        is_probability = requested not in _NUMBER_METRICS and self._is_probability(table, classes)
        metric, kinds = (
            requested or self._choose_metric(table, classes, is_probability),
            set(map(get_type_kind, table.target_types)),
        )
        if metric in _NUMBER_METRICS:
            return metric, render_number(table, 0, self.label), render_number(table, 1, self.prediction), []
        if metric == "error_rate" and not is_probability and (len(classes) > 2 or kinds == {"text"}):
            sql_type = "DOUBLE" if kinds == {"number"} else "VARCHAR"
            return metric, f"CAST(t0 AS {sql_type})", f"CAST(t1 AS {sql_type})", []
        if len(classes) > 2:
            raise TargetError(f"The metric {metric} needs two classes, but {self.label} has {format_names(classes)}.")
        if metric != "auc" and (is_probability or metric in _PROBABILITY_METRICS):
            self._check_probabilities(table)
        positive, label, prediction = self._render_class_inputs(table, classes, is_probability)
        notes = (
            []
            if positive.lower() in _POSITIVE_WORDS
            else [f'The positive class is "{positive}", the rarer of the two.']
        )
        if metric in _PROBABILITY_METRICS:
            return metric, _render_indicator(label), render_number(table, 1, self.prediction), notes
        return metric, label, prediction, notes

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        requested = self.resolve_measure(settings)[0] if isinstance(settings.measure, str) else self.metric
        if self.metric not in (None, requested):
            raise OptionError(f"measure = {requested} contradicts the target's metric {self.metric}.")
        metric, label, prediction, notes = self._render_inputs(table, requested)
        definition, target = self.measures[metric], replace(self, metric=metric)
        name = f"the {definition.columns[0].heading} of {self.prediction} for {self.label}"
        direction = settings.direction or definition.worse_direction
        if metric == "auc":
            fitted = fit_auc(target, table, label, name, direction)
        else:
            numerator, denominator = (
                sql.format(label=label, prediction=prediction) for sql in (definition.numerator, definition.denominator)
            )
            values = [_render_indicator(numerator) if metric in _RATES else numerator, _render_indicator(denominator)]
            fitted = fit_ratio(target, table, summarize_terms(table, values, name), name, metric, direction)
            if metric == "error_rate":
                response = Response.from_counts({"errors": build_count(numerator)}, table.size)
                fitted = replace(fitted, build_response=lambda: response, contrast_z=None)
        if settings.columns is None:
            fitted = _add_restatements(fitted, table, is_regression=metric in _NUMBER_METRICS)
        return replace(fitted, notes=notes)
