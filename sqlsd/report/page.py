"""Renders the report from the result tables, so it contains no source rows."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from sqlsd.plots.result_view import ResultView
from sqlsd.results.display import escape_control_characters
from sqlsd.results.schema import ResultTables
from sqlsd.utils.files import PathLike, write_atomically


def _read_asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _render_page(tables: ResultTables) -> bytes:
    # This imports Altair, which is optional.
    from sqlsd.report.context import build_context

    def escape_value(value: Any) -> Any:
        return escape_control_characters(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    environment = jinja2.Environment(
        autoescape=True, finalize=escape_value, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # Copied SQL must select the same rows, so its control characters are preserved.
    environment.filters["verbatim"] = lambda sql: Markup.escape(sql).replace("\r", Markup("&#13;"))
    script = _read_asset("page.js")
    page = environment.from_string(_read_asset("page.html")).render(
        build_context(ResultView(tables)),
        style=Markup(_read_asset("page.css")),
        script=Markup(script),
        script_hash=Markup(b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )
    return page.encode(errors="replace")


def write_report(tables: ResultTables, path: PathLike) -> None:
    write_atomically(path, "report", dict.fromkeys([".html", ".htm"], lambda: _render_page(tables)))
