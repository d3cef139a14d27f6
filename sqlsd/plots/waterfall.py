"""A waterfall of the subgroups' contributions to a change."""

from typing import Any

import numpy as np

from sqlsd.plots import primitives
from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import BLUE, DARK_GRAY, ORANGE, alt, build_layer, encode_axis, encode_pixels
from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import wrap_text
from sqlsd.results.formatting import choose_change_spec, format_overall_change

_MAX_SUBGROUP_COUNT, _MAX_LINES = 10, 4
_LINE_HEIGHT, _ROW_GAP, _BAR_HEIGHT = 15, 14, 18
_COLORS = {"increase": BLUE, "decrease": ORANGE, "overall": DARK_GRAY}


def plot_waterfall(view: ResultView, is_narrow: bool = False) -> Chart:
    """`is_narrow` selects the layout for a phone."""
    line_length, width, tick_count = (24, 160, 3) if is_narrow else (46, 380, 6)
    parts = view.tables.frames["contributions"]
    is_shown = parts["rank"].between(1, _MAX_SUBGROUP_COUNT)
    steps = [
        (f"{rank}. {view.get_subgroup(rank)['description']}", contribution, bool(view.is_insignificant.iloc[rank - 1]))
        for rank, contribution in zip(parts["rank"][is_shown], parts.contribution[is_shown], strict=True)
    ]
    steps += [("all other rows", parts.contribution[~is_shown].sum(), False)]
    ends = np.cumsum([contribution for _, contribution, _ in steps]).tolist()
    rows, top, spec = list[dict[str, Any]](), _ROW_GAP // 2, choose_change_spec(view.run)
    for (label, value, is_insignificant), end in zip(
        [*steps, ("overall change", ends[-1], False)], [*ends, ends[-1]], strict=True
    ):
        lines = wrap_text(label, line_length, _MAX_LINES)
        middle, kind = top + _LINE_HEIGHT * len(lines) / 2, "increase" if value >= 0 else "decrease"
        rows.append({
            "lines": lines, "start": end - value, "end": end, "high": max(end, end - value), "text": f"{value:+{spec}}",
            "kind": "overall" if len(rows) == len(steps) else kind, "opacity": 0.45 if is_insignificant else 1,
            "top": top, "middle": middle, "bar_top": middle - _BAR_HEIGHT / 2, "bar_bottom": middle + _BAR_HEIGHT / 2,
        })  # fmt: skip
        top += _LINE_HEIGHT * len(lines) + _ROW_GAP
    low, high = primitives.compute_domain([0, *ends], 0.02)
    domain = [low, high + (high - low) * 8 * max(len(row["text"]) for row in rows) / (width - 70)]
    start_x, high_x = (
        encode_axis(alt.X, name, "contribution to the change", domain, width, tickCount=tick_count)
        for name in ("start", "high")
    )
    color = alt.Color("kind:N", scale=alt.Scale(domain=list(_COLORS), range=list(_COLORS.values())), legend=None)
    base, opacity = build_layer(rows), alt.Opacity("opacity:Q", scale=None)
    layers = [
        base.mark_text(align="right", baseline="top", x=-12, lineHeight=_LINE_HEIGHT).encode(
            text="lines:N", **encode_pixels(y="top")
        ),
        base.mark_rect().encode(
            x=start_x, x2="end:Q", y2="bar_bottom:Q", color=color, opacity=opacity, **encode_pixels(y="bar_top")
        ),
        base.mark_text(align="left", dx=5, fontWeight="bold").encode(
            x=high_x, text="text:N", **encode_pixels(y="middle")
        ),
    ]
    caption = f"{format_overall_change(view.run)}. A row counts for the first subgroup that covers it."
    caption += " Pale bars are not significant." * any(is_insignificant for *_, is_insignificant in steps)
    return Chart(alt.layer(*layers).properties(width=width, height=top), caption)
