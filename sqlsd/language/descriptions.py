"""Descriptions as the search sees them: conditions on column indexes and order-preserving keys."""

import math
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

# A closed range of keys. The key of NULL is NaN, which SQL sorts above infinity.
type KeyRange = tuple[float, float]


class Operator(IntEnum):
    """In the order in which conditions on one column are written, and ties between them are broken."""

    GREATER_EQUAL = 0
    GREATER = 1
    LESS_EQUAL = 2
    EQUAL = 3
    IN = 4
    NOT_EQUAL = 5
    IS_NULL = 6
    IS_NOT_NULL = 7


SYMBOLS = dict(zip(Operator, (">=", ">", "<=", "=", "IN", "<>", "IS NULL", "IS NOT NULL"), strict=True))
RANGE_OPERATORS = frozenset({Operator.GREATER_EQUAL, Operator.GREATER, Operator.LESS_EQUAL})


def get_next_key(key: float) -> float:
    return math.nextafter(key, math.inf)


def get_previous_key(key: float) -> float:
    return math.nextafter(key, -math.inf)


class Condition(NamedTuple):
    column_index: int
    operator: Operator
    keys: tuple[float, ...] = ()

    def to_key_ranges(self) -> list[KeyRange]:
        """Return the keys that the condition selects, ascending. The engine knows operators only by this."""
        match self.operator:
            case Operator.GREATER_EQUAL:
                return [(self.keys[0], math.inf)]
            case Operator.GREATER:
                return [(get_next_key(self.keys[0]), math.inf)]
            case Operator.LESS_EQUAL:
                return [(-math.inf, self.keys[0])]
            case Operator.EQUAL | Operator.IN:
                return [(key, key) for key in self.keys]
            case Operator.NOT_EQUAL:
                return [(-math.inf, get_previous_key(self.keys[0])), (get_next_key(self.keys[0]), math.inf)]
            case Operator.IS_NULL:
                return [(math.nan, math.nan)]
            case Operator.IS_NOT_NULL:
                return [(-math.inf, math.inf)]


# Sorted, so that equal conjunctions are equal tuples.
type Description = tuple[Condition, ...]
# A description in one replicate of the table.
type DescriptionId = tuple[int, Description]
# The selected key ranges by column index.
type KeyFilter = dict[int, list[KeyRange]]


def build_key_filter(description: Description) -> KeyFilter:
    key_filter: KeyFilter = {}
    for condition in description:
        ranges = condition.to_key_ranges()
        if (previous_ranges := key_filter.get(condition.column_index)) is not None:
            ranges = [
                (max(low, other_low), min(high, other_high))
                for low, high in previous_ranges
                for other_low, other_high in ranges
                if low <= other_high and other_low <= high
            ]
        key_filter[condition.column_index] = ranges
    return key_filter


def build_interval_edges(ranges: Iterable[KeyRange]) -> list[float]:
    """Return the largest key of each interval that lies wholly inside or outside of each range. NaN is last."""
    edges = {math.inf}
    for low, high in ranges:
        if low <= high:
            edges.update((high, get_previous_key(low)) if low > -math.inf else (high,))
    return [*sorted(edges), math.nan]


def _merge_conditions(old: Condition, new: Condition) -> Condition | None:
    """Return the one condition that is equivalent to both, if any. `new` keeps some of the rows of `old`."""
    if old.operator == new.operator and old.operator in RANGE_OPERATORS:
        return min(old, new) if new.operator == Operator.LESS_EQUAL else max(old, new)
    if old.operator == Operator.IS_NOT_NULL or new.operator in (Operator.EQUAL, Operator.IN):
        return new
    if old.operator == Operator.IN and new.operator == Operator.NOT_EQUAL:
        keys = tuple(key for key in old.keys if key not in new.keys)
        return Condition(old.column_index, Operator.IN if keys[1:] else Operator.EQUAL, keys)
    return None


def add_conditions(parent: Description, *new_conditions: Condition) -> Description:
    """Return the parent with more conditions, each merged with those on its column where it can be."""
    conditions = list(parent)
    for new in new_conditions:
        for old in [condition for condition in conditions if condition.column_index == new.column_index]:
            if merged := _merge_conditions(old, new):
                conditions.remove(old)
                new = merged
        conditions.append(new)
    return tuple(sorted(conditions))


def remove_condition(description: Description, removed: Condition) -> Description:
    return tuple(condition for condition in description if condition != removed)


def list_generalizations(description: Description) -> list[Description]:
    """Return the descriptions that have one condition less."""
    return [remove_condition(description, condition) for condition in description]


class Candidate(NamedTuple):
    """A description with what the engine measured for it."""

    description: Description
    quality: float
    # The totals of the target's sums over its rows, the size first.
    totals: tuple[int, ...]
    # The number of refinement steps that led to it.
    depth: int = 0
    # The permuted replicate of the table that it describes, or 0 if there is only one.
    replicate_id: int = 0
    # These three describe the last refinement step, if there was one.
    parent_description: Description = ()
    parent_size: int | None = None
    column_index: int | None = None

    @property
    def size(self) -> int:
        return self.totals[0]

    @property
    def id(self) -> DescriptionId:
        return self.replicate_id, self.description

    def get_sort_key(self) -> tuple[float, int, int, Description]:
        """Sort the best first. Ties go to the larger, then to fewer conditions, then to a fixed order."""
        return -self.quality, -self.size, len(self.description), self.description
