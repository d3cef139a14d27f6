"""A dot plot of the headline statistic, for the first subgroups and the whole table."""

import math
from collections import defaultdict
from dataclasses import asdict
from typing import Any

from sqlsd.plots import primitives
from sqlsd.plots.chart import Chart
from sqlsd.plots.comparisons import compare_with_table, format_headline_title, format_size
from sqlsd.plots.primitives import BLUE, DARK_GRAY, alt, build_layer, encode_axis, encode_pixels
from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import truncate_text, wrap_text
from sqlsd.results.profiles import PROFILED_SUBGROUP_COUNT
from sqlsd.targets.presentation import HeadlineStatistic

_LINE_HEIGHT, _ROW_GAP, _CHARACTER_WIDTH, _MAX_LINES = 15, 14, 7, 6
_LABEL_PLACEMENTS = {
    "right": {"align": "left", "dx": 10},
    "left": {"align": "right", "dx": -10},
    "above": {"align": "left", "dx": -6, "dy": -14},
}


def _build_rows(view: ResultView, line_length: int) -> list[dict[str, Any]]:
    """Return one record per subgroup, with pixel positions that fit its wrapped description."""
    rows, top = [], _ROW_GAP // 2
    for rank in range(1, min(len(view.subgroups), PROFILED_SUBGROUP_COUNT) + 1):
        comparison, subgroup = compare_with_table(view, rank), view.get_subgroup(rank)
        lines = wrap_text(subgroup["description"], line_length, _MAX_LINES)
        lines[0] = f"{rank}. {lines[0]}"
        subject = "undefined here" if math.isnan(comparison.subgroup) else comparison.subject
        details = [truncate_text(text, line_length) for text in (subject, format_size(view, rank)) if text]
        bottom = top + _LINE_HEIGHT * (len(lines) + len(details))
        rows.append({
            **asdict(comparison), "low": subgroup.get("ci_low", math.nan), "high": subgroup.get("ci_high", math.nan),
            "lines": lines, "details": details, "is_insignificant": bool(view.is_insignificant.iloc[rank - 1]),
            "top": top, "details_top": top + _LINE_HEIGHT * len(lines), "middle": (top + bottom) / 2, "bottom": bottom,
        })  # fmt: skip
        top = bottom + _ROW_GAP
    return rows


def _compute_domain(headline: HeadlineStatistic, rows: list[dict[str, Any]], width: int) -> list[float]:
    """Return a domain with a margin for the value labels."""
    margin = min(0.3, (12 + _CHARACTER_WIDTH * max(len(row["subgroup_text"]) for row in rows)) / width)
    values = [row[scope] for row in rows for scope in ("subgroup", "table", "low", "high")]
    low, high = primitives.compute_domain(values, margin / (1 - 2 * margin))
    return [0 if headline.is_share or headline.starts_at_zero else max(low, headline.axis_min), high]


def _build_value_labels(rows: list[dict[str, Any]], domain: list[float], width: int) -> list[Any]:
    """Put a label on the side of its dot away from the table's value, or above it if it would cross the axis."""
    rows_by_placement = defaultdict(list)
    for row in rows:
        offset = (row["subgroup"] - domain[0]) / (domain[1] - domain[0]) * width
        fits_left = offset >= 8 + _CHARACTER_WIDTH * len(row["subgroup_text"])
        rows_by_placement["right" if row["subgroup"] >= row["table"] else "left" if fits_left else "above"].append(row)
    return [
        build_layer(group).mark_text(fontWeight="bold", **_LABEL_PLACEMENTS[placement]).encode(text="subgroup_text:N")
        for placement, group in rows_by_placement.items()
    ]


def plot_overview(view: ResultView, is_narrow: bool = False) -> Chart:
    """`is_narrow` selects the layout for a phone."""
    line_length, width, tick_count = (24, 160, 3) if is_narrow else (46, 380, 6)
    rows = _build_rows(view, line_length)
    domain, title = _compute_domain(view.headline, rows, width), format_headline_title(view)
    axis: dict[str, Any] = {"tickCount": tick_count, **({"format": "~%"} if view.headline.is_share else {})}
    subgroup_x, table_x = (encode_axis(alt.X, scope, title, domain, width, **axis) for scope in ("subgroup", "table"))
    base, middle = build_layer(rows), encode_pixels(y="middle")
    text_style = {"align": "right", "baseline": "top", "x": -12, "lineHeight": _LINE_HEIGHT}
    details = base.mark_text(**text_style, color=DARK_GRAY, fontSize=11)
    layers = [
        base.mark_text(**text_style).encode(text="lines:N", **encode_pixels(y="top")),
        details.encode(text="details:N", **encode_pixels(y="details_top")),
        base.mark_rule(color=BLUE, strokeWidth=3, opacity=0.45).encode(x=subgroup_x, x2="table:Q", **middle),
    ]
    if len({row["table"] for row in rows}) == 1:
        layers += primitives.build_reference_line(rows[0], f"whole table: {rows[0]['table_text']}", table_x)
        caption = "Each dot is a subgroup, and the dashed line is the whole table."
    else:
        ticks = base.mark_tick(color=DARK_GRAY, thickness=2, size=16, orient="vertical", opacity=1)
        layers.append(ticks.encode(x=table_x, **middle))
        caption = "Each dot is a subgroup, and the grey mark beside it is the whole table."
    if intervals := [row for row in rows if row["low"] <= row["high"]]:
        low_x = encode_axis(alt.X, "low", title, domain, width, **axis)
        layers.append(
            build_layer(intervals)
            .mark_rule(color=BLUE, strokeWidth=10, opacity=0.2)
            .encode(x=low_x, x2="high:Q", **middle)
        )
        caption += " A pale band is a subgroup's 95% interval."
    dots = base.mark_point(size=110, stroke=BLUE, opacity=1).encode(fill=primitives.encode_significance())
    layers += [layer.encode(x=subgroup_x, **middle) for layer in (dots, *_build_value_labels(rows, domain, width))]
    if any(row["is_insignificant"] for row in rows):
        caption += f" {primitives.HOLLOW_CAPTION}"
    if len(rows) < len(view.subgroups):
        caption += f" These are the first {len(rows)} of {len(view.subgroups):,}."
    return Chart(alt.layer(*layers).properties(width=width, height=rows[-1]["bottom"] + _ROW_GAP // 2), caption)
