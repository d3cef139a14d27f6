"""Two-dimensional histograms of the target's arguments `x` and `y`: the subgroup as dots over the table as tiles."""

from collections.abc import Sequence
from typing import Any

from sqlsd.plots.chart import Chart
from sqlsd.plots.histograms import OUTLIER_CAPTION, compute_histogram_domain, infer_histogram_bin_width
from sqlsd.plots.primitives import BLUE, DARK_GRAY, SUBGROUP, TABLE, WIDTH, alt, build_layer, encode_axis, encode_color
from sqlsd.plots.result_view import TABLE_RANK, ResultView

_HEIGHT = 260


def plot_heatmap(view: ResultView, rank: int, overlays: Sequence[Any] = (), overlay_caption: str = "") -> Chart:
    table = view.get_histogram(TABLE_RANK)[["x", "y", "share"]]
    x_domain, y_domain = compute_histogram_domain(table.x), compute_histogram_domain(table.y)
    x_step, y_step = infer_histogram_bin_width(table.x), infer_histogram_bin_width(table.y)
    x = encode_axis(alt.X, "x", view.target_arguments["x"], x_domain, grid=False)
    y = encode_axis(alt.Y, "y", view.target_arguments["y"], y_domain, _HEIGHT, grid=False)
    tiles = table.assign(scope=TABLE, x=table.x - x_step / 2, x2=table.x + x_step / 2)
    tiles = tiles.assign(y=table.y - y_step / 2, y2=table.y + y_step / 2)
    dots = view.get_histogram(rank)[["x", "y", "share"]].assign(scope=SUBGROUP)
    diameter = min(WIDTH * x_step / (x_domain[1] - x_domain[0]), _HEIGHT * y_step / (y_domain[1] - y_domain[0]), 40)
    opacity = alt.Opacity("share:Q", scale=alt.Scale(type="sqrt", range=[0.12, 1]), legend=None)
    size = alt.Size("share:Q", scale=alt.Scale(range=[3, 0.9 * diameter**2]), legend=None)
    tile_layer = build_layer(tiles).mark_rect(stroke="white", strokeWidth=0.5)
    layers = [
        tile_layer.encode(x2="x2:Q", y2="y2:Q", color=encode_color(), opacity=opacity),
        build_layer(dots).mark_circle(opacity=0.85).encode(color=encode_color(), size=size),
        *overlays,
    ]
    caption = "Darker cells hold more of the table's rows, and larger dots more of the subgroup's."
    heatmap = alt.layer(*(layer.encode(x=x, y=y) for layer in layers)).properties(width=WIDTH, height=_HEIGHT)
    return Chart(heatmap, f"{caption}{overlay_caption} {OUTLIER_CAPTION}")


def plot_regression_heatmap(view: ResultView, rank: int) -> Chart:
    """Add the lines in the columns `slope` and `intercept`, and in their `table_` counterparts."""
    subgroup, x_domain, lines = view.get_subgroup(rank), compute_histogram_domain(view.get_histogram(TABLE_RANK).x), []
    for prefix, style in (("table_", {"color": DARK_GRAY, "strokeDash": [5, 3]}), ("", {"color": BLUE})):
        endpoints = [{"x": x, "y": subgroup[f"{prefix}intercept"] + subgroup[f"{prefix}slope"] * x} for x in x_domain]
        lines.append(build_layer(endpoints).mark_line(clip=True, **style))
    return plot_heatmap(view, rank, lines, " The solid line is the subgroup's fit, and the dashed line the table's.")
