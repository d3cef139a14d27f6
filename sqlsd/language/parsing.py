"""Parses the user's SQL expressions."""

import re
from collections.abc import Iterable
from numbers import Integral

import sqlglot
from sqlglot import exp

from sqlsd.errors import Error, OptionError
from sqlsd.language.read_only import check_read_only
from sqlsd.language.types import build_column
from sqlsd.language.validation import check_row_local
from sqlsd.utils.names import find_name
from sqlsd.utils.untrusted import UntrustedSql


def parse_expression(text: object, dialect: str, parameter: str, error: type[Error] = OptionError) -> exp.Expr:
    if not isinstance(text, str) or not text.strip():
        raise error(f"{parameter} must be a column name or a SQL expression, not {text!r}.")
    if dialect == "duckdb":
        check_read_only(text, parameter, error)
    try:
        trees = [tree for tree in sqlglot.parse(f"SELECT {text}", read=dialect) if tree]
    except sqlglot.errors.SqlglotError as cause:
        raise error(
            f"{parameter} is neither a column nor valid SQL: {text}\n"
            """In SQL, text takes 'single quotes', and a name with spaces "double quotes"."""
        ) from cause
    select = trees[0]
    clauses = [name for name, value in select.args.items() if value]
    if len(trees) > 1 or clauses != ["expressions"] or len(select.expressions) > 1 or select.is_star:
        raise error(f"{parameter} must be one SQL expression, not: {text}")
    return select.expressions[0]


def _list_column_references(expression: exp.Expr) -> list[exp.Column]:
    """Return the column references outside subqueries."""
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Query))
    return [node for node in nodes if isinstance(node, exp.Column)]


def split_conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    condition = condition.unnest()
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition]


def find_used_columns(expression: exp.Expr, names: Iterable[str]) -> set[str]:
    parts = {part.name.lower() for reference in _list_column_references(expression) for part in reference.parts}
    return {name for name in names if name.lower() in parts}


def parse_row_expression(
    text: object, names: Iterable[str], dialect: str, parameter: str, error: type[Error] = OptionError
) -> exp.Expr:
    """Parse a column name, which may contain any character, or else an expression over the columns `names`."""
    names, is_untrusted = list(names), isinstance(text, UntrustedSql)
    text = text.unchecked_text if isinstance(text, UntrustedSql) else text
    if isinstance(text, str | Integral) and str(text).lower() in {name.lower() for name in names}:
        return build_column(find_name(text, names, "column"))
    if (
        isinstance(text, str)
        and re.fullmatch(r"[^\W\d]\w*( \w+)?", text)
        and not re.fullmatch(r"true|false|not .*|.* (is|not)null", text, re.IGNORECASE)
    ):
        find_name(text, names, "column", error)
    expression = parse_expression(text, dialect, parameter, error)
    if isinstance(expression, exp.Alias):
        find_name(text, names, "column", error)
    if is_untrusted:
        check_row_local(expression, dialect, "A stored expression")
    for reference in _list_column_references(expression):
        if not reference.table:
            find_name(reference.name, names, "column", error)
    return expression
