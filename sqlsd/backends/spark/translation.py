"""Translates the engine's DuckDB SQL into Spark SQL that gives the same values.

Each rule takes a node whose children are already translated. The rules cover what sqlglot alone would get
wrong, and assume a session in ANSI mode and in UTC.
"""

import math
from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice
from typing import Any, cast

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from sqlsd.language.types import FLOATS, INTEGERS, TEXT, Type, build_call
from sqlsd.sqlgen.expressions import render_double_literal

# The column types of each named table.
type Schemas = Mapping[str, Mapping[str, exp.DataType]]
# Repeating a longer divisor would make nested divisions grow exponentially.
_MAX_REPEATED_NODE_COUNT = 60
_OPERATORS = (exp.Binary, exp.Unary, exp.Predicate)
_PRECEDENCE: dict[type, int] = {exp.Or: 1, exp.And: 2, exp.Add: 5, exp.Sub: 5, exp.Mul: 6, exp.Div: 6}


@cache
def _parse_pattern(text: str) -> exp.Expr:
    constants = {"INF": math.inf, "NAN": math.nan}
    literals = {name: sqlglot.parse_one(render_double_literal(value)) for name, value in constants.items()}
    return sqlglot.parse_one(text, read="spark").transform(
        lambda node: literals[node.name].copy() if isinstance(node, exp.Column) and node.name in literals else node
    )


