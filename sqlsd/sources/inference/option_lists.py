"""Answers to a multiple-choice question, such as "1,3", which look like numbers with a decimal comma."""

import re

from sqlsd.sources.inference.profile import MAX_CATEGORY_COUNT, ColumnProfile

_OPTION_LIST = re.compile(r"[1-9]\d?(, ?[1-9]\d?)*")
# The digits of halves and quarters, as in a rating of 3,5.
_COMMON_FRACTIONS = {5, 25, 75}


def is_option_list(column: ColumnProfile, is_comma_separated: bool) -> bool:
    """Whether the same options occur before and after a comma, and no value repeats an option."""
    if (
        "comma" not in column.patterns
        or column.count_distinct() > MAX_CATEGORY_COUNT
        or not all(_OPTION_LIST.fullmatch(count.example) for count in column.get_counts())
    ):
        return False
    fields = f"SELECT DISTINCT {column.field_sql} FROM {column.relation}"
    rows = column.backend.fetch(f"SELECT {column.projection_sql} FROM ({fields})")
    values = {value for value, _ in rows} - {None, *column.null_tokens}
    if not all(map(_OPTION_LIST.fullmatch, values)):
        return False
    answers = [[int(option) for option in value.split(",")] for value in values]
    leading = {answer[0] for answer in answers}
    trailing = {option for answer in answers for option in answer[1:]}
    if trailing <= _COMMON_FRACTIONS or any(len(set(answer)) < len(answer) for answer in answers):
        return False
    if any(answer != sorted(answer) for answer in answers):
        return is_comma_separated and trailing <= leading
    # Measurements from 1,2 to 2 are ascending too, but their commas all follow the same digit.
    return trailing <= leading or bool(trailing & leading and len({answer[0] for answer in answers if answer[1:]}) > 1)
