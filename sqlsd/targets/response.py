"""What a list of findings has to explain: one or more numbers per row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlsd.engine.encoding.packing import TOTAL_BITS
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.formulas.sums import Sum, build_fixed_point_sum, get_limb_bits


def _choose_scale(size: int) -> int:
    """Return the integer that stands for 1. A total of fitted values up to 4 still fits a BIGINT."""
    return 2 ** min(30, TOTAL_BITS - size.bit_length() - 2)


@dataclass(frozen=True)
class Response:
    # A sum of one limb per score. An indicator is 0 or 1, and any other score lies between -scale and scale.
    sums: Mapping[str, Sum]
    scale: int
    # Whether the scores are indicators, which are modeled by logistic regression.
    is_binomial: bool
    # Less than the number of scores, if they add up to a constant.
    degrees_of_freedom: int
    # From 0 to `scale`: what a row's expected score is proportional to. None means the same for all rows.
    exposure: Sum | None = None
    # If above 1, a weighted row is one observation and not several, and this is the largest weight.
    max_weight: int = 1
    # For a change with a direction: the mean score of rows that did not change is minus this.
    trend: float = 0.0
    # Whether large contributors matter more than significant ones, and are listed even if chance explains them.
    is_accounting: bool = False

    @classmethod
    def from_counts(cls, counts: Mapping[str, Sum], size: int) -> Response:
        """`counts` is one indicator, or one for each of three or more classes."""
        return cls(counts, _choose_scale(size), True, max(1, len(counts) - 1))

    @classmethod
    def from_fixed_point_sums(
        cls, sums: Sequence[Sum], size: int, constraint_count: int = 0, trend: float = 0.0
    ) -> Response:
        """`trend` is in the unit of the first sum."""
        factor = render_double_literal(math.ldexp(scale := _choose_scale(size), -get_limb_bits(size)))
        scores = {f"response_{index}": Sum((f"round({sum_.limbs[0]} * {factor})",)) for index, sum_ in enumerate(sums)}
        trend = math.ldexp(trend / sums[0].factors[0], -get_limb_bits(size))
        return cls(scores, scale, False, len(sums) - constraint_count, trend=trend)

    @classmethod
    def from_values(cls, values: Sequence[str], max_abs_value: float, size: int, constraint_count: int = 0) -> Response:
        sums = [build_fixed_point_sum(value, max_abs_value, max_abs_value, size) for value in values]
        return cls.from_fixed_point_sums(sums, size, constraint_count)

    def with_exposure(self, value: str, max_value: float) -> Response:
        return replace(self, exposure=Sum((f"round({value} * {render_double_literal(self.scale / max_value)})",)))

    @property
    def observed_scale(self) -> int:
        return 1 if self.is_binomial else self.scale

    @property
    def all_sums(self) -> dict[str, Sum]:
        return {**self.sums, **({"exposure": self.exposure} if self.exposure else {})}

    @property
    def exposure_column(self) -> str:
        return "exposure" if self.exposure else "size"