def _fill_pattern(pattern: str, **operands: exp.Expr) -> exp.Expr:
    """A Spark expression, with the operands in place of its names."""
    used_names = set()

    def substitute_operand(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        operand = operands[node.name].copy() if node.name in used_names else operands[node.name]
        used_names.add(node.name)
        return exp.Paren(this=operand) if isinstance(operand, exp.Binary | exp.Unary) else operand

    return exp.Paren(this=_parse_pattern(pattern).transform(substitute_operand))


def _bind_once(pattern: str, a: exp.Expr, b: exp.Expr) -> exp.Expr:
    """The pattern's `a` and `b` are written and computed once, though without generated code."""
    return _fill_pattern(f"get(zip_with(array(x), array(y), (a, b) -> {pattern}), 0)", x=a, y=b)


def _cast_to_double(node: exp.Expr) -> exp.Expr:
    return exp.Cast(this=node, to=exp.DataType(this=Type.DOUBLE))


def _is_positive(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and node.is_number and float(node.name) > 0


def _is_never_zero(node: exp.Expr) -> bool:
    match node:
        case exp.Paren() | exp.Neg() | exp.Sqrt():
            return _is_never_zero(node.this)
        case exp.Mul():
            return _is_never_zero(node.this) and _is_never_zero(node.expression)
        case exp.Nullif():
            return node.expression.is_number and float(node.expression.to_py()) == 0
        case exp.Greatest():
            return any(map(_is_positive, node.expressions))
    return _is_positive(node)


def _translate_division(node: exp.Div) -> exp.Expr:
    """Spark refuses to divide by zero, where DuckDB gives an infinity or NaN. It also keeps decimals."""
    if _is_never_zero(node.expression):
        return exp.Div(this=node.this, expression=_cast_to_double(node.expression))
    pattern = "a * IF(b = 0, INF, 1e0) / IF(b = 0, 1e0, b)"
    if any(islice(node.expression.walk(), _MAX_REPEATED_NODE_COUNT, None)):
        return _bind_once(pattern, node.this, node.expression)
    return _fill_pattern(pattern, a=node.this, b=node.expression)


def _build_logarithm(function: str, x: exp.Expr) -> exp.Expr:
    """Spark gives NULL from zero down. There, this gives minus infinity and then NaN."""
    return build_call("coalesce", build_call(function, x.copy()), _fill_pattern("sqrt(x) - INF", x=x))


def _translate_log(node: exp.Log) -> exp.Expr:
    base, x = (node.this, node.expression) if node.expression else (exp.Literal.number(10), node.this)
    if base.name in ("2", "10"):
        return _build_logarithm(f"log{base.name}", x)
    return _translate_division(exp.Div(this=_build_logarithm("ln", x), expression=_build_logarithm("ln", base)))


def _translate_round(node: exp.Round) -> exp.Expr:
    """Halves go away from zero. Spark's own `round` takes each number through its decimal text."""
    half_away = "x + nanvl(x % 1 - 2 * x % 1, 0e0)"
    if not (digits := node.args.get("decimals")):
        return _fill_pattern(half_away, x=node.this)
    scale = _fill_pattern("pow(10, digits)", digits=digits)
    return _fill_pattern(
        "x / scale",
        x=_fill_pattern(half_away, x=_fill_pattern("x * scale", x=node.this, scale=scale.copy())),
        scale=scale,
    )


def _build_constant_list(text: str, data_type: exp.DataType) -> exp.Expr:
    items = text.strip("[]")
    split = build_call("split", exp.Literal.string(items), exp.Literal.string(", ")) if items else build_call("array")
    return exp.Cast(this=split, to=data_type)


def _translate_cast(node: exp.Cast) -> exp.Expr:
    operand_type, cast_type = node.meta_get("operand"), node.to.this
    if cast_type == Type.ARRAY and node.this.is_string:
        return _build_constant_list(node.this.name, node.to)
    if cast_type in INTEGERS and operand_type in FLOATS:
        # Spark would cut the fraction off.
        node.set("this", build_call("rint", node.this))
    if cast_type in INTEGERS and operand_type == Type.DECIMAL:
        node.set("this", build_call("round", node.this))
    if cast_type in TEXT and operand_type == Type.TIMESTAMPTZ:
        return build_call("concat", node.copy(), exp.Literal.string("+00"))
    return node


def _build_element_at(items: exp.Expr, position: exp.Expr) -> exp.Expr:
    """DuckDB counts from 1, and gives NULL beyond the end."""
    return build_call("try_element_at", items, exp.Cast(this=position, to=exp.DataType(this=Type.INT)))


def _translate_list_select(items: exp.Expr, positions: exp.Expr) -> exp.Expr:
    """Spark would compute the list again for each position."""
    return _bind_once("transform(b, at -> try_element_at(a, CAST(at AS INT)))", items, positions)


def _build_microseconds(timestamp: exp.Expr) -> exp.Expr:
    return build_call("unix_micros", exp.Cast(this=timestamp, to=exp.DataType(this=Type.TIMESTAMPTZ)))


def _translate_extremum(node: exp.Greatest | exp.Least) -> exp.Expr:
    """Spark needs two arguments."""
    return node if node.expressions else exp.Paren(this=node.this)


def _translate_window(node: exp.Window) -> exp.Expr:
    """Spark cannot add a frame to a named window, so each is inlined."""
    select = node.parent_select
    if node.arg_key != "windows" and node.alias and select:
        named = next(child for child in select.args["windows"] if child.name == node.alias)
        for part in ("partition_by", "order", "spec"):
            node.set(part, node.args.get(part) or named.copy().args.get(part))
        node.set("alias", None)
    return node


def _translate_select(node: exp.Select) -> exp.Expr:
    node.set("windows", None)
    if sample := node.args.get("sample"):
        node.set("sample", None)
        node.where(_fill_pattern("100 * rand(0) < percent", percent=sample.args["percent"]), copy=False)
    unnested = [child for child in node.expressions if isinstance(child.unalias(), exp.Explode)]
    if len(unnested) > 1:
        # DuckDB walks through the lists side by side, where Spark would pair everything with everything.
        zipped = build_call("inline", build_call("arrays_zip", *(child.this.this for child in unnested)))
        unnested[0].replace(exp.Aliases(this=zipped, expressions=[child.args["alias"] for child in unnested]))
        for child in unnested[1:]:
            child.pop()
    return node


_FUNCTIONS: dict[str, Callable[..., exp.Expr]] = {
    "isfinite": lambda x: _fill_pattern("abs(x) < INF", x=x),
    "epoch_us": _build_microseconds,
    "hash": lambda *values: build_call("xxhash64", *values),
    "list_position": lambda items, item: build_call(
        "nullif", build_call("array_position", items, item), exp.Literal.number(0)
    ),
    "list_select": _translate_list_select,
}


def _translate_function(node: exp.Anonymous) -> exp.Expr:
    rule = _FUNCTIONS.get(node.name.lower())
    return rule(*node.expressions) if rule else node


_RULES: dict[type[exp.Expr], Callable[[Any], exp.Expr]] = {
    exp.Anonymous: _translate_function,
    exp.ArrayDistinct: lambda node: build_call("array_distinct", build_call("array_compact", node.this)),
    exp.Bracket: lambda node: _build_element_at(node.this, node.expressions[0]),
    exp.Cast: _translate_cast,
    # Spark's own give a BIGINT, which cannot hold every DOUBLE.
    exp.Ceil: lambda node: _fill_pattern("rint(x) + IF(rint(x) < x, 1, 0)", x=node.this),
    exp.Floor: lambda node: _fill_pattern("rint(x) - IF(rint(x) > x, 1, 0)", x=node.this),
    exp.Div: _translate_division,
    exp.GenerateSeries: lambda node: _fill_pattern(
        "IF(a <= b, items, array())",
        a=node.args["start"],
        b=node.args["end"],
        items=build_call("sequence", node.args["start"].copy(), node.args["end"].copy()),
    ),
    exp.Greatest: _translate_extremum,
    exp.Least: _translate_extremum,
    exp.IsInf: lambda node: _fill_pattern("abs(x) = INF", x=node.this),
    # Spark's own is false for NULL.
    exp.IsNan: lambda node: _fill_pattern("x = NAN", x=node.this),
    exp.Length: lambda node: build_call("length" if node.meta_get("operand") in TEXT else "size", node.this),
    exp.List: lambda node: build_call("collect_list", *node.expressions),
    exp.Ln: lambda node: _build_logarithm("ln", node.this),
    exp.Log: _translate_log,
    exp.Round: _translate_round,
    exp.Select: _translate_select,
    exp.Sign: lambda node: _fill_pattern("signum(nanvl(x, 0e0))", x=node.this),
    exp.TimeToUnix: lambda node: _fill_pattern("x / 1e6", x=_build_microseconds(node.this)),
    exp.Window: _translate_window,
}


def _infer_operand_type(node: exp.Expr, schemas: Schemas) -> Any:
    """As far as the named tables tell, the nearest first. Any other column counts as an integer."""
    tables: list[exp.Table] = []
    select = node.parent_select
    if select:
        tables = list(select.find_all(exp.Table))

    def annotate_column(child: exp.Expr) -> exp.Expr:
        if not isinstance(child, exp.Column):
            return child
        schemas_in_scope = (schemas.get(table.name, {}) for table in tables if child.table in ("", table.alias_or_name))
        column_type = next((columns[child.name] for columns in schemas_in_scope if child.name in columns), None)
        return exp.Cast(this=exp.null(), to=column_type.copy() if column_type else exp.DataType(this=Type.BIGINT))

    data_type = annotate_types(node.this.transform(annotate_column), dialect="duckdb").type
    return data_type and data_type.this


def _depends_on_type(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        # The engine's sums are integers, and a query has hundreds of them.
        return node.to.this in INTEGERS | TEXT and not isinstance(node.this, exp.Sum | exp.Window)
    return isinstance(node, exp.Length)


def _is_redundant(parentheses: exp.Paren) -> bool:
    inner, outer = parentheses.this, parentheses.parent
    if any(isinstance(child, exp.Paren) or not isinstance(child, _OPERATORS) for child in (inner, outer)):
        return True
    outer_precedence = _PRECEDENCE.get(type(outer), 4 if isinstance(outer, exp.Predicate) else math.inf)
    return _PRECEDENCE.get(type(inner), -math.inf) + (parentheses.arg_key == "this") > outer_precedence


def translate_query(sql: str, schemas: Schemas) -> exp.Query:
    tree = cast(exp.Query, sqlglot.parse_one(sql, read="duckdb"))
    nodes = list(tree.dfs())
    for node in filter(_depends_on_type, nodes):
        node.meta["operand"] = _infer_operand_type(node, schemas)
    for node in reversed(nodes):
        node.comments = None
        if rule := _RULES.get(type(node)):
            parent, key, index = node.parent, node.arg_key, node.index
            if (translated := rule(node)) is not node and parent and key:
                parent.set(key, translated, index)
    # Spark's parser reads ahead to the end of each parenthesis, which took half of a small run's time.
    for parentheses in reversed(list(tree.find_all(exp.Paren, bfs=False))):
        if _is_redundant(parentheses):
            parentheses.replace(parentheses.this)
    return tree
