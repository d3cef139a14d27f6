"""Tables for terminals, notebooks and spreadsheets. Values from the data are escaped for each medium."""

import re
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from html import escape

import pandas as pd

from sqlsd.results.formatting import FormattedColumn, format_columns, format_header_lines, get_printed_subgroups
from sqlsd.results.schema import ResultTables

_MAX_NOTEBOOK_ROWS = 100


def escape_control_characters(text: str) -> str:
    """Replace control characters, which a terminal would interpret, with backslash escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda match: ascii(match[0])[1:-1], text)


def escape_for_stdout(text: str) -> str:
    """Replace the characters that the encoding of standard output lacks with backslash escapes."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _format_text_table(columns: Collection[FormattedColumn]) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    min_width = 0
    for heading, cells, is_text in columns:
        header = Text(escape_control_characters(heading))
        table.add_column(header, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
        max_length = max(map(len, [heading, *cells]))
        min_width += 2 + (min(max_length, 24) if is_text else max_length)
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    width = max(shutil.get_terminal_size((130, 24)).columns, min_width)
    console = Console(width=width, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def format_frame(rows: pd.DataFrame) -> str:
    def format_cell(value: object) -> str:
        if pd.isna([value]).all():
            return ""
        return f"{value:.6g}" if isinstance(value, float) and abs(value) < 1e5 else str(value)

    columns = [
        FormattedColumn(str(name), list(map(format_cell, values)), values.dtype.kind not in "iuf")
        for name, values in rows.items()
    ]
    return _format_text_table(columns)


def format_subgroups(subgroups: pd.DataFrame) -> str:
    columns = format_columns(subgroups).values()
    return _format_text_table(columns) if columns else ""


def format_result(tables: ResultTables) -> str:
    header_lines = map(escape_control_characters, format_header_lines(tables))
    return "\n".join([*header_lines, "", format_subgroups(get_printed_subgroups(tables))]).rstrip()


def format_result_html(tables: ResultTables, notes: Sequence[str]) -> str:
    subgroups = get_printed_subgroups(tables)
    columns = format_columns(subgroups.head(_MAX_NOTEBOOK_ROWS)).values()

    def format_row(tag: str, cells: Iterable[str]) -> str:
        elements = (
            f'<{tag} style="text-align:{"left" if column.is_text else "right"}">{escape(cell)}</{tag}>'
            for column, cell in zip(columns, cells, strict=True)
        )
        return f"<tr>{''.join(elements)}</tr>"

    head = format_row("th", (column.heading for column in columns))
    body = "".join(format_row("td", cells) for cells in zip(*(column.cells for column in columns), strict=True))
    if (omitted_count := len(subgroups) - _MAX_NOTEBOOK_ROWS) > 0:
        notes = [f"{omitted_count:,} more are in .subgroups.", *notes]
    return (
        # These classes stop MathJax from interpreting dollar signs.
        '<div class="tex2jax_ignore mathjax_ignore">'
        + "".join(f"<p><b>{escape(line)}</b></p>" for line in format_header_lines(tables))
        + f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        + "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
        + "</div>"
    )


def format_csv(rows: pd.DataFrame) -> str:
    """Return CSV in which text that a spreadsheet would evaluate as a formula has a leading apostrophe."""

    def escape_formula(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value

    header = [str(escape_formula(name)) for name in rows.columns]
    if len(rows):
        rows = rows.apply(lambda column: column if column.dtype.kind in "iufb" else column.map(escape_formula))
    return rows.to_csv(index=False, header=header, lineterminator="\n")
