"""Bar charts of shares: of each class in a subgroup and in the table, or of a subgroup in each arm."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sqlsd.plots.chart import Chart
from sqlsd.plots.comparisons import compare_with_table, format_headline_title
from sqlsd.plots.primitives import (
    BLUE,
    SUBGROUP,
    TABLE,
    alt,
    build_layer,
    compute_domain,
    encode_axis,
    encode_color,
    encode_pixels,
)
from sqlsd.plots.result_view import TABLE_RANK, ResultView
from sqlsd.plots.text import format_percent, truncate_text

_MAX_CLASSES = 10


def _build_grouped_bars(
    groups: Mapping[str, Mapping[str, tuple[float, str]]], title: str, width: int, is_share: bool = True
) -> Any:
    """`groups` has each bar's value and label, by group name and then by scope."""
    bars_per_group = max(map(len, groups.values()))
    thickness = 28 if bars_per_group * len(groups) == 2 else 14
    step = bars_per_group * thickness + 14
    names, bars = [], list[dict[str, Any]]()
    for group_index, (name, group) in enumerate(groups.items()):
        names.append({"name": truncate_text(name, 18), "middle": (group_index + 0.5) * step})
        for bar_index, (scope, (share, text)) in enumerate(group.items()):
            top = group_index * step + 6 + bar_index * (thickness + 2)
            bars.append(
                {
                    "scope": scope,
                    "share": share,
                    "label_share": max(share, 0),
                    "text": text,
                    "top": top,
                    "bottom": top + thickness,
                }
            )
    low, high = compute_domain([0, *(bar["share"] for bar in bars)], 0)
    axis: dict[str, Any] = {"tickCount": 4, **({"format": "~%"} if is_share else {})}
    x = encode_axis(alt.X, "share", title, [low * 1.02, high * 1.02], width, **axis)
    label_x = encode_axis(alt.X, "label_share", title, [low * 1.02, high * 1.02], width, **axis)
    base = build_layer(bars).encode(x=x, **encode_pixels(y="top"))
    color = encode_color() if bars_per_group == 2 else alt.value(BLUE)
    return alt.layer(
        base.mark_rect().encode(x2=alt.datum(0), y2="bottom:Q", color=color),
        base.mark_text(align="left", dx=5, dy=thickness / 2).encode(x=label_x, text="text:N"),
        build_layer(names).mark_text(align="right", x=-8).encode(text="name:N", **encode_pixels(y="middle")),
    ).properties(width=width, height=len(groups) * step)


def plot_rate_bars(view: ResultView, rank: int) -> Chart:
    """Plot the headline statistic, which is a share. The caption reads the column `positives`."""
    rates = compare_with_table(view, rank)
    group = {SUBGROUP: (rates.subgroup, rates.subgroup_text), TABLE: (rates.table, rates.table_text)}
    caption = f"The target holds in {view.get_subgroup(rank)['positives']:,} of the subgroup's rows."
    return Chart(_build_grouped_bars({"": group}, format_headline_title(view), 320), caption)


def plot_value_bars(view: ResultView, rank: int) -> Chart:
    values = compare_with_table(view, rank)
    group = {SUBGROUP: (values.subgroup, values.subgroup_text), TABLE: (values.table, values.table_text)}
    return Chart(_build_grouped_bars({"": group}, format_headline_title(view), 320, view.headline.is_share))


def _sum_by_series(view: ResultView, rank: int, column: str) -> pd.Series:
    return view.get_histogram(rank).groupby("series")[column].sum()


def plot_arm_bars(view: ResultView, rank: int) -> Chart:
    shares = (_sum_by_series(view, rank, "size") / _sum_by_series(view, TABLE_RANK, "size")).fillna(0)
    groups = {str(arm): {SUBGROUP: (share, format_percent(share))} for arm, share in shares.items()}
    return Chart(_build_grouped_bars(groups, "the subgroup's share of the rows", 320))


def plot_class_bars(view: ResultView, rank: int) -> Chart:
    """Plot the shares of the histogram series that differ most, always with the headline statistic's subject."""
    scopes = {SUBGROUP: _sum_by_series(view, rank, "share"), TABLE: _sum_by_series(view, TABLE_RANK, "share")}
    shares = pd.DataFrame(scopes).fillna(0)
    differences = (shares[SUBGROUP] - shares[TABLE]).abs()
    differences[differences.index == compare_with_table(view, rank).subject] = 1
    selected = shares.loc[differences.nlargest(_MAX_CLASSES).index].sort_values(TABLE, ascending=False, kind="stable")
    groups = {
        str(name): {str(scope): (share, format_percent(share)) for scope, share in row.items()}
        for name, row in selected.iterrows()
    }
    caption = f"These are the {len(selected)} of {len(shares):,} classes that differ most."
    bars = _build_grouped_bars(groups, f"share of the rows, by {view.run['target']}", 250)
    return Chart(bars, caption if len(selected) < len(shares) else "")
