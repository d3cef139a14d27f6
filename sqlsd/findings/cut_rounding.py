"""Replaces each cut point with the roundest number that selects the same rows."""

import math
from collections.abc import Generator, Sequence
from datetime import timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from sqlsd.engine.aggregation.filters import render_key_predicate
from sqlsd.engine.encoding.keys import EPOCH
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import RANGE_OPERATORS, Condition, Description, Operator, remove_condition
from sqlsd.language.types import DATES, FLOATS, Descriptor, Type

_TIME_STEPS_MICROSECONDS = [86_400e6, 3_600e6, 1_800e6, 600e6, 60e6, 1e6, 1e3]


def _iterate_round_numbers(near: float, descriptor: Descriptor, rounds_up: bool) -> Generator[float]:
    """The nearest number on one side for each degree of roundness, the roundest first."""
    yield 0.0
    value = Decimal(str(np.float32(near)) if descriptor.type.this == Type.FLOAT else repr(near))
    finest = value.adjusted() - 16 if descriptor.type.this in FLOATS else -descriptor.scale
    for power in range(value.adjusted() + 1, finest - 1, -1):
        for step in (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1))[: 1 + (power > finest)]:
            number = float((value / step).to_integral_value(ROUND_CEILING if rounds_up else ROUND_FLOOR) * step)
            yield (float(np.float32(number)) if descriptor.type.this == Type.FLOAT and abs(number) < 3e38 else number)


def _iterate_round_timestamps(near: float, descriptor: Descriptor, rounds_up: bool) -> Generator[float]:
    unit = 1e6 if descriptor.type.this == Type.DATE else 1.0
    if descriptor.type.this in DATES:
        timestamp = EPOCH + timedelta(microseconds=near * unit)
        month = timestamp.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        next_month = (month + timedelta(days=32)).replace(day=1)
        for start, end in (
            (month.replace(month=1), month.replace(month=1, year=month.year + 1)),
            (month, next_month),
        ):
            yield (((end if rounds_up and start < timestamp else start) - EPOCH) // timedelta(microseconds=1)) / unit
    for step in _TIME_STEPS_MICROSECONDS[: 1 if descriptor.type.this == Type.DATE else None]:
        yield (math.ceil if rounds_up else math.floor)(near * unit / step) * step / unit


def iterate_round_keys(key: float, descriptor: Descriptor, rounds_up: bool) -> Generator[float]:
    is_time = descriptor.type.this in DATES | {Type.TIME}
    return (_iterate_round_timestamps if is_time else _iterate_round_numbers)(key, descriptor, rounds_up)


def _find_roundest_key(
    condition: Condition, descriptor: Descriptor, nearest_included_key: float, nearest_excluded_key: float
) -> float:
    # A strict limit may sit on the key outside, and any other on the key inside.
    near, far = (
        (nearest_excluded_key, nearest_included_key)
        if condition.operator == Operator.GREATER
        else (nearest_included_key, nearest_excluded_key)
    )
    if not math.isfinite(near) or not math.isfinite(far):
        return condition.keys[0]
    return next(
        (key for key in iterate_round_keys(near, descriptor, far > near) if near <= key < far or far < key <= near),
        near,
    )


def _simplify_two_valued(table: EncodedTable, condition: Condition) -> Condition:
    """Return an equality if the condition selects one value of a numeric column that has only two."""
    index, keys = condition.column_index, table.blocks.get_exact_keys(condition.column_index)
    if condition.operator in RANGE_OPERATORS and len(keys) == 2:
        ((low, high),) = condition.to_key_ranges()
        if len(selected := [key for key in keys if low <= key <= high]) == 1:
            return Condition(index, Operator.EQUAL, tuple(selected))
    return condition


def format_cut_points(table: EncodedTable, descriptions: Sequence[Description]) -> list[Description]:
    """Move one cut point of each description at a time, since it changes which rows the others exclude."""
    rounded = [
        tuple(_simplify_two_valued(table, condition) for condition in description) for description in descriptions
    ]
    for position in range(max(map(len, rounded), default=0)):
        conditions = {
            index: condition
            for index, description in enumerate(rounded)
            for condition in description[position : position + 1]
            if condition.operator in RANGE_OPERATORS and not table.encoders[condition.column_index].has_codes
        }
        aggregates = []
        for index, condition in conditions.items():
            key, is_included = f"v{condition.column_index}", render_key_predicate((condition,))
            others = render_key_predicate(remove_condition(rounded[index], condition))
            inside, outside = ("max", "min") if condition.operator == Operator.LESS_EQUAL else ("min", "max")
            aggregates.append(f"{inside}(CASE WHEN {others} AND {is_included} THEN {key} END)")
            aggregates.append(f"{outside}(CASE WHEN {others} AND NOT ({is_included} OR isnan({key})) THEN {key} END)")
        keys = table.backend.fetch(f"SELECT {', '.join(aggregates)} FROM {table.relation}")[0] if conditions else ()
        for (index, condition), included, excluded in zip(conditions.items(), keys[::2], keys[1::2], strict=True):
            if excluded is not None:
                cut_point = _find_roundest_key(
                    condition, table.encoders[condition.column_index].descriptor, included, excluded
                )
                before, after = rounded[index][:position], rounded[index][position + 1 :]
                rounded[index] = (*before, condition._replace(keys=(cut_point,)), *after)
    return rounded
