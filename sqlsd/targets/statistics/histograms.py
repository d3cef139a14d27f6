"""Histograms of a target, which the plots read in place of rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.statistics.numeric_summary import NumericSummary


@dataclass(frozen=True)
class Histogram:
    series: str
    # The index of a row's histogram bin, or NULL.
    bin_index_sql: str
    # The center of each histogram bin: x, and in two dimensions y.
    centers: Sequence[tuple[float | None, float | None]]


def build_histogram(summary: NumericSummary, series: str, max_bin_count: int = 30) -> Histogram:
    """The bin width is 1, 2 or 5 times a power of ten. The first and last bins include the outliers."""
    quantiles = summary.quantiles
    margin = (quantiles[-2] - quantiles[1]) / 2 or math.inf
    low, high = max(quantiles[0], quantiles[1] - margin), min(quantiles[-1], quantiles[-2] + margin)
    min_width = (high - low) / min(max_bin_count, max(summary.distinct_count - 1, 1)) or 1
    power = 10.0 ** math.floor(math.log10(min_width))
    width = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= min_width * 0.999)
    offset = math.floor(low / width + 0.5)
    last_index = math.floor(high / width + 0.5) - offset
    index_sql = f"floor({summary.value} / {render_double_literal(width)} + 0.5) - {render_double_literal(offset)}"
    centers = [((offset + index) * width, None) for index in range(last_index + 1)]
    return Histogram(series, f"least(greatest({index_sql}, 0), {last_index})", centers)


def build_2d_histogram(x_summary: NumericSummary, y_summary: NumericSummary, series: str) -> Histogram:
    x, y = build_histogram(x_summary, series, 16), build_histogram(y_summary, series, 16)
    centers = [(x_center, y_center) for x_center, _ in x.centers for y_center, _ in y.centers]
    return Histogram(series, f"{x.bin_index_sql} * {len(y.centers)} + {y.bin_index_sql}", centers)
