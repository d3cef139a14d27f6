"""Histograms of a number, or of a label's position: the subgroup's over the table's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sqlsd.plots.bars import plot_arm_bars
from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import (
    GRAY,
    ORANGE,
    SCOPE_COLORS,
    SUBGROUP,
    TABLE,
    WIDTH,
    alt,
    build_layer,
    encode_axis,
    encode_color,
)
from sqlsd.plots.result_view import TABLE_RANK, ResultView
from sqlsd.plots.text import format_count

OUTLIER_CAPTION = "The outermost cells also hold any values beyond them."
_ARMS = ("test", "control")


def infer_histogram_bin_width(centers: pd.Series) -> float:
    """Return the minimum distance between centers, since empty histogram bins are not stored."""
    return float(min(np.diff(np.unique(centers)), default=1))


def compute_histogram_domain(centers: pd.Series) -> list[float]:
    half_width = infer_histogram_bin_width(centers) / 2
    return [float(centers.min()) - half_width, float(centers.max()) + half_width]


def _build_overlay(histograms: Sequence[pd.DataFrame], colors: Mapping[str, str], step: float, max_share: float) -> Any:
    """Overlay the first histogram, as narrow bars, on the second. `step` is the width of a histogram bin."""
    bars = [
        histogram[["share"]].assign(scope=scope, start=histogram.x - step * radius, end=histogram.x + step * radius)
        for histogram, scope, radius in zip(histograms, colors, (0.24, 0.47), strict=True)
    ]
    y = encode_axis(alt.Y, "share", "share of the rows", [0, max_share * 1.05], format="~%", tickCount=4)
    layer = build_layer(pd.concat(bars[::-1])).mark_rect()
    return layer.encode(x2="end:Q", y=y, y2=alt.datum(0), color=encode_color(colors))


def _build_table_overlay(view: ResultView, rank: int, series: str, step: float, x: Any) -> Any:
    histograms = view.get_histogram(rank, series), view.get_histogram(TABLE_RANK, series)
    max_share = max(share for histogram in histograms for share in histogram.share)
    return _build_overlay(histograms, SCOPE_COLORS, step, max_share).encode(x=x).properties(width=WIDTH, height=190)


def plot_histogram(view: ResultView, rank: int) -> Chart:
    (series,), centers = view.series, view.get_histogram(TABLE_RANK).x
    x = encode_axis(alt.X, "start", series, compute_histogram_domain(centers), grid=False)
    return Chart(_build_table_overlay(view, rank, series, infer_histogram_bin_width(centers), x), OUTLIER_CAPTION)


def plot_position_histogram(view: ResultView, rank: int, label: str) -> Chart:
    max_position = int(view.get_histogram(TABLE_RANK).x.max())
    ticks = list(range(1, max_position + 1)) if max_position <= 15 else [1, *range(5, max_position + 1, 5)]
    title = f"place of {label} (1 is first)"
    x = encode_axis(alt.X, "start", title, [0.5, max_position + 0.5], grid=False, values=ticks, format="d")
    mean, table_mean = view.compute_series_means(rank, label)
    caption = f"The mean place of {label} is {mean:.1f} here, against {table_mean:.1f} in the whole table."
    if np.isnan(mean):
        caption = f"Nobody in the subgroup ranks {label}."
    return Chart(_build_table_overlay(view, rank, label, 1, x), caption)


def plot_arm_histograms(view: ResultView, rank: int) -> Chart:
    """Plot test over control, for the subgroup and for the table. For a constant metric, plot the arms' sizes."""
    subgroup, arguments, centers = view.get_subgroup(rank), view.target_arguments, view.get_histogram(TABLE_RANK).x
    if centers.nunique() == 1:
        return plot_arm_bars(view, rank)
    ranks = {SUBGROUP: rank, TABLE: TABLE_RANK}
    histograms = {scope: [view.get_histogram(ranks[scope], arm) for arm in _ARMS] for scope in ranks}
    max_share = max(share for pair in histograms.values() for histogram in pair for share in histogram.share)
    x = encode_axis(alt.X, "start", arguments["metric"], compute_histogram_domain(centers), grid=False)
    panels = [
        _build_overlay(pair, {"Test": ORANGE, "Control": GRAY}, infer_histogram_bin_width(centers), max_share)
        .encode(x=x)
        .properties(width=WIDTH, height=110, title=alt.Title(scope, fontSize=12, offset=4, frame="group"))
        for scope, pair in histograms.items()
    ]
    test_size, control_size = (format_count(int(subgroup[f"{arm}_size"]), "row") for arm in _ARMS)
    caption = (
        f"Test is {arguments['test']} ({test_size} of the subgroup), "
        f"and control is {arguments['control']} ({control_size}). {OUTLIER_CAPTION}"
    )
    return Chart(alt.vconcat(*panels, spacing=12), caption)
