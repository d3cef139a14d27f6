"""Results go to standard output, and everything else to standard error.

`results.display` loads pandas, so it is imported only when something is printed.
"""

import io
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from sqlsd.api.result import Result
    from sqlsd.study.result import Study


def print_to_stderr(message: str) -> None:
    from sqlsd.results import display

    print("\n".join(map(display.escape_control_characters, message.split("\n"))), file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    # In a shared terminal or pipe, the notes follow the result.
    print(end="", flush=True)
    for note in notes:
        print_to_stderr(f"Note: {note}")


def _convert_to_json(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_frame(rows: pd.DataFrame, format: str) -> None:
    from sqlsd.results import display

    if format == "json":
        finite = rows.replace([float("inf"), -float("inf")], float("nan"))
        records = finite.astype(object).where(finite.notna(), None).to_dict("records")
        print(json.dumps(records, indent=2, default=_convert_to_json))
    elif format == "csv":
        if isinstance(sys.stdout, io.TextIOWrapper):
            # CSV has no escapes, so another encoding could not represent every value.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        print(display.format_csv(rows), end="")
    else:
        print(display.format_frame(rows))


def print_subgroups(subgroups: pd.DataFrame, format: str) -> None:
    from sqlsd.results import display

    if format == "table":
        print(display.format_subgroups(subgroups) or "There are no subgroups.")
    else:
        print_frame(subgroups, format)
    print_notes(subgroups.attrs["notes"])


def print_study(study: Study, format: str) -> None:
    if format == "table":
        print(study)
    else:
        print_frame(study.results, format)


def print_result(result: Result, format: str) -> None:
    if format == "table":
        print(result)
    else:
        print_frame(result.subgroups, format)
    print_notes(result.notes)
