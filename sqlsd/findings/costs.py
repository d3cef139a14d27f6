"""The cost of a description, in nats: its weighted Bonferroni correction, which prefers plain descriptions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import RANGE_OPERATORS, Description, Operator

MAX_SET_SIZE = 20
# Neighboring cut points select nearly the same rows, so more of them add little to what chance can find.
_MAX_CUT_POINT_COUNT = 50
# Each further condition must raise the gain by about this share, however significant it is.
_COMPLEXITY_PENALTY = 0.1


@dataclass(frozen=True)
class DescriptionCosts:
    table: EncodedTable
    column_indexes: Sequence[int]
    # The signs that a finding's deviation may have.
    signs: Sequence[int]
    # By column, the design effect by which chance gains exceed those of independent rows.
    column_factors: Sequence[float] | None = None
    # Whether IN and <> are offered.
    has_sets: bool = True

    def iterate_offered_conditions(self) -> Iterator[tuple[int, Operator, int]]:
        """Yield the column index, the operator and the number of values of each kind of condition."""
        nullable_indexes = set(self.table.blocks.nullable_columns)
        for index in self.column_indexes:
            descriptor, key_count = self.table.encoders[index].descriptor, self.table.blocks.min_key_counts[index]
            operators = [Operator.LESS_EQUAL, Operator.GREATER_EQUAL] if descriptor.is_ordered else [Operator.EQUAL]
            # A part of a date is NULL only where the date is.
            operators += [Operator.IS_NULL, Operator.IS_NOT_NULL] * (index in nullable_indexes and not descriptor.part)
            operators += [Operator.NOT_EQUAL] * (self.has_sets and not descriptor.is_ordered and key_count > 2)
            yield from ((index, operator, 1) for operator in operators)
            if self.has_sets and not descriptor.is_ordered:
                yield from ((index, Operator.IN, size) for size in range(2, min(key_count - 2, MAX_SET_SIZE) + 1))

    def get_condition_cost(self, column_index: int, operator: Operator, value_count: int) -> float:
        key_count = max(self.table.blocks.min_key_counts[column_index], value_count, 2)
        if operator in RANGE_OPERATORS:
            choice_count = 2 * min(key_count - 1, _MAX_CUT_POINT_COUNT)
        elif operator in (Operator.EQUAL, Operator.IN):
            choice_count = math.comb(key_count, value_count) * 2**value_count
        else:
            choice_count = 4 * key_count if operator == Operator.NOT_EQUAL else 4
        factor = 1 if self.column_factors is None else self.column_factors[column_index]
        return math.log(2 * len(self.column_indexes) * choice_count) * factor

    @staticmethod
    def get_condition_penalty(operator: Operator, value_count: int) -> float:
        return _COMPLEXITY_PENALTY * (1.5 if operator == Operator.NOT_EQUAL else 1 + 0.25 * (max(value_count, 1) - 1))

    def compute_cost(self, description: Description, added_count: int = 0) -> float:
        """With `added_count`, return what remains of the cost of a longer description without its new conditions."""
        cost = sum(self.get_condition_cost(index, operator, len(keys)) for index, operator, keys in description)
        # The order of the conditions is no choice.
        return cost - math.lgamma(len(description) + added_count + 1) + math.log(len(self.signs))

    def compute_divisor(self, description: Description) -> float:
        penalties = (self.get_condition_penalty(operator, len(keys)) for _, operator, keys in description)
        return 1 - _COMPLEXITY_PENALTY + sum(penalties)

    def compute_merit(self, description: Description, gain: float, priority: float = 1.0) -> float:
        """Rounded, so that equally good descriptions tie. sql/findings/best_conditions.sql sorts by the same."""
        net_gain = gain - self.compute_cost(description)
        return round(min(net_gain / priority, net_gain * priority / self.compute_divisor(description)), 6)
