"""How the user's names, values and date parts are written for Spark."""

import re

from sqlglot import exp

from sqlsd.language.quoting import Dialect
from sqlsd.language.types import Type, build_call

# Spark's own monthname and dayname abbreviate.
_DATE_PART_FORMATS = {"month": "MMMM", "weekday": "EEEE"}


def _rewrite_date_part(node: exp.Expr) -> exp.Expr:
    if not (part := node.meta_get("part")):
        return node
    (timestamp,) = node.expressions
    if isinstance(timestamp, exp.AtTimeZone):
        # Spark's conversions between zones pass through the session's, in which an hour may occur twice.
        epoch = exp.cast(exp.Literal.string("1970-01-01"), Type.TIMESTAMPNTZ)
        timestamp = build_call("date_add", exp.var("SECOND"), exp.cast(timestamp.this, Type.BIGINT), epoch)
    if part not in _DATE_PART_FORMATS:
        return build_call(node.name, timestamp)
    return build_call("date_format", exp.cast(timestamp, Type.DATE), exp.Literal.string(_DATE_PART_FORMATS[part]))


def _escape_variables(node: exp.Expr) -> exp.Expr:
    """Spark replaces ${name} with a variable's value, even within quotes."""
    if isinstance(node, exp.Literal) and "${" in node.name:
        return build_call("concat", *map(exp.Literal.string, re.split(r"(?<=\$)(?=\{)", node.name)))
    return node


SPARK = Dialect("spark", lambda tree: tree.transform(_rewrite_date_part).transform(_escape_variables, copy=False))
