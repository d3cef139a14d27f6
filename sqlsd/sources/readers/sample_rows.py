"""Distinguishes values from labels in the first rows of a CSV file or sheet."""

import re
from collections.abc import Sequence
from functools import cache

from sqlsd.sources.patterns import DATE_PATTERNS, FORMATTED_NUMBER, PATTERNS

# A row's non-empty fields by column index.
type Row = dict[int, str]


@cache
def _compile_value_pattern() -> re.Pattern[str]:
    return re.compile("|".join([FORMATTED_NUMBER, *DATE_PATTERNS.values(), PATTERNS["boolean"]]))


def is_value(field: str) -> bool:
    """Whether `field` is a number, a date or a Boolean."""
    return bool(_compile_value_pattern().fullmatch(field))


def is_null_token(field: str) -> bool:
    return bool(re.fullmatch(PATTERNS["null_token"], field))


def is_year(field: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", field))


def is_value_column(index: int, rows: Sequence[Row]) -> bool:
    fields = [row[index] for row in rows[:12] if index in row and not is_null_token(row[index])]
    return 2 * sum(map(is_value, fields)) > len(fields)


def has_repeated_label(row: Row, below: Sequence[Row]) -> bool:
    """Whether a label in `row` occurs again in its column, as categories do and column names do not."""
    labels = {index: field for index, field in row.items() if not is_value(field)}
    return any(other.get(index) == label for other in below for index, label in labels.items())
