"""The Binary target: the rate of one value."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import ClassVar

import numpy as np

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.predicates import build_literal
from sqlsd.language.quoting import quote_string
from sqlsd.language.types import get_type_kind
from sqlsd.settings import Settings
from sqlsd.targets.base import DirectedMeasure, FittedTarget, MeasureDefinition, RowScore, Target, normalize_expression
from sqlsd.targets.formulas.sums import Statistic, build_count, render_scaled_difference
from sqlsd.targets.presentation import SHARE_FORMAT, CommandLineForm, HeadlineStatistic, Presentation, ResultColumn
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.numeric_summary import build_constant_error
from sqlsd.utils.names import format_names

_MAX_FETCHED_VALUES = 1000
# By direction, the names of the hits and of the misses.
_CLASSES = {"high": ("positives", "negatives"), "low": ("negatives", "positives")}


def _render_information_gain(hits: str, misses: str) -> str:
    def render_term(count: str, size: str, name: str) -> str:
        ratio = f"({count}) * table_size / (({size}) * table_{name})"
        return f"CASE WHEN {count} > 0 THEN ({count}) * ln({ratio}) ELSE 0 END"

    inside = " + ".join(render_term(name, "size", name) for name in (hits, misses))
    outside = " + ".join(render_term(f"table_{name} - {name}", "table_size - size", name) for name in (hits, misses))
    return f"sign({render_scaled_difference(hits)}) * abs({inside} + ({outside})) / (table_size * ln(2))"


def _render_argmax_totals(direction: str) -> dict[str, str]:
    """Every measure rises with the hits and falls with the misses, so it peaks at all hits and the fewest misses."""
    is_high = direction == "high"
    superset_hits = "superset_positives" if is_high else "(superset_size - superset_positives)"
    min_misses = "(subset_size - subset_positives)" if is_high else "subset_positives"
    max_hits = f"least({superset_hits}, range_max_size - {min_misses})"
    size = f"CAST(greatest({max_hits} + {min_misses}, range_min_size) AS DOUBLE)"
    return {"size": size, "positives": f"CAST({max_hits} AS DOUBLE)" if is_high else f"({size} - {max_hits})"}


def fetch_value_sizes(table: InputTable, label: str, max_count: int) -> dict[str, int]:
    """Return the target's most frequent values as text, with their sizes."""
    query = f"SELECT CAST(t0 AS VARCHAR), sum(weight) FROM {table.relation} GROUP BY t0 ORDER BY 2 DESC, 1"
    value_sizes = dict(table.backend.fetch(f"{query} LIMIT {max_count}"))
    if len(value_sizes) == 1:
        raise build_constant_error(label, format_names(value_sizes))
    return value_sizes


def _canonicalize_value(value: object) -> object:
    """Map equivalent values to one: 1, "1.0" and True; "Yes" and "yes"; a date and its midnight."""
    text = str(value).strip().lower()
    with suppress(InvalidOperation):
        return Decimal({"true": "1", "false": "0"}.get(text, text))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return text


def _fetch_similar_values(table: InputTable, text: str) -> list[str]:
    """Return the target's values that may equal `text`, however rare they are."""
    value, literal_sql = "CAST(t0 AS VARCHAR)", quote_string(text.strip())
    tests = [f"lower(trim({value})) = lower({literal_sql})"]
    if isinstance(canonical_value := _canonicalize_value(text), Decimal):
        tests.append(f"TRY_CAST({value} AS DOUBLE) = TRY_CAST('{canonical_value}' AS DOUBLE)")
    elif get_type_kind(table.target_types[0]) == "date":
        tests.append(f"t0 = TRY_CAST({literal_sql} AS {table.target_types[0].sql('duckdb')})")
    query = f"SELECT DISTINCT {value} FROM {table.relation} WHERE {' OR '.join(tests)}"
    return [similar for (similar,) in table.backend.fetch(query)]


def build_variant_notes(values: Sequence[str], label: str) -> list[str]:
    """Return notes on case variants and empty text, since the values of a typed table are not normalized."""
    variants = defaultdict(list)
    for value in values:
        variants[value.strip().lower()].append(value)
    notes = [
        f"In {label}, {format_names(group)} count as different values. If they are one, mine lower(trim({label}))."
        for group in variants.values()
        if len(group) > 1
    ][:1]
    if "" in variants:
        notes.append(f"In {label}, empty text counts as a value. If it means missing, use `where`.")
    return notes


