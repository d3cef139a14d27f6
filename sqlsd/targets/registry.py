"""The list of targets, and lookups in it.

The command line imports this module for `--help`, so a target's module must not import duckdb, pandas or scipy.
"""

import json
from functools import cache
from typing import Any

from sqlsd.errors import TargetError
from sqlsd.targets.base import Target, normalize_expression
from sqlsd.targets.binary import Binary
from sqlsd.targets.categorical import Categorical
from sqlsd.targets.change import Change
from sqlsd.targets.correlation import Correlation
from sqlsd.targets.distribution import Distribution
from sqlsd.targets.inferred import Inferred
from sqlsd.targets.model_error import ModelError
from sqlsd.targets.numeric import Numeric
from sqlsd.targets.presentation import ResultColumn
from sqlsd.targets.ranking.target import Ranking
from sqlsd.targets.ratio import Ratio
from sqlsd.targets.regression import Regression
from sqlsd.utils.names import find_name

# The class name is the `kind` in a stored run.
TARGET_CLASSES: dict[str, type[Target]] = {
    target_class.__name__: target_class
    for target_class in (
        Binary,
        Numeric,
        Categorical,
        Distribution,
        Change,
        Ranking,
        Correlation,
        Regression,
        Ratio,
        ModelError,
    )
}


def get_target_class(kind: str) -> type[Target]:
    return TARGET_CLASSES[find_name(kind, TARGET_CLASSES, "kind of target", TargetError)]


@cache
def _collect_result_columns(kinds: tuple[str, ...]) -> dict[str, ResultColumn]:
    columns: dict[str, ResultColumn] = {}
    for kind in kinds:
        for column in get_target_class(kind).list_result_columns():
            if columns.setdefault(column.name, column) != column:
                raise TypeError(f'{kind} declares the result column "{column.name}" differently from another target.')
    return columns


def get_result_columns() -> dict[str, ResultColumn]:
    """Return the columns that the targets and their measures declare, by name and in printing order."""
    return _collect_result_columns(tuple(TARGET_CLASSES))


def resolve_target(argument: object) -> Target:
    if isinstance(argument, Target):
        return argument
    if isinstance(expression := normalize_expression(argument), str):
        return Inferred(expression)
    raise TargetError(
        f"The target must be a column name, a SQL expression or one of {', '.join(TARGET_CLASSES)}, not {argument!r}."
    )


def to_json(target: Target) -> str:
    return json.dumps(target, default=lambda value: {"kind": type(value).__name__, **vars(value)})


def from_json(text: str) -> Target:
    """Return the stored target. Its expressions are not validated, so the caller must treat them as untrusted."""

    def build_target(arguments: dict[str, Any]) -> Target:
        return get_target_class(arguments.pop("kind"))(**arguments)

    return json.loads(text, object_hook=build_target)
