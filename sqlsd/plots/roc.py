"""Subgroups in ROC space, from the columns `positives` and `table_rate`."""

import math

import pandas as pd

from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import (
    BLUE,
    DARK_GRAY,
    HOLLOW_CAPTION,
    WIDTH,
    alt,
    build_layer,
    encode_axis,
    encode_significance,
)
from sqlsd.plots.result_view import ResultView

_MAX_DOTS, _MAX_LABELS = 2000, 10


def _select_labeled_dots(dots: pd.DataFrame) -> pd.DataFrame:
    """Return the best dots, except those whose label would overlap an earlier one."""
    indexes: list[int] = []
    positions = dots[["x", "y"]].head(_MAX_LABELS).to_numpy() * WIDTH
    for index, position in enumerate(positions):
        if all(math.dist(position, positions[other_index]) > 14 for other_index in indexes):
            indexes.append(index)
    return dots.iloc[indexes]


def plot_roc_space(view: ResultView) -> Chart:
    subgroups, table_size = view.subgroups.head(_MAX_DOTS), view.run["rows"]
    table_positives = round(subgroups.table_rate.iloc[0] * table_size)
    dots = subgroups[["rank"]].assign(
        x=(subgroups["size"] - subgroups.positives) / (table_size - table_positives),
        y=subgroups.positives / table_positives,
        is_insignificant=view.is_insignificant,
    )
    x = encode_axis(alt.X, "x", "share of the negatives covered (false positive rate)", [0, 1], format="%")
    y = encode_axis(alt.Y, "y", "share of the positives covered (true positive rate)", [0, 1], format="%")
    size, opacity = (70, 1) if len(dots) <= 50 else (18, 0.5)
    points = build_layer(dots).mark_point(size=size, opacity=opacity, stroke=BLUE, strokeWidth=1.5)
    layers = [
        build_layer([{"x": 0, "y": 0}, {"x": 1, "y": 1}]).mark_line(color=DARK_GRAY, strokeDash=[4, 3], strokeWidth=1),
        points.encode(fill=encode_significance()),
        build_layer(_select_labeled_dots(dots)).mark_text(dy=-12, fontWeight="bold").encode(text="rank:Q"),
    ]
    caption = "Each dot is a subgroup, and the best carry their rank. The diagonal is the whole table's rate."
    if dots.is_insignificant.any():
        caption += f" {HOLLOW_CAPTION}"
    if len(dots) < len(view.subgroups):
        caption += f" These are the first {len(dots):,} of {len(view.subgroups):,}."
    return Chart(alt.layer(*layers).encode(x=x, y=y).properties(width=WIDTH, height=WIDTH), caption)