@dataclass(frozen=True)
class Binary(Target):
    """Find subgroups in which one value is more or less frequent than in the table.

    The measures are `wracc` (the default), `binomial`, `lift`, `chi2` and `information_gain`.
    The default direction is "high".

    Parameters
    ----------
    expression : str
        A column name or a SQL expression. Rows in which it is NULL or NaN are dropped.
    value : object, optional
        The positive value. By default it is true or 1, or else the rarer of two values.

    Raises
    ------
    TargetError
        During a run, if `expression` is constant, never equals `value`, or has more than two values and
        `value` is None.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "status": ["left", "left", "active", "paused"]})
    >>> sqlsd.evaluate(table, sqlsd.Binary("status", "left"), "age < 30")["rate"].tolist()
    [1.0]
    """

    expression: str
    value: object = None

    default_direction = "high"
    default_strategy = "lbfb"
    allows_all_intervals = True
    statistics = ("positives", "negatives", "rate")
    # A formula takes the names of the hits and the misses. It must rise with the former and fall with the latter.
    measures: ClassVar[Mapping[str, MeasureDefinition[Callable[[str, str], str]]]] = {
        "wracc": MeasureDefinition(lambda hits, _: f"{render_scaled_difference(hits)} / (table_size * table_size)"),
        "binomial": MeasureDefinition(
            lambda hits, _: f"quantize({render_scaled_difference(hits)} / sqrt(size) / (table_size * sqrt(table_size)))"
        ),
        "lift": MeasureDefinition(lambda hits, _: f"{hits} * table_size / (size * table_{hits})"),
        "chi2": MeasureDefinition(
            lambda hits, _: (
                f"{render_scaled_difference(hits)} * abs({render_scaled_difference(hits)})"
                " / (size * (table_size - size)) * (table_size / (table_positives * table_negatives))"
            )
        ),
        "information_gain": MeasureDefinition(_render_information_gain),
    }
    presentation = Presentation(
        [ResultColumn("positives", "BIGINT"), *ResultColumn("rate", "DOUBLE", "rate", SHARE_FORMAT).pair_with_table()],
        HeadlineStatistic("rate", "rate of {target}", is_share=True),
        chart="rate_bars",
        extra_charts=["roc"],
    )
    command_line = CommandLineForm(
        is_kind=True, options={"value": ("TEXT", "The target's value that counts as positive.")}
    )

    def __post_init__(self) -> None:
        # `value` is matched as text, so any type that JSON cannot store is converted to text.
        value = self.value.item() if isinstance(self.value, np.integer | np.bool_) else self.value
        object.__setattr__(self, "value", value if isinstance(value, str | int | float | None) else str(value))
        object.__setattr__(self, "expression", normalize_expression(self.expression))

    def get_expressions(self) -> Sequence[str]:
        return [self.expression]

    def _resolve_positive_value(self, table: InputTable, values: Sequence[str]) -> tuple[str, list[str]]:
        """Return the positive value as text, and a note if it was chosen by frequency."""
        if self.value is not None:
            text, candidates = str(self.value), set(values)
            if text not in values and len(values) == _MAX_FETCHED_VALUES:
                candidates.update(_fetch_similar_values(table, text))
            if text in candidates:
                return text, []
            matches = [value for value in candidates if _canonicalize_value(value) == _canonicalize_value(text)]
            if len(matches) != 1:
                raise TargetError(f'{self.expression} is never "{self.value}". Its values are {format_names(values)}.')
            return matches[0], []
        if len(values) > 2:
            raise TargetError(
                f"{self.expression} has more than two values. Name one as `value`: {format_names(values)}."
            )
        if set(map(_canonicalize_value, values)) <= {0, 1} and get_type_kind(table.target_types[0]) != "text":
            return max(values, key=lambda value: _canonicalize_value(value) == 1), []
        return values[-1], [f'The target is {self.expression} = "{values[-1]}", the rarer of its two values.']

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        values = list(fetch_value_sizes(table, self.expression, _MAX_FETCHED_VALUES))
        value, notes = self._resolve_positive_value(table, values)
        literal_sql = build_literal(value, table.target_types[0]).sql("duckdb")
        sums = {"positives": build_count(f"t0 = {literal_sql}")}
        return FittedTarget(
            target=replace(self, value=value),
            label=self.expression if literal_sql == "TRUE" else f"{self.expression} = {literal_sql}",
            measure=measure,
            direction=direction,
            definition=self.measures[measure],
            directed_measures=[
                DirectedMeasure(self.measures[measure].formula(*classes), _render_argmax_totals(class_direction))
                for class_direction, classes in _CLASSES.items()
                if direction in (class_direction, "both")
            ],
            rows=table.relation,
            sums=sums,
            statistics={
                "negatives": Statistic("size - positives", is_nondecreasing=True),
                "rate": Statistic("positives / size"),
            },
            common_reported=["positives", "rate", "table_rate"],
            default_deviation="rate - table_rate",
            row_scores=[RowScore.from_indicator("positives")],
            build_response=lambda: Response.from_counts(sums, table.size),
            notes=notes + build_variant_notes(values, self.expression),
        )
