"""Interval arithmetic on formulas: from SQL for the interval of each name, SQL for the interval of the formula.

A measure therefore needs no manually derived bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.targets.formulas.parsing import QUANTIZATION_OFFSET, is_quantize_call

# Replaces infinity, which would become NaN when multiplied by zero.
_MAX_MAGNITUDE = 1e100


class UnboundedError(Exception):
    """The formula has a function or a sum whose interval is unknown."""


@dataclass(frozen=True)
class Interval:
    low: str
    high: str
    is_nonnegative: bool = False
    constant: float | None = None
    # The largest magnitude in the interval, if there is shorter SQL for it than that from `low` and `high`.
    max_abs_sql: str | None = None

    @classmethod
    def from_constant(cls, value: float) -> Interval:
        return cls(render_double_literal(value), render_double_literal(value), value >= 0, value)

    @classmethod
    def from_center(cls, center: str, radius: str) -> Interval:
        return cls(f"({center} - {radius})", f"({center} + {radius})", max_abs_sql=f"(abs({center}) + {radius})")

    def add_margin(self, margin: str) -> Interval:
        max_abs_sql = self.max_abs_sql and f"({self.max_abs_sql} + {margin})"
        return Interval(f"({self.low} - {margin})", f"({self.high} + {margin})", max_abs_sql=max_abs_sql)

    def __neg__(self) -> Interval:
        if self.constant is not None:
            return Interval.from_constant(-self.constant)
        return Interval(f"(-{self.high})", f"(-{self.low})", max_abs_sql=self.max_abs_sql)

    def __abs__(self) -> Interval:
        if self.is_nonnegative:
            return self
        high = self.max_abs_sql or f"greatest(-{self.low}, {self.high})"
        return Interval(f"greatest({self.low}, -{self.high}, 0e0)", high, is_nonnegative=True)

    def __add__(self, other: Interval) -> Interval:
        if self.constant is not None and other.constant is not None:
            return Interval.from_constant(self.constant + other.constant)
        is_nonnegative = self.is_nonnegative and other.is_nonnegative
        return Interval(f"({self.low} + {other.low})", f"({self.high} + {other.high})", is_nonnegative)

    def __mul__(self, other: Interval) -> Interval:
        if self.constant is not None and other.constant is not None:
            return Interval.from_constant(self.constant * other.constant)
        for factor, operand in ((self, other), (other, self)):
            if factor.constant is not None and factor.constant < 0:
                return -(-factor * operand)
            if factor.constant is not None or (factor.is_nonnegative and operand.is_nonnegative):
                low, high = f"({operand.low} * {factor.low})", f"({operand.high} * {factor.high})"
                return Interval(low, high, operand.is_nonnegative, max_abs_sql=operand._scale_max_abs(factor))
        for factor, operand in ((self, other), (other, self)):
            if factor.is_nonnegative:
                return Interval(
                    f"least({operand.low} * {factor.low}, {operand.low} * {factor.high})",
                    f"greatest({operand.high} * {factor.low}, {operand.high} * {factor.high})",
                    max_abs_sql=operand._scale_max_abs(factor),
                )
        products = ", ".join(f"{a} * {b}" for a in (self.low, self.high) for b in (other.low, other.high))
        return Interval(f"least({products})", f"greatest({products})")

    def _scale_max_abs(self, factor: Interval) -> str | None:
        return self.max_abs_sql and f"({self.max_abs_sql} * {factor.high})"

    def compute_reciprocal(self) -> Interval:
        if self.constant:
            return Interval.from_constant(1 / self.constant)
        if self.is_nonnegative:
            limit = render_double_literal(1 / _MAX_MAGNITUDE)
            return Interval(f"(1e0 / greatest({self.high}, {limit}))", f"(1e0 / greatest({self.low}, {limit}))", True)
        excludes_zero = f"{self.low} > 0 OR {self.high} < 0"
        return Interval(
            f"CASE WHEN {excludes_zero} THEN 1e0 / {self.high} ELSE {render_double_literal(-_MAX_MAGNITUDE)} END",
            f"CASE WHEN {excludes_zero} THEN 1e0 / {self.low} ELSE {render_double_literal(_MAX_MAGNITUDE)} END",
        )

    def apply_increasing(self, render_call: Callable[[str], str], is_nonnegative: bool = False) -> Interval:
        return Interval(render_call(self.low), render_call(self.high), is_nonnegative)


def _combine_intervals(intervals: list[Interval], low_function: str, high_function: str) -> Interval:
    return Interval(
        f"{low_function}({', '.join(interval.low for interval in intervals)})",
        f"{high_function}({', '.join(interval.high for interval in intervals)})",
        (any if low_function == "greatest" else all)(interval.is_nonnegative for interval in intervals),
    )


def compute_tree_interval(node: exp.Expr, resolve_name: Callable[[str], Interval]) -> Interval:
    """Return an interval that contains every defined value of the expression."""

    def visit(child: exp.Expr) -> Interval:
        return compute_tree_interval(child, resolve_name)

    match node:
        case exp.Column():
            return resolve_name(node.name.lower())
        case exp.Literal() if node.is_number:
            return Interval.from_constant(float(node.name))
        case exp.Paren() | exp.Nullif():
            return visit(node.this)
        case exp.Neg():
            return -visit(node.this)
        case exp.Add():
            return visit(node.this) + visit(node.expression)
        case exp.Sub():
            return visit(node.this) + -visit(node.expression)
        case exp.Mul():
            return visit(node.this) * visit(node.expression)
        case exp.Div():
            return visit(node.this) * visit(node.expression).compute_reciprocal()
        case exp.Abs():
            return abs(visit(node.this))
        case exp.Anonymous() if is_quantize_call(node):
            return visit(node.expressions[0]).add_margin(render_double_literal(math.ulp(QUANTIZATION_OFFSET)))
        case exp.Sqrt():
            argument = visit(node.this)
            if argument.constant is not None and argument.constant >= 0:
                return Interval.from_constant(math.sqrt(argument.constant))
            return argument.apply_increasing(lambda x: f"sqrt(greatest({x}, 0e0))", is_nonnegative=True)
        case exp.Ln():
            return visit(node.this).apply_increasing(lambda x: f"ln(greatest({x}, 1e-300))")
        case exp.Atanh():
            return visit(node.this).apply_increasing(lambda x: f"atanh(greatest(least({x}, 1 - 1e-13), 1e-13 - 1))")
        case exp.Pow() if (power := visit(node.expression).constant) is not None and power > 0:
            base, exponent = abs(visit(node.this)) if power % 2 == 0 else visit(node.this), render_double_literal(power)
            if base.is_nonnegative:
                return base.apply_increasing(lambda x: f"pow(greatest({x}, 0e0), {exponent})", is_nonnegative=True)
        case exp.Greatest() | exp.Least():
            return _combine_intervals(list(map(visit, [node.this, *node.expressions])), node.key, node.key)
        case exp.Coalesce():
            return _combine_intervals(list(map(visit, [node.this, *node.expressions])), "least", "greatest")
        case exp.Case():
            results = [branch.args["true"] for branch in node.args["ifs"]] + [node.args.get("default")]
            return _combine_intervals([visit(result) for result in results if result], "least", "greatest")
    raise UnboundedError
