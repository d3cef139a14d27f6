"""Winsorizes a numeric input, so that a few outliers cannot decide a test."""

import math
from dataclasses import dataclass

from sqlsd.backends.base import Backend
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.templates import render_template
from sqlsd.targets.statistics.numeric_summary import NumericSummary
from sqlsd.utils.numbers import round_significant


@dataclass(frozen=True)
class WinsorizedInput:
    # Standardized to a mean of about 0 and a variance of about 1.
    value: str
    max_abs_value: float
    # In the input's unit, the winsorized value is `center + scale * value`.
    center: float
    scale: float


def winsorize_input(backend: Backend, summary: NumericSummary, keeps_small_subgroups: bool = False) -> WinsorizedInput:
    """Winsorize 1% of each tail, or to keep small subgroups 0.1% and at least 3 rows.

    Rows at the median do not count, since they may be nearly all rows.
    """
    size, median = summary.size - summary.median_weight, render_double_literal(summary.median)
    tail_size = max(3, math.ceil(size / 1000)) if keeps_small_subgroups else math.ceil(size / 100)
    tail_size = min(tail_size, math.ceil(size / 100), (size - 1) // 2)
    query = render_template(
        "targets/winsor_limits", value_ranks=summary.value_ranks, size=summary.size, tail_size=tail_size, median=median
    )
    ((low, high, mean, mean_square),) = backend.fetch(query)
    std = round_significant(math.sqrt(mean_square - mean**2))
    offset = round(mean / std, 5)
    clipped = f"least(greatest({summary.value}, {render_double_literal(low)}), {render_double_literal(high)})"
    value = f"(({clipped} - {median}) / {render_double_literal(std)} - {render_double_literal(offset)})"
    return WinsorizedInput(value, 1.01 * (high - low) / std, summary.median + offset * std, std)
