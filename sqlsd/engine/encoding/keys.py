"""A column's values as DOUBLE keys in the same order, and back again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

import numpy as np

from sqlsd.backends.base import Relation
from sqlsd.engine.encoding.input_table import InputTable, Lookup
from sqlsd.language.predicates import build_literal
from sqlsd.language.types import DATES, FLOATS, INTEGERS, TIMES, Descriptor, Type
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.templates import render_template

EPOCH = datetime(1970, 1, 1)
_ALWAYS_EXACT = FLOATS | {Type.TINYINT, Type.SMALLINT, Type.INT, Type.UTINYINT, Type.USMALLINT, Type.UINT}
# The key of the nominal values that are too rare for the dictionary.
_RARE_KEY = render_double_literal(-1)
_INFINITY = render_double_literal(math.inf)


def render_as_double(column: str, descriptor: Descriptor) -> str:
    """Return a number that never decreases as the value grows, but may be equal for neighboring values."""
    sql_type = descriptor.type.this
    if sql_type == Type.TIME:
        return f"CAST(epoch_us({column}) AS DOUBLE)"
    if sql_type in TIMES:
        return "0e0"
    if sql_type in DATES:
        finite = f"epoch({column})" if sql_type == Type.DATE else f"CAST(epoch_us({column}) AS DOUBLE)"
        infinite = f"CASE WHEN {column} > DATE '1970-01-01' THEN {_INFINITY} ELSE -{_INFINITY} END"
        return f"CASE WHEN {column} IS NOT NULL THEN coalesce({finite}, {infinite}) END"
    return f"CAST(CAST({column} AS INTEGER) AS DOUBLE)" if sql_type == Type.BOOLEAN else f"CAST({column} AS DOUBLE)"


def _render_magnitude(column: str, descriptor: Descriptor) -> str:
    magnitude = f"abs({render_as_double(column, descriptor)})"
    if descriptor.type.this == Type.TIMESTAMP_NS:
        return f"CASE WHEN epoch_ns({column}) % 1000 <> 0 THEN {_INFINITY} ELSE {magnitude} END"
    return magnitude


def _get_exact_limit(descriptor: Descriptor) -> float:
    """Return the magnitude below which a DOUBLE separates all values, and can be converted back."""
    if descriptor.type.this in TIMES - {Type.TIME}:
        return 0
    if descriptor.type.this == Type.DECIMAL:
        return 10.0 ** (14 - descriptor.scale)
    return 6e10 if descriptor.type.this == Type.DATE else 9e15


def format_key(key: float, descriptor: Descriptor) -> str:
    """Return the value that has this key, in a column without a dictionary."""
    sql_type = descriptor.type.this
    if sql_type == Type.BOOLEAN:
        return "true" if key else "false"
    if sql_type in INTEGERS:
        return str(int(key))
    if sql_type == Type.DECIMAL:
        return f"{key:.{descriptor.scale}f}"
    if sql_type == Type.TIME:
        return "24:00:00" if key == 864e8 else (EPOCH + timedelta(microseconds=int(key))).time().isoformat()
    if sql_type == Type.DATE:
        return (EPOCH + timedelta(seconds=key)).date().isoformat()
    if sql_type in DATES:
        timestamp = (EPOCH + timedelta(microseconds=int(key))).isoformat(" ")
        return timestamp + "+00" if sql_type == Type.TIMESTAMPTZ else timestamp
    text = str(np.float32(key + 0.0)) if sql_type == Type.FLOAT else repr(key + 0.0)
    return text.removesuffix(".0").replace("inf", "Infinity")


@dataclass(frozen=True)
class ColumnEncoder:
    """How a column gets its keys: from its value as a DOUBLE, or as a code from `inline_values` or `dictionary`."""

    column_index: int
    descriptor: Descriptor
    dictionary: Relation | None = None
    inline_values: Sequence[str] = ()
    # Of a nominal column.
    code_count: int = 2

    @property
    def has_codes(self) -> bool:
        return bool(self.dictionary or self.inline_values)

    @property
    def lookup(self) -> Lookup | None:
        if not self.dictionary:
            return None
        index = self.column_index
        return Lookup(
            self.dictionary, f"x{index} = {self.dictionary}.value", {f"code_{index}": f"{self.dictionary}.code"}
        )

    def render_key(self) -> str:
        """Return SQL over the input row and its `lookup`, which is NULL or NaN for a missing value."""
        column, code = f"x{self.column_index}", f"code_{self.column_index}"
        if not self.has_codes:
            return render_as_double(column, self.descriptor)
        if self.inline_values:
            literals = (build_literal(text, self.descriptor.type).sql("duckdb") for text in self.inline_values)
            cases = (f"WHEN {literal} THEN {render_double_literal(key)}" for key, literal in enumerate(literals))
            code = f"CASE {column} {' '.join(cases)} END"
        return f"CASE WHEN {column} IS NOT NULL THEN coalesce({code}, {_RARE_KEY}) END"


def _inline_short_dictionaries(table: InputTable, encoders: list[ColumnEncoder]) -> list[ColumnEncoder]:
    nominal = [encoder for encoder in encoders if encoder.dictionary and not encoder.descriptor.is_ordered]
    lower_limit, upper_limit = table.cost_model.inline_code_count_limits
    max_code_count = min(max(lower_limit, len(nominal)), upper_limit)
    selects = (
        f"SELECT {encoder.column_index}, code, CAST(value AS VARCHAR) FROM {encoder.dictionary} "
        f"WHERE code < {max_code_count}\n"
        f"UNION ALL SELECT {encoder.column_index}, count(*), NULL FROM {encoder.dictionary}"
        for encoder in nominal
    )
    rows = sorted(table.backend.fetch("\nUNION ALL ".join(selects))) if nominal else []
    encoders = list(encoders)
    for index, column_rows in groupby(rows, itemgetter(0)):
        *entries, (_, code_count, _) = column_rows
        encoders[index] = replace(encoders[index], code_count=int(code_count))
        values = [text for *_, text in entries]
        if 0 < code_count <= max_code_count and all(map(str.isprintable, values)):
            encoders[index] = replace(encoders[index], dictionary=None, inline_values=values)
    return encoders


def _find_inexact_columns(table: InputTable) -> set[int]:
    """Return the ordered columns whose values a DOUBLE would not all separate."""
    descriptors = {
        index: descriptor
        for index, descriptor in enumerate(table.descriptors)
        if descriptor.is_ordered and descriptor.type.this not in _ALWAYS_EXACT and not descriptor.metadata.levels
    }
    if not descriptors:
        return set()
    maxima = ", ".join(f"max({_render_magnitude(f'x{index}', descriptors[index])})" for index in descriptors)
    magnitudes = zip(descriptors, table.backend.fetch(f"SELECT {maxima} FROM {table.relation}")[0], strict=True)
    return {index for index, magnitude in magnitudes if (magnitude or 0) >= _get_exact_limit(descriptors[index])}


def _render_ordered_dictionary(table: InputTable, column: str, descriptor: Descriptor) -> str:
    key = render_as_double(column, descriptor)
    (limits,) = table.backend.fetch(f"SELECT min({key}), max({key}) FROM {table.relation} WHERE isfinite({key})")
    low, high = (limit or 0.0 for limit in limits)
    return render_template(
        "encoding/ordered_dictionary",
        rows=table.relation,
        column=column,
        approximate_key=render_as_double("value", descriptor),
        min_key=render_double_literal(low),
        scale=render_double_literal(2**20 / (high - low) if high > low else 1),
    )


def build_encoders(table: InputTable, min_size: int) -> list[ColumnEncoder]:
    inexact_columns, encoders = _find_inexact_columns(table), []
    for index, descriptor in enumerate(table.descriptors):
        query = None
        if index in inexact_columns:
            query = _render_ordered_dictionary(table, f"x{index}", descriptor)
        elif not descriptor.is_ordered and descriptor.type.this != Type.BOOLEAN:
            query = render_template(
                "encoding/nominal_dictionary", rows=table.relation, column=f"x{index}", min_size=min_size
            )
        dictionary = table.backend.materialize("dictionary", query) if query else None
        encoders.append(ColumnEncoder(index, descriptor, dictionary, descriptor.metadata.levels))
    return _inline_short_dictionaries(table, encoders)
