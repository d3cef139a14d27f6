"""Writes descriptions out: as SQL that selects exactly the counted rows, and as text for people."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from sqlsd.language.descriptions import SYMBOLS, Operator
from sqlsd.language.quoting import Dialect, quote_string
from sqlsd.language.types import INTEGERS, Descriptor, Type, get_type_kind

_COMPARISONS = {
    Operator.GREATER_EQUAL: exp.GTE,
    Operator.GREATER: exp.GT,
    Operator.LESS_EQUAL: exp.LTE,
    Operator.EQUAL: exp.EQ,
    Operator.NOT_EQUAL: exp.NEQ,
}
_LEVEL_COMPARISONS = {
    Operator.GREATER_EQUAL: operator.ge,
    Operator.GREATER: operator.gt,
    Operator.LESS_EQUAL: operator.le,
}


def build_literal(text: str, data_type: exp.DataType) -> exp.Expr:
    """A value of exactly the column's type. A bare number is used only where it is read without loss."""
    if data_type.this == Type.BOOLEAN:
        return exp.Boolean(this=text == "true")
    if get_type_kind(data_type) == "text" and data_type.this != Type.UUID:
        return exp.Literal.string(text)
    if data_type.this in INTEGERS | {Type.DOUBLE} and re.fullmatch(r"-?[\d.]{1,15}", text):
        return exp.Literal.number(text)
    return exp.Cast(this=exp.Literal.string(text), to=data_type.copy())


@dataclass(frozen=True)
class Clause:
    """A condition on a source column, with its values as the text that the database would print."""

    descriptor: Descriptor
    operator: Operator
    values: tuple[str, ...]
    column_has_nan: bool
    dialect: Dialect

    @cached_property
    def sql(self) -> str:
        return self.dialect.render(self._build_expression())

    @property
    def is_level_range(self) -> bool:
        return bool(self.descriptor.metadata.levels) and self.operator in _LEVEL_COMPARISONS

    def list_levels(self) -> list[str]:
        """The levels in a range. SQL would compare them alphabetically, even as an ENUM."""
        levels, compare = self.descriptor.metadata.levels, _LEVEL_COMPARISONS[self.operator]
        limit = levels.index(self.values[0])
        return [level for index, level in enumerate(levels) if compare(index, limit)]

    def _build_expression(self) -> exp.Expr:
        subject, variants = self.descriptor.expression, self.descriptor.metadata.variants
        texts = self.list_levels() if self.is_level_range else self.values
        values = [
            build_literal(variant, self.descriptor.type)
            for text in texts
            for variant in (text, *variants.get(text, ()))
        ]
        if self.operator == Operator.IN or self.is_level_range or len(values) > 1:
            is_listed = exp.In(this=subject, expressions=values)
            return exp.not_(is_listed) if self.operator == Operator.NOT_EQUAL else is_listed
        if self.operator == Operator.IS_NOT_NULL:
            return exp.not_(subject.is_(exp.null()))
        if self.operator == Operator.IS_NULL:
            is_null = subject.is_(exp.null())
            return exp.paren(exp.or_(is_null, exp.IsNan(this=subject))) if self.column_has_nan else is_null
        return _COMPARISONS[self.operator](this=subject, expression=values[0])

    @cached_property
    def formatted_value(self) -> str:
        is_text = get_type_kind(self.descriptor.type) == "text"
        listed = ", ".join(quote_string(value) if is_text else value.removesuffix(" 00:00:00") for value in self.values)
        return f"({listed})" if self.operator == Operator.IN else listed

    def __str__(self) -> str:
        return f"{self.descriptor.label} {SYMBOLS[self.operator]} {self.formatted_value}".rstrip()


def _merge_level_ranges(clauses: Sequence[Clause]) -> list[Clause]:
    """The clauses with one list of levels in place of a column's lower and upper limit."""
    merged: list[Clause] = []
    for clause in clauses:
        if (
            merged
            and merged[-1].descriptor == clause.descriptor
            and merged[-1].is_level_range
            and clause.is_level_range
        ):
            lower_levels = merged.pop().list_levels()
            levels = tuple(level for level in clause.list_levels() if level in lower_levels)
            merged.append(replace(clause, operator=Operator.IN, values=levels))
        else:
            merged.append(clause)
    return merged


def render_predicate(clauses: Sequence[Clause]) -> str:
    # SQL sorts NaN above every number, so it would pass `>=`.
    guarded = {
        clause.descriptor.name: clause
        for clause in clauses
        if clause.column_has_nan and clause.operator != Operator.IS_NULL
    }
    guards = (
        clause.dialect.render(exp.not_(exp.IsNan(this=clause.descriptor.expression))) for clause in guarded.values()
    )
    return " AND ".join([*(clause.sql for clause in _merge_level_ranges(clauses)), *guards])


def format_description(clauses: Sequence[Clause]) -> str:
    """The conditions joined by AND, with two limits on one column written as a range."""
    parts: list[str] = []
    for previous, clause in zip([None, *clauses], clauses, strict=False):
        if previous and previous.descriptor == clause.descriptor and clause.operator == Operator.LESS_EQUAL:
            if previous.values == clause.values:
                parts[-1] = f"{clause.descriptor.label} = {clause.formatted_value}"
            else:
                parts[-1] = (
                    f"{previous.formatted_value} {'<' if previous.operator == Operator.GREATER else '<='} {clause}"
                )
        else:
            parts.append(str(clause))
    return " AND ".join(parts)
