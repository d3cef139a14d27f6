"""Heatmaps of the table `preferences`, after de Sá and others (2018)."""

from typing import Any

import numpy as np
import pandas as pd

from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import BLUE, ORANGE, SUBGROUP, TABLE, alt, build_layer, encode_pixels
from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import truncate_text
from sqlsd.targets.ranking.consensus import build_preference_matrix, compute_borda_scores

_MAX_ANNOTATED_LABELS, _MAX_DIFFERENCE_LABELS = 10, 8
_NEUTRAL_COLOR = "#f4f5f6"


def _build_matrices(view: ResultView, rank: int) -> tuple[pd.DataFrame, ...]:
    """Return the table's matrix, the subgroup's and their difference, in the table's consensus order."""
    preferences = view.tables.frames["preferences"]
    pairs = preferences[preferences["rank"] == rank]
    labels = list(dict.fromkeys([*pairs.label, *pairs.other_label]))
    columns = ("table_entry", "subgroup_entry", "difference")
    matrices = [build_preference_matrix(pairs[column].to_numpy(), len(labels)) for column in columns]
    order = np.argsort(-compute_borda_scores(matrices[0]), kind="stable")
    return tuple(pd.DataFrame(matrix, labels, labels).iloc[order, order] for matrix in matrices)


def _build_panel(matrix: pd.DataFrame, title: str, limit: float, side_length: int) -> Any:
    """The color scale runs from `-limit` to `limit`. `side_length`, in pixels, is exceeded if the labels need it."""
    count, entries = len(matrix), matrix.to_numpy()
    step = int(np.clip(side_length / count, 26 if count <= _MAX_ANNOTATED_LABELS else 10, 46))
    tiles = [
        {"x": j * step, "y": i * step, "entry": float(entries[i, j])}
        for i, j in np.argwhere(~np.isnan(entries)).tolist()
        if i != j
    ]
    names = build_layer(
        [{"name": truncate_text(name, 18), "center": (i + 0.5) * step} for i, name in enumerate(matrix.index)]
    )
    color = alt.Color(
        "entry:Q",
        scale=alt.Scale(domain=[-limit, 0, limit], range=[ORANGE, _NEUTRAL_COLOR, BLUE], interpolate="lab"),
        legend=alt.Legend(
            title=None, orient="bottom", values=[-limit, 0, limit], format=".1~f",
            gradientLength=min(count * step, 200), gradientThickness=8, labelFontSize=11,
        ),
    )  # fmt: skip
    base, font_size = build_layer(tiles).encode(**encode_pixels(x="x", y="y")), min(12, step - 1)
    is_horizontal = max(map(len, matrix.index)) * 6.5 < step
    orientation = {"baseline": "bottom"} if is_horizontal else {"angle": 270 if step < 20 else 315, "align": "left"}
    layers = [
        base.mark_square(size=(step - 1) ** 2, opacity=1, xOffset=step / 2, yOffset=step / 2).encode(color=color),
        names.mark_text(align="right", x=-6, fontSize=font_size).encode(text="name:N", **encode_pixels(y="center")),
        names.mark_text(y=-6, fontSize=font_size, **orientation).encode(text="name:N", **encode_pixels(x="center")),
    ]
    if count <= _MAX_ANNOTATED_LABELS:
        fill = alt.when(f"abs(datum.entry) > {0.75 * limit}").then(alt.value("white")).otherwise(alt.value("black"))
        annotations = base.mark_text(dx=step / 2, dy=step / 2, fontSize=11 if step >= 34 else 9)
        layers.append(annotations.encode(text=alt.Text("entry:Q", format=".2f"), fill=fill))
    panel_title = alt.Title(title, fontSize=12, offset=8, frame="group")
    return alt.layer(*layers).properties(width=count * step, height=count * step, title=panel_title)


def _build_difference_panel(matrix: pd.DataFrame, side_length: int) -> Any:
    """The color scale is fitted to the entries, so that small differences are visible."""
    max_abs_entry = np.nan_to_num(np.abs(matrix.to_numpy())).max()
    limit = max(float(np.ceil(round(max_abs_entry * 10, 9))) / 10, 0.1)
    return _build_panel(matrix, "Subgroup less table", limit, side_length)


def plot_preference_matrices(view: ResultView, rank: int) -> Chart:
    table, subgroup, difference = _build_matrices(view, rank)
    side_length = 200 if len(table) <= 5 else 300
    panels = [_build_panel(table, TABLE, 1, side_length), _build_panel(subgroup, SUBGROUP, 1, side_length)]
    panels.append(_build_difference_panel(difference, side_length))
    caption = "Blue: the row's label is preferred to the column's, and 1 means by everyone. Orange: the reverse."
    return Chart(alt.hconcat(*panels, spacing=28).resolve_scale(color="independent"), caption)


def plot_difference_matrix(view: ResultView, rank: int) -> Chart:
    """Plot only the labels that the finding names and those that differ most, to fit a narrow screen."""
    difference, subgroup = _build_matrices(view, rank)[-1], view.get_subgroup(rank)
    is_named = difference.index.isin([subgroup["label"], subgroup["other_label"]])
    row_norms = (difference**2).sum(axis=1).mask(is_named, np.inf)
    is_selected = difference.index.isin(row_norms.nlargest(_MAX_DIFFERENCE_LABELS).index)
    caption = "Blue: the row's label does better against the column's than in the whole table. Orange: worse."
    if not is_selected.all():
        caption += f" These are the {is_selected.sum()} of {len(difference)} labels that moved most."
    return Chart(_build_difference_panel(difference.loc[is_selected, is_selected], 280), caption)
