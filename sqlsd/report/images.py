"""The report's charts, as data URIs. An SVG in an `img` element runs no scripts and shares no ids with the page."""

from base64 import b64encode
from dataclasses import dataclass

from sqlsd.plots.chart import Chart
from sqlsd.plots.dispatch import plot_distribution
from sqlsd.plots.matrices import plot_difference_matrix
from sqlsd.plots.null_distribution import plot_null_distribution
from sqlsd.plots.overview import plot_overview
from sqlsd.plots.result_view import ResultView
from sqlsd.plots.waterfall import plot_waterfall


@dataclass(frozen=True)
class Image:
    data_uri: str
    caption: str
    # Replaces `data_uri` on a narrow screen.
    narrow_data_uri: str | None = None


def _render_data_uri(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + b64encode(chart.svg().encode()).decode()


def _render_image(chart: Chart, narrow_chart: Chart | None = None) -> Image:
    return Image(_render_data_uri(chart), chart.caption, _render_data_uri(narrow_chart) if narrow_chart else None)


def render_overview_image(view: ResultView) -> Image | None:
    return None if view.subgroups.empty else _render_image(plot_overview(view), plot_overview(view, is_narrow=True))


def render_waterfall_image(view: ResultView) -> Image | None:
    if "contributions" not in view.tables.frames or view.subgroups.empty:
        return None
    return _render_image(plot_waterfall(view), plot_waterfall(view, is_narrow=True))


def render_null_distribution_image(view: ResultView) -> Image | None:
    return _render_image(plot_null_distribution(view)) if len(view.tables.frames["null_distribution"]) else None


def render_subgroup_images(view: ResultView, rank: int) -> list[Image]:
    charts = [plot_difference_matrix(view, rank)] if "matrices" in view.presentation.extra_charts else []
    # A subgroup that equals the table may name a series that has no histogram.
    if not view.headline.is_series_mean or view.get_subgroup(rank)[view.headline.column] in view.series:
        charts.append(plot_distribution(view, rank))
    return list(map(_render_image, charts))
