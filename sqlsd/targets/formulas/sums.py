"""The sums that define a target. They are integers, so no result depends on the order of the additions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from sqlsd.engine.encoding.packing import TOTAL_BITS
from sqlsd.sqlgen.expressions import render_double_literal


@dataclass(frozen=True)
class Sum:
    """A sum stored in one or more BIGINT limbs. A limb is SQL for one row's term, and has a scale factor."""

    limbs: tuple[str, ...]
    factors: tuple[float, ...] = (1.0,)
    is_nondecreasing: bool = True
    # No row changes the sum by more than the row adds to this formula.
    variation_limit: str | None = None
    # Limits the terms of a single limb, so that several sums can be packed into one column.
    max_abs_term: int | None = None

    def get_columns(self, name: str) -> list[str]:
        return [name] if len(self.limbs) == 1 else [f"{name}_{index}" for index in range(len(self.limbs))]

    def compute_value(self, name: str, totals: Mapping[str, int]) -> float:
        return sum(totals[column] * factor for column, factor in zip(self.get_columns(name), self.factors, strict=True))

    def render_value(self, name: str, render_total: Callable[[str], str]) -> str:
        """Return SQL for the sum as a DOUBLE, given SQL for the total of a column."""
        terms = [
            f"CAST({render_total(column)} AS DOUBLE)" + ("" if factor == 1 else f" * {render_double_literal(factor)}")
            for column, factor in zip(self.get_columns(name), self.factors, strict=True)
        ]
        return f"({' + '.join(terms)})"


@dataclass(frozen=True)
class Statistic:
    """A formula over sums and other statistics. The other fields, which are as in `Sum`, tighten its interval."""

    formula: str
    is_nondecreasing: bool = False
    variation_limit: str | None = None


def render_scaled_difference(name: str) -> str:
    """Return the formula for a sum's observed minus its expected total, times the table's size."""
    return f"({name} * table_size - size * table_{name})"


def build_count(condition: str) -> Sum:
    return Sum((f"CASE WHEN {condition} THEN 1 ELSE 0 END",), max_abs_term=1)


def get_limb_bits(size: int) -> int:
    return min(TOTAL_BITS - size.bit_length(), 52)


def build_fixed_point_sum(
    value: str, max_abs_value: float, precision: float, size: int, is_nondecreasing: bool = False
) -> Sum:
    """Return the sum of a real `value` over up to `size` rows, with each term accurate to `precision`."""
    limb_bits, exponent = get_limb_bits(size), math.frexp(max_abs_value)[1]
    limb_count = max(1, math.ceil((exponent - math.log2(precision)) / limb_bits))
    factors = tuple(2.0 ** (exponent - number * limb_bits) for number in range(1, limb_count + 1))
    limbs, remainder = [], value
    for factor in factors:
        # Scaling by a power of two and subtracting a rounded part are both exact.
        scale = render_double_literal(1 / factor)
        limbs.append(f"round(({remainder}) * {scale})")
        remainder = f"{value} - round(({value}) * {scale}) * {render_double_literal(factor)}"
    return Sum(tuple(limbs), factors, is_nondecreasing)


def build_variation_sum(magnitude: str, max_value: float, tolerance: float, size: int) -> Sum:
    """Return a sum that only bounds read. A row adds at least `magnitude`, and about `tolerance` more."""
    unit = 2.0 ** math.floor(math.log2(tolerance))
    padded, max_abs_term = f"({magnitude} + {render_double_literal(unit)})", math.ceil(max_value / unit) + 2
    if (max_abs_term * size).bit_length() > TOTAL_BITS:
        return build_fixed_point_sum(padded, max_value + unit, unit / 2, size, is_nondecreasing=True)
    return Sum((f"round({padded} * {render_double_literal(1 / unit)})",), (unit,), max_abs_term=max_abs_term)


def build_row_score_sums(value: str, max_abs_value: float, size: int, precision: float | None = None) -> dict[str, Sum]:
    """Return the sums that `STORED_ROW_SCORE` reads, for a row score that is none of the target's other sums."""
    total = build_fixed_point_sum(value, max_abs_value, precision or max_abs_value * 2**-30, size)
    square, max_square, max_cube = f"pow({value}, 2)", max_abs_value**2, max_abs_value**3
    return {
        "score": replace(total, variation_limit="score_magnitude"),
        "score_magnitude": build_variation_sum(f"abs({value})", max_abs_value, max_abs_value * 2**-14, size),
        "score_squares": build_fixed_point_sum(square, max_square, max_square * 2**-30, size, is_nondecreasing=True),
        "score_cubes": build_fixed_point_sum(f"{square} * {value}", max_cube, max_cube * 2**-30, size),
    }
