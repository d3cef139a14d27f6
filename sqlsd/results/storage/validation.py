"""Checks a run that was read from a result file, so that corruption is reported in one message."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from sqlsd.errors import StorageError
from sqlsd.results.schema import ResultTables

_REQUIRED_COLUMNS = {
    "runs": """created direction engine finished measure notes rows search settings source source_format
        strategy target target_definition""",
    "subgroups": "rank description predicate depth size quality p_value significant deviation",
    "conditions": "rank column part operator value description predicate",
    "columns": "column type kind used reason",
    "overlaps": "rank other_rank size",
    "distributions": "rank series x y size",
    "null_distribution": "copy quality",
}


@contextmanager
def translate_corruption_errors() -> Iterator[None]:
    """Raise StorageError if the block fails on stored values, which can be inconsistent in any way."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as cause:
        raise StorageError(f"The stored run is corrupt: {cause!r}") from cause


def check_run(tables: ResultTables) -> None:
    """Raise ValueError if the run lacks a required value."""
    for table, columns in _REQUIRED_COLUMNS.items():
        present = tables.run if table == "runs" else tables.frames.get(table, ())
        if missing := [column for column in columns.split() if column not in present]:
            raise ValueError(f"sqlsd.{table} has no value for {', '.join(missing)}")
    notes = json.loads(tables.run["notes"])
    if not isinstance(notes, list) or not all(isinstance(note, str) for note in notes):
        raise ValueError("runs.notes is not a list of strings")
    subgroups = tables.frames["subgroups"]
    if subgroups[["description", "predicate"]].isna().any(axis=None):
        raise ValueError("a subgroup has no description or predicate")
