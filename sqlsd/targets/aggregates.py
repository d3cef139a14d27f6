"""Parses a metric that is written with aggregates, such as sum(profit) / sum(sales)."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlglot
from sqlglot import exp

from sqlsd.errors import TargetError

_SUPPORTED = "sum(x), count(*), count(x), avg(x), or a ratio of sums and counts"


@dataclass(frozen=True)
class Aggregate:
    """A total, a mean or a ratio of totals. The fields are row expressions."""

    numerator: str
    denominator: str | None = None
    is_mean: bool = False


def _strip_division_guards(tree: exp.Expr) -> exp.Expr:
    """Remove what only guards a division: parentheses, casts to a fraction and NULLIF(x, 0)."""
    is_cast = isinstance(tree, exp.Cast) and tree.to.this in exp.DataType.REAL_TYPES
    is_guard = isinstance(tree, exp.Nullif) and tree.expression.is_number and not tree.expression.to_py()
    return _strip_division_guards(tree.this) if isinstance(tree, exp.Paren) or is_cast or is_guard else tree


def _has_aggregate(tree: exp.Expr) -> bool:
    nodes = tree.walk(prune=lambda node: isinstance(node, exp.Query | exp.Window))
    return any(isinstance(node, exp.AggFunc) for node in nodes)


def _parse_tree(tree: exp.Expr, dialect: str) -> Aggregate | None:
    tree = _strip_division_guards(tree)
    if isinstance(tree, exp.Mul) and (tree.left.is_number or tree.right.is_number):
        factor, other = (tree.left, tree.right) if tree.left.is_number else (tree.right, tree.left)
        if inner := _parse_tree(other, dialect):
            return Aggregate(f"{factor.sql()} * ({inner.numerator})", inner.denominator, inner.is_mean)
    elif isinstance(tree, exp.Div):
        top, bottom = _parse_tree(tree.left, dialect), _parse_tree(tree.right, dialect)
        if top and bottom and not any(side.denominator or side.is_mean for side in (top, bottom)):
            return Aggregate(top.numerator, bottom.numerator)
    elif isinstance(tree, exp.Sum | exp.Avg | exp.Count):
        argument = tree.this
        if isinstance(tree, exp.Count) and (argument is None or isinstance(argument, exp.Star)):
            return Aggregate("1")
        if not isinstance(argument, exp.Distinct) and not _has_aggregate(argument):
            sql = argument.sql(dialect)
            sql = f"CASE WHEN ({sql}) IS NULL THEN 0 ELSE 1 END" if isinstance(tree, exp.Count) else sql
            return Aggregate(sql, is_mean=isinstance(tree, exp.Avg))
    return None


def parse_aggregate(text: object, column_names: Iterable[str], dialect: str) -> Aggregate | None:
    """Return None if `text` is a column's name or has no aggregate."""
    if not isinstance(text, str) or "(" not in text or text.lower() in map(str.lower, column_names):
        return None
    try:
        tree = sqlglot.parse_one(text, read=dialect)
    except sqlglot.errors.SqlglotError:
        # Parsing it as a row expression reports the error.
        return None
    if not _has_aggregate(tree):
        return None
    if aggregate := _parse_tree(tree, dialect):
        return aggregate
    raise TargetError(
        f"The target must depend on its own row alone, or be {_SUPPORTED}, not: {text}\n"
        "Compute other aggregates, windows and samples in `query`."
    )
