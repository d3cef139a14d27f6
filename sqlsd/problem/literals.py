"""Resolves the text literals in a user's condition against the metadata of their column."""

import operator
from collections.abc import Callable, Mapping
from functools import cache

from sqlglot import exp

from sqlsd.language.types import build_column, get_metadata
from sqlsd.language.variants import can_fold, is_short_code, normalize_variant
from sqlsd.sources.dispatch import SourceSession

_ORDERINGS: dict[type, Callable[[int, int], bool]] = {
    exp.GTE: operator.ge,
    exp.GT: operator.gt,
    exp.LTE: operator.le,
    exp.LT: operator.lt,
}
_MIRRORED: dict[type, type[exp.Expr]] = {
    exp.GTE: exp.LTE,
    exp.GT: exp.LT,
    exp.LTE: exp.GTE,
    exp.LT: exp.GT,
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
}


def _expand_level_range(node: exp.Expr, levels: tuple[str, ...]) -> exp.Expr:
    """SQL compares text alphabetically, so a range of levels becomes the list of its levels."""
    limits: list[tuple[Callable[[int, int], bool], exp.Expr]]
    if isinstance(node, exp.Between):
        limits = [(operator.ge, node.args["low"]), (operator.le, node.args["high"])]
    elif type(node) in _ORDERINGS:
        limits = [(_ORDERINGS[type(node)], node.expression)]
    else:
        return node
    if not all(limit.is_string and limit.name in levels for _, limit in limits):
        return node
    selected = [
        exp.Literal.string(level)
        for index, level in enumerate(levels)
        if all(compare(index, levels.index(limit.name)) for compare, limit in limits)
    ]
    return exp.In(this=node.this, expressions=selected) if selected else node.this.neq(node.this)


def resolve_literals(
    source: SourceSession, conditions: list[exp.Expr], types: Mapping[str, exp.DataType]
) -> list[exp.Expr]:
    """Compare ordered levels in their declared order, and replace a variant with the column's canonical value."""
    metadata = {name.lower(): get_metadata(data_type) for name, data_type in types.items()}

    @cache
    def fetch_values(name: str) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for (value,) in source.backend.fetch(exp.select(build_column(name)).distinct().from_(source.relation.name)):
            if value is not None:
                values.setdefault(normalize_variant(value).lower(), []).append(value)
        return values

    def resolve_variant(name: str, text: str) -> str:
        for value, variants in metadata[name].variants.items():
            if text in variants:
                return value
        matches = fetch_values(name).get(normalize_variant(text).lower(), [])
        return matches[0] if len(matches) == 1 and can_fold([text, *matches]) and not is_short_code(text) else text

    def resolve_node(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Predicate) or node.find_ancestor(exp.Query):
            return node
        if type(node) in _MIRRORED and node.this.is_string and isinstance(node.expression, exp.Column):
            node = _MIRRORED[type(node)](this=node.expression, expression=node.this)
        if not isinstance(node.this, exp.Column) or (name := node.this.name.lower()) not in metadata:
            return node
        if metadata[name].folds_case and isinstance(node, exp.EQ | exp.NEQ | exp.In):
            for literal in node.iter_expressions():
                if literal.is_string:
                    literal.set("this", resolve_variant(name, literal.name))
        return _expand_level_range(node, metadata[name].levels)

    return [condition.transform(resolve_node) for condition in conditions]
