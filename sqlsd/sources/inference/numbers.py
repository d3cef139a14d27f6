"""Columns of numbers: decimal and thousands separators, currency and percent signs, and integers."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from sqlsd.language.quoting import quote_string
from sqlsd.sources.column_notes import build_column_note
from sqlsd.sources.inference.profile import ColumnConversion, ColumnProfile, TypeInferenceError
from sqlsd.sources.patterns import FRACTION, NUMBER_PATTERNS, render_strip_formatting
from sqlsd.sources.readers.fields import TYPED_VALUE_PREFIX

INTEGER_PATTERNS = {"integer", "long_integer"}
_CASTABLE_PATTERNS = INTEGER_PATTERNS | {"fraction", "stored_float", "infinity"}
PATTERNS = _CASTABLE_PATTERNS | set(NUMBER_PATTERNS)
# The patterns that are evidence of each decimal separator.
_EVIDENCE = {".": {"fraction", "point"}, ",": {"comma"}}
_AMBIGUOUS_SEPARATORS = {"point_or_thousands": ".", "comma_or_thousands": ","}
_OTHER_SEPARATOR = {".": ",", ",": "."}


def get_valid_patterns(decimal_separator: str | None) -> set[str]:
    return PATTERNS - _EVIDENCE[_OTHER_SEPARATOR[decimal_separator]] if decimal_separator else PATTERNS


def find_decimal_separators(columns: Iterable[ColumnProfile]) -> set[str]:
    """Return the decimal separators of which the numeric columns have evidence."""
    patterns = {pattern for column in columns if column.patterns <= PATTERNS for pattern in column.patterns}
    return {separator for separator, evidence in _EVIDENCE.items() if patterns & evidence}


def _infer_decimal_separator(
    column: ColumnProfile, file_separators: Collection[str], is_comma_separated: bool
) -> tuple[str, list[str]]:
    separators = find_decimal_separators([column])
    if len(separators) == 2:
        rare, common = map(column.get_example, sorted(_EVIDENCE.values(), key=column.count_rows))
        reason = f'has another decimal separator than "{common}" in the same column'
        raise TypeInferenceError(rare, reason, "Use one separator throughout")
    ambiguous = column.get_counts(_AMBIGUOUS_SEPARATORS)
    if separators or not ambiguous:
        return min(separators, default="."), []
    if len(file_separators) == 1:
        (separator,), reason = file_separators, "as in the other columns"
        if _AMBIGUOUS_SEPARATORS[ambiguous[0].pattern] == separator:
            return separator, []
    elif is_comma_separated and not file_separators:
        separator, reason = ".", "as commas separate the fields"
    else:
        reason = "may have a decimal separator or a thousands separator"
        raise TypeInferenceError(ambiguous[0].example, reason, 'Set `decimal` to "." or ","', is_ambiguous=True)
    start = f'Column "{column.name}" is read with "{separator}" as the decimal mark'
    end = f", {reason}. `decimal` overrides this."
    return separator, [build_column_note(column.name, start, f' in "{ambiguous[0].example}"', end)]


def build_unit_note(name: str, outcome: str, unit: str, example: str) -> str:
    start, end = f'Column "{name}" is read as {outcome}', ". `normalize_text=False` keeps the unit."
    return build_column_note(name, start, f', without the "{unit}" of "{example}"', end)


def _check_units(column: ColumnProfile) -> list[str]:
    """Return a note on the column's currency or percent sign. Raise TypeInferenceError if it has several."""
    counts = sorted(column.get_counts(), key=lambda count: -count.row_count)
    if not (common := next((count for count in counts if count.token), None)):
        return []
    for count in counts:
        # Beside 12%, 0.5 may mean 0.5% or 50%.
        may_omit_unit = common.token != "%" or (count.example == "0" and count.distinct_count == 1)
        if count.token != common.token and (count.token or not may_omit_unit):
            remedy = "Use one unit throughout, keep the text with `normalize_text=False`"
            raise TypeInferenceError(
                count.example, f'has another unit than "{common.example}" in the same column', remedy
            )
    return [build_unit_note(column.name, "numbers", common.token, common.example)]


