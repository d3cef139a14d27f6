"""Headers of several rows: which rows belong to them, and the column names that they define."""

import re
from collections import Counter
from collections.abc import Sequence

from sqlsd.sources.readers.sample_rows import Row, has_repeated_label, is_null_token, is_value, is_value_column, is_year

# SurveyMonkey writes these below a question that has one column.
_PLACEHOLDERS = ("Response", "Open-Ended Response")
# The third row of a Qualtrics export.
_IMPORT_ID = re.compile(r"""\{["']ImportId["']:.*""")
# The second and third row of an Orange .tab file. A discrete column may list its values instead of a type.
_TYPE = re.compile(r"(?i)[cdst]|continuous|discrete|string|time|text|numeric|nominal|int(eger)?|float")
_ROLE = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S+)( +|$))+")


def _find_spans(first: Row, second: Row) -> dict[int, str]:
    """Return the name in `first` of each column that shares it with a neighbor, by a gap or a repeat."""
    groups: list[list[int]] = []
    for index in sorted(first | second):
        if groups and index in second and first.get(index) in (None, first[groups[-1][0]]):
            groups[-1].append(index)
        elif index in first:
            groups.append([index])
    return {index: first[group[0]] for group in groups if len(group) > 1 for index in group}


def combine_names(first: Row, second: Row, width: int) -> list[str]:
    """`first` names the columns, and `second` those under a name that spans several, or under none."""
    spans = _find_spans(first, second)
    names = second | first
    names |= {index: second[index] for index in spans if index in second and second[index] not in _PLACEHOLDERS}
    counts = Counter(names.values())
    names |= {
        index: f"{span} {names[index]}"
        for index, span in spans.items()
        if counts[names[index]] > 1 and names[index] != span
    }
    return [names.get(index, "") for index in range(width)]


def needs_row_above(row: Row, above: Row) -> bool:
    """Whether `row` cannot name the columns alone. If it can, `above` holds only group names."""
    return len(above) > 1 and (
        len(set(row.values())) < len(row)
        or any(field in _PLACEHOLDERS for field in row.values())
        or any(row.get(index) in (None, field) for index, field in above.items())
    )


def is_unit_row(row: Row, below: Sequence[Row]) -> bool:
    return all(
        (field == "-" or not is_null_token(field) and not re.search(r"(?<![a-z^])\d", field) and not is_value(field))
        and len(field) <= 12
        and is_value_column(index, below)
        for index, field in row.items()
    )


def _is_type_row(row: Row, below: Sequence[Row]) -> bool:
    types = {index: field for index, field in row.items() if _TYPE.fullmatch(field)}
    lists_values = all(
        " " in field and any(other.get(index, "\0") in field for other in below)
        for index, field in row.items()
        if index not in types
    )
    # Single letters may be data, unless a row of roles follows or they are above numbers.
    is_confirmed = _is_role_row(below[0], below[1:]) or any(
        len(field) > 7 or is_value_column(index, below) for index, field in types.items()
    )
    return len(row) > 1 and lists_values and is_confirmed and not has_repeated_label(row, below)


def _is_role_row(row: Row, below: Sequence[Row]) -> bool:
    return all(map(_ROLE.fullmatch, row.values())) and not has_repeated_label(row, below)


def find_text_above_values(first: Row, row: Row, below: Sequence[Row]) -> list[str]:
    """Return the fields of `row` in columns of values, if the whole row could be a part of the header."""
    spans = _find_spans(first, row)
    for index, field in row.items():
        is_year_name = index in spans and is_year(field) and not any(is_year(other.get(index, "")) for other in below)
        if not is_year_name and (
            is_value(field) or is_null_token(field) or not re.search(r"[^\W\d]{2}|^[^\W\d]", field)
        ):
            return []
    if has_repeated_label(row, below):
        return []
    return [field for index, field in row.items() if is_value_column(index, below)]


def _is_description_row(first: Row, row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` contains questions or subordinate names. One word among numbers may be a data error."""
    labels = set(find_text_above_values(first, row, below))
    question_count = sum(field.endswith("?") for field in row.values() if len(field) > 5)
    if len(labels) == 1:
        return question_count > 0 or all(len(field.split()) > 2 for field in labels) and len(row) > 1
    return len(labels) > 1 or (
        question_count > 1 and not any(field.endswith("?") for other in below for field in other.values())
    )


def count_header_rows(rows: Sequence[Row]) -> int:
    """Return how many of `rows`, which start with the first row of names, belong to the header."""
    for count in (3, 2):
        if len(rows) >= count and all(map(_IMPORT_ID.fullmatch, rows[count - 1].values())):
            return count
    if len(rows) < 3:
        return 1
    if _is_type_row(rows[1], rows[2:]):
        return 3 if _is_role_row(rows[2], rows[3:]) else 2
    if any(field in _PLACEHOLDERS for field in rows[1].values()) and not has_repeated_label(rows[1], rows[2:]):
        return 2
    if not _is_description_row(rows[0], rows[1], rows[2:]):
        return 1
    return 3 if _is_description_row(rows[0], rows[2], rows[3:]) or _is_type_row(rows[2], rows[3:] or [{}]) else 2
