"""The Altair import, and the colors, encodings and layers that charts share.

Text from the user is only ever a data value. It is never a field name, a key of a scale or part of an
expression, so Vega does not interpret it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from sqlsd.plots.chart import Chart
from sqlsd.plots.text import wrap_text
from sqlsd.utils.optional import require_extra

with require_extra("plot", "Plotting"):
    import altair as alt

# Blue and orange are distinguishable with all common color vision deficiencies (Okabe and Ito, 2008).
BLUE, ORANGE = "#0072b2", "#d55e00"
GRAY, DARK_GRAY = "#c3cad1", "#5f6b76"
SUBGROUP, TABLE = "Subgroup", "Whole table"
SCOPE_COLORS = {SUBGROUP: BLUE, TABLE: GRAY}
HOLLOW_CAPTION = "Hollow dots are not significant."
WIDTH = 340


def build_layer(rows: pd.DataFrame | Sequence[Mapping[str, Any]]) -> Any:
    """Return an Altair chart with inline data, to which Altair's row limit and data transformers do not apply."""

    def to_json_value(value: object) -> object:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    records = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
    return alt.Chart({"values": [{name: to_json_value(value) for name, value in row.items()} for row in records]})


def encode_pixels(**fields: str) -> dict[str, Any]:
    """Encode x or y by a field that holds pixels from the top left."""
    return {
        channel: {"field": field, "type": "quantitative", "scale": None, "axis": None}
        for channel, field in fields.items()
    }


def encode_color(colors: Mapping[str, str] = SCOPE_COLORS) -> Any:
    """Encode the field `scope`, with a legend."""
    scale = alt.Scale(domain=list(colors), range=list(colors.values()))
    return alt.Color("scope:N", scale=scale, legend=alt.Legend(title=None, symbolType="square"))


def encode_significance() -> Any:
    return alt.when("datum.is_insignificant").then(alt.value("white")).otherwise(alt.value(BLUE))


def encode_axis(channel: Any, field: str, title: str, domain: Sequence[float], length: int = WIDTH, **axis: Any) -> Any:
    """Encode a number on exactly this domain. `length` is the axis length in pixels."""
    if not 1e-5 < max(map(abs, domain)) < 1e13:
        axis.setdefault("format", "~e")
    if "values" not in axis:
        axis.setdefault("tickCount", 6)
    scale = alt.Scale(domain=list(domain), nice=False, zero=False)
    return channel(f"{field}:Q", scale=scale, axis=alt.Axis(title=wrap_text(title, length // 6, 3), **axis))


def compute_domain(values: Iterable[float], margin: float) -> list[float]:
    """Return the range of the finite values, extended on both sides by `margin` times its length."""
    finite = [float(value) for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    padding = (high - low) * margin if high > low else abs(high) / 10 or 1
    return [low - padding, high + padding]


def build_reference_line(row: Mapping[str, Any], text: str, x: Any) -> list[Any]:
    """Return the layers of a vertical dashed line with `text` above it."""
    line = build_layer([{**row, "text": text}]).encode(x=x)
    label = line.mark_text(y=-8, color=DARK_GRAY).encode(text="text:N")
    return [line.mark_rule(color=DARK_GRAY, strokeDash=[4, 3]), label]


def plot_message(text: str) -> Chart:
    """Return the placeholder for a chart without data."""
    layer = build_layer([{"text": text}]).mark_text(color=DARK_GRAY, fontSize=13).encode(text="text:N")
    return Chart(layer.properties(width=WIDTH, height=60))
