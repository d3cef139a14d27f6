"""The critical difference diagram of a strategy study, after Demšar (2006)."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import BLUE, DARK_GRAY, ORANGE, alt, build_layer, encode_axis, encode_pixels

_WIDTH, _BAR_STEP, _LABEL_STEP = 400, 10, 20


def find_insignificant_groups(means: Sequence[float], cd: float) -> list[tuple[float, float]]:
    """Return the endpoints of each maximal run of ascending mean ranks that differ by less than `cd`."""
    starts_by_end: dict[float, float] = {}
    for index, start in enumerate(means):
        if ends := [end for end in means[index + 1 :] if end - start < cd]:
            starts_by_end.setdefault(ends[-1], start)
    return [(start, end) for end, start in starts_by_end.items()]


def plot_critical_difference(ranks: pd.DataFrame, cd: float, title: str) -> Chart:
    """`ranks` has the columns `strategy` and `mean_rank`. `cd` is NaN for fewer than two strategies or tasks."""
    ranks = ranks.sort_values("mean_rank", kind="stable")
    count, groups = len(ranks), find_insignificant_groups(ranks.mean_rank.tolist(), cd)
    max_rank, left_count = max(count, 2), math.ceil(count / 2)
    first_label_y = 20 + _BAR_STEP * len(groups)
    axis: dict[str, Any] = {"values": list(range(1, max_rank + 1)), "format": "d", "orient": "top", "grid": False}
    x = encode_axis(alt.X, "rank", "mean rank (1 is best)", [1, max_rank], labelFlush=False, **axis)
    # The labels of the extreme ranks are at the top, so that no two lines cross.
    names = [
        {
            "rank": mean,
            "text": f"{strategy} ({mean:.2f})",
            "y": first_label_y + _LABEL_STEP * (index if index < left_count else count - 1 - index),
        }
        for index, (strategy, mean) in enumerate(zip(ranks.strategy, ranks.mean_rank, strict=True))
    ]
    base, y = build_layer(names), encode_pixels(y="y")
    left, right = build_layer(names[:left_count]).encode(**y), build_layer(names[left_count:]).encode(**y)
    layers = [
        base.mark_rule(color=DARK_GRAY).encode(x=x, y2=alt.value(0), **y),
        left.mark_rule(color=DARK_GRAY).encode(x=x, x2=alt.value(-12)),
        right.mark_rule(color=DARK_GRAY).encode(x=x, x2=alt.value(_WIDTH + 12)),
        base.mark_circle(color=BLUE, size=50, opacity=1, y=0).encode(x=x),
        left.mark_text(align="right", x=-18).encode(text="text:N"),
        right.mark_text(align="left", x=_WIDTH + 18).encode(text="text:N"),
    ]
    height = first_label_y + _LABEL_STEP * left_count
    if math.isnan(cd):
        caption = "A critical difference takes at least two strategies and two tasks."
    else:
        bars = [{"rank": start, "end": end, "y": 14 + _BAR_STEP * index} for index, (start, end) in enumerate(groups)]
        scale_bar = build_layer([{"rank": 1, "end": min(1 + cd, max_rank), "y": height + 16}]).encode(x=x, **y)
        text = f"critical difference: {cd:.2f}" + (", more than the whole axis" if 1 + cd > max_rank else "")
        layers += [
            build_layer(bars).mark_rule(color=BLUE, strokeWidth=5, strokeCap="round").encode(x=x, x2="end:Q", **y),
            scale_bar.mark_rule(color=ORANGE, strokeWidth=2).encode(x2="end:Q"),
            scale_bar.mark_text(align="left", dy=-10, text=text),
        ]
        height += 20
        caption = "Strategies joined by a thick bar do not differ significantly (Nemenyi's test)."
    return Chart(alt.layer(*layers).properties(width=_WIDTH, height=height), caption, title)
