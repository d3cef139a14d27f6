"""The public chart class. Rendering needs neither a browser nor the network."""

from dataclasses import dataclass
from typing import Any

from sqlsd.plots.text import wrap_text
from sqlsd.utils.files import PathLike, write_atomically
from sqlsd.utils.optional import require_extra

_STYLE: dict[str, Any] = {
    # The renderer measures text in Liberation Sans, which has Arial's metrics.
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "background": "white",
    "padding": 12,
    # Vega-Lite would interpolate titles, which contain the user's text, into expressions for screen readers.
    "aria": False,
    "view": {"stroke": None},
    "text": {"fontSize": 12, "color": "#1f2933"},
    "title": {
        "anchor": "start", "fontSize": 14, "color": "#1f2933", "offset": 14,
        "subtitleFontSize": 12, "subtitleColor": "#5f6b76", "subtitlePadding": 6, "subtitleLineHeight": 15,
    },
    "axis": {
        "labelFontSize": 11, "labelColor": "#5f6b76", "labelOverlap": True, "labelSeparation": 6,
        "titleFontSize": 12, "titleFontWeight": "normal", "titleColor": "#1f2933", "titlePadding": 8,
        "gridColor": "#eceff2", "domainColor": "#b8c0c8", "tickColor": "#b8c0c8",
    },
    "legend": {"orient": "top", "labelFontSize": 12, "labelLimit": 360, "offset": 10, "symbolOpacity": 1},
}  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Chart:
    """A chart from `Result.plot`, `Subgroup.plot` or `Study.plot`. A notebook displays it as SVG.

    Attributes
    ----------
    drawing : altair.TopLevelMixin
        The Altair chart without title or style.
    caption : str
        Explains the marks. It is the subtitle, if there is a title.
    title : str
        The title, or "" for none.
    """

    drawing: Any
    caption: str = ""
    title: str = ""

    @property
    def altair(self) -> Any:
        """The Altair chart with title and style, for further customization."""
        drawing = self.drawing
        if self.title:
            subtitle = {"subtitle": wrap_text(self.caption, 78, 6)} if self.caption else {}
            drawing = drawing.properties(title={"text": wrap_text(self.title, 62, 4), **subtitle})
        return drawing.configure(**_STYLE)

    def _render_image(self, image_format: str, **options: Any) -> Any:
        with require_extra("plot", "Showing or saving a plot"):
            import vl_convert

        convert = getattr(vl_convert, f"vegalite_to_{image_format}")
        return convert(self.altair.to_dict(validate=False), allowed_base_urls=[], **options)

    def svg(self) -> str:
        """Render the chart as SVG.

        Returns
        -------
        str
            An SVG document without scripts or external references.
        """
        return self._render_image("svg")

    def png(self) -> bytes:
        """Render the chart as PNG.

        Returns
        -------
        bytes
            A PNG image at twice the size of the SVG.
        """
        return self._render_image("png", scale=2)

    def save(self, path: PathLike) -> None:
        """Write the chart to a file. An existing file is replaced atomically.

        Parameters
        ----------
        path : str or os.PathLike
            The suffix, .png or .svg, selects the format.

        Raises
        ------
        OptionError
            If `path` is not a path with one of these suffixes.
        StorageError
            If the file cannot be written.
        """
        write_atomically(path, "plot", {".png": self.png, ".svg": lambda: self.svg().encode()})

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f'<Chart {self.title!r}: see it in a notebook, or with .save("plot.png")>'