def _render_castable_text(column: ColumnProfile, separator: str) -> str:
    value = column.value_sql
    if column.patterns <= _CASTABLE_PATTERNS:
        return value
    # translate drops the characters that have no counterpart.
    separators = quote_string(f"{separator}{_OTHER_SEPARATOR[separator]} '")
    return f"""CASE WHEN starts_with({column.field_sql}, {quote_string(TYPED_VALUE_PREFIX)}) THEN {value}
        WHEN regexp_full_match({value}, '[-0-9{separator}]+') THEN replace({value}, ',', '.')
        ELSE translate({render_strip_formatting(value)}, {separators}, '.') END"""


def convert_numbers(
    column: ColumnProfile,
    decimal: str | None = None,
    file_separators: Collection[str] = (),
    is_comma_separated: bool = False,
) -> ColumnConversion:
    """Convert a column that has only number patterns. Without `decimal`, the separator is inferred."""
    separator, notes = (
        (decimal, []) if decimal else _infer_decimal_separator(column, file_separators, is_comma_separated)
    )
    integer_type = "HUGEINT" if "long_integer" in column.patterns else "BIGINT"
    sql_type = integer_type if column.patterns <= INTEGER_PATTERNS else "DOUBLE"
    sql = f"CAST({_render_castable_text(column, separator)} AS {sql_type})"
    if separator == "." and not column.patterns <= _CASTABLE_PATTERNS:
        # Most values have no formatting, and a cast is much faster than a regular expression.
        sql = f"coalesce(TRY_CAST({column.value_sql} AS DOUBLE), {sql})"
    return column.build_conversion(sql, notes + _check_units(column))


def find_merged_values(column: ColumnProfile, conversion: ColumnConversion) -> tuple[str, str] | None:
    """Return two distinct values that `conversion` turns into the same number, such as 2.1 and 2.10."""
    # Only a plus sign or -0 gives an integer a second representation, and these sort first.
    if column.patterns == {"integer"} and column.get_example() > "-0":
        return None
    pairs = f"(SELECT {column.value_sql} AS value, {conversion.sql} AS number FROM {column.rows_sql})"
    if column.backend.fetch(f"SELECT count(DISTINCT number) FROM {pairs}") == [(column.count_distinct(),)]:
        return None
    rows = column.backend.fetch(f"""
        SELECT min(value), max(value) FROM {pairs} WHERE number IS NOT NULL
        GROUP BY number HAVING min(value) <> max(value) ORDER BY number LIMIT 1""")
    return rows[0] if rows else None


def _has_fractional_example(column: ColumnProfile) -> bool:
    examples = (count.example for count in column.get_counts())
    return "stored_float" in column.patterns or any(re.search(f"[.,]{FRACTION}$", example) for example in examples)


def narrow_to_integers(
    columns: Iterable[ColumnProfile], conversions: Mapping[int, ColumnConversion]
) -> dict[int, ColumnConversion]:
    """Return BIGINT conversions for the columns whose values are all integers, such as 12.0, 1,200 or 1e3."""
    columns = [
        column for column in columns if column.patterns - INTEGER_PATTERNS and not _has_fractional_example(column)
    ]
    if not columns:
        return {}
    candidates = {column.index: conversions[column.index] for column in columns}
    numbers = ", ".join(f"{conversion.sql} AS x{index}" for index, conversion in candidates.items())
    projection = ", ".join(column.projection_sql for column in columns)
    (flags,) = columns[0].backend.fetch(f"""
        SELECT bool_and(COLUMNS(*) = trunc(COLUMNS(*)) AND abs(COLUMNS(*)) < {2**53})
        FROM (SELECT {numbers} FROM (SELECT {projection} FROM {columns[0].relation}))""")
    return {
        index: replace(conversion, sql=f"CAST({conversion.sql} AS BIGINT)")
        for (index, conversion), is_integer in zip(candidates.items(), flags, strict=True)
        if is_integer
    }
