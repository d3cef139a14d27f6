"""The null distribution of the permutation test, with the qualities of the best subgroups."""

import math

import numpy as np
import pandas as pd

from sqlsd.plots import primitives
from sqlsd.plots.chart import Chart
from sqlsd.plots.primitives import BLUE, GRAY, WIDTH, alt, build_layer, encode_axis, encode_pixels
from sqlsd.plots.result_view import ResultView

_MAX_MARKERS, _MAX_BARS = 10, 20
_HEIGHT, _MARKER_STEP = 220, 16


def _compute_critical_quality(maxima: list[float], alpha: float) -> float | None:
    """Return the quality that a significant subgroup exceeds."""
    # The number of replicates that may reach a significant subgroup's quality.
    max_exceedances = math.floor(round(alpha * (len(maxima) + 1), 9)) - 1
    quality = sorted(maxima, reverse=True)[max_exceedances] if max_exceedances >= 0 else math.inf
    return quality if math.isfinite(quality) else None


def plot_null_distribution(view: ResultView) -> Chart:
    qualities = view.tables.frames["null_distribution"].quality
    maxima = qualities[np.isfinite(qualities)].to_numpy()
    if not len(maxima):
        return primitives.plot_message("No shuffled copy had any subgroup.")
    statistic = "merit" if "merit" in view.subgroups else "quality"
    subgroups = view.subgroups[["rank"]].assign(
        quality=view.subgroups[statistic], is_insignificant=view.is_insignificant
    )
    subgroups = subgroups.head(_MAX_MARKERS)
    # The markers have different heights, so that equal qualities do not overlap.
    subgroups = subgroups.assign(top=_MARKER_STEP * subgroups["rank"], bottom=_HEIGHT)
    low, high = primitives.compute_domain([*maxima, *subgroups.quality], 0.06)
    # A bar is at least 1/60 of the axis wide, also if the subgroups are far from the null distribution.
    bar_count = int(np.clip(60 * np.ptp(maxima) / (high - low), 1, _MAX_BARS))
    counts, edges = np.histogram(maxima, bar_count, (maxima.min(), max(maxima.max(), maxima.min() + (high - low) / 60)))
    bars = build_layer(pd.DataFrame({"quality": edges[:-1], "end": edges[1:], "replicate_count": counts}))
    x = encode_axis(
        alt.X,
        "quality",
        "merit" if statistic == "merit" else f"quality ({view.run['measure']})",
        [low, high],
        grid=False,
    )
    y = encode_axis(alt.Y, "replicate_count", "shuffled copies", [0, counts.max() * 1.08], tickMinStep=1)
    markers = build_layer(subgroups).encode(x=x, **encode_pixels(y="top"))
    layers = [
        bars.mark_rect(color=GRAY, stroke="white", strokeWidth=0.5).encode(x=x, x2="end:Q", y=y, y2=alt.datum(0)),
        markers.mark_rule(color=BLUE, opacity=0.5).encode(y2="bottom:Q"),
        markers.mark_point(size=60, stroke=BLUE, opacity=1).encode(fill=primitives.encode_significance()),
        markers.mark_text(align="left", dx=7, fontWeight="bold").encode(text="rank:Q"),
    ]
    caption = f"The bars show the best {statistic} in each of {len(qualities):,} shuffled copies of the table."
    if len(subgroups):
        caption += " The dots are the best real subgroups, by rank."
    alpha = view.settings["alpha"]
    if (critical_quality := _compute_critical_quality(qualities.fillna(-math.inf).tolist(), alpha)) is not None:
        layers += primitives.build_reference_line({"quality": critical_quality}, f"p = {alpha:g}", x)
        caption += " A subgroup to the right of the dashed line is significant."
    return Chart(alt.layer(*layers).properties(width=WIDTH, height=_HEIGHT), caption)
