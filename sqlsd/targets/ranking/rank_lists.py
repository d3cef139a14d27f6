"""Reads a ranking from a sequence of labels, best first: a list, or text with a delimiter."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any

from sqlglot import exp

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.errors import TargetError
from sqlsd.language.quoting import quote_string
from sqlsd.language.types import FLOATS, Type, get_type_kind
from sqlsd.targets.ranking.ranks import MAX_LABEL_COUNT, SAMPLE_SIZE, Ranks, check_label_count
from sqlsd.utils.names import format_names

# Text that consists of these characters names no label.
BLANK_CHARACTERS = " ;,|[]"
_DELIMITERS = (">", "->", "→", ";", "|", ",", "\t", "\n")
_TEXT = "trim(CAST(t0 AS VARCHAR))"
_SYNTAX_HINT = "Name each label once, best first, as in b>a=c or b;a;c."
# A word that has the same neighbor in this many distinct rankings is part of a longer label.
_MIN_PHRASE_COUNT = 10


def read_list_column(table: InputTable, name: str) -> Ranks:
    data_type = table.target_types[0]
    if get_type_kind(data_type) != "text":
        return read_tie_groups(table, _build_list_sql(data_type, name), name)
    delimiter, is_bracketed = _detect_format(table)
    if delimiter == ">":
        tied = "list_transform(string_split(tie_group, '='), lambda label: trim(label))"
        # A label with "<" is a ranking that was written worst first, so it is reported as malformed.
        tied = f"list_transform({tied}, lambda label: CASE WHEN NOT contains(label, '<') THEN label END)"
        return read_tie_groups(table, f"list_transform(string_split({_TEXT}, '>'), lambda tie_group: {tied})", name)
    text, label = _TEXT, "trim(item)"
    if is_bracketed:
        text, label = f"substring({_TEXT}, 2, length({_TEXT}) - 2)", "trim(item, ' \"''')"
    labels_sql = f"list_transform(string_split({text}, {quote_string(delimiter)}), lambda item: {label})"
    tie_groups_sql = build_tie_groups_sql(labels_sql)
    ranks = read_tie_groups(table, tie_groups_sql, name)
    _check_delimited_lists(table, tie_groups_sql, delimiter, name)
    return ranks


def build_tie_groups_sql(labels_sql: str) -> str:
    """Convert a list of labels without ties into tie groups. Empty and NULL items are skipped."""
    return f"list_transform(list_filter({labels_sql}, lambda label: label <> ''), lambda label: [label])"


def read_tie_groups(
    table: InputTable,
    tie_groups_sql: str,
    name: str,
    display_sql: str = "CAST(t0 AS VARCHAR)",
    hint: str = _SYNTAX_HINT,
) -> Ranks:
    """`tie_groups_sql` is a list of lists of tied labels, best first. Errors show a row as `display_sql`."""
    rows = f"(SELECT *, {tie_groups_sql} AS tie_groups FROM {table.relation})"
    ((malformed,),) = table.backend.fetch(f"""
        SELECT min({display_sql}) FROM (SELECT *, flatten(tie_groups) AS labels FROM {rows} AS grouped) AS flat
        WHERE len(list_distinct(list_filter(labels, lambda label: label <> ''))) < len(labels)""")
    if malformed is not None:
        raise TargetError(f'The ranking "{malformed}" in {name} is malformed. {hint}')
    label_rows = table.backend.fetch(f"""
        SELECT DISTINCT label FROM (SELECT unnest(flatten(tie_groups)) AS label FROM {rows} AS grouped) AS named
        ORDER BY 1 LIMIT {MAX_LABEL_COUNT + 1}""")
    labels = [label for (label,) in label_rows]
    _check_compound_labels(table, rows, labels, name)
    check_label_count(labels)
    flags = [f"list_transform(tie_groups, lambda tied: list_contains(tied, {quote_string(label)}))" for label in labels]
    return Ranks.from_expressions(labels, [f"list_position({flag_list}, TRUE)" for flag_list in flags], rows)


def _build_list_sql(data_type: exp.DataType, name: str) -> str:
    depth, item = 0, data_type
    while item.this in (Type.ARRAY, Type.LIST):
        depth, item = depth + 1, item.expressions[0]
    if depth not in (1, 2) or item.this in FLOATS or get_type_kind(item) not in ("text", "number"):
        raise TargetError(
            f"A ranking in one column is text such as b>a=c or a list of labels, but {name} has the type "
            f"{data_type.sql('duckdb')}. For ranks or scores, give one column per label."
        )
    return "CAST(t0 AS VARCHAR[][])" if depth == 2 else "list_transform(t0, lambda label: [CAST(label AS VARCHAR)])"


def _detect_format(table: InputTable) -> tuple[str, bool]:
    """Return the delimiter, and whether every value is a serialized list such as ['a', 'b']."""
    tests = ", ".join(f"bool_or(contains({_TEXT}, {quote_string(token)}))" for token in ("=", "<", *_DELIMITERS))
    ((is_bracketed, has_equals, has_less_than, *is_used),) = table.backend.fetch(
        f"SELECT bool_and({_TEXT} LIKE '[%]'), {tests} FROM {table.relation}"
    )
    candidates = [delimiter for delimiter, used in zip(_DELIMITERS, is_used, strict=True) if used]
    if len(candidates) < 2:
        return next(iter(candidates), ">" if has_equals or has_less_than else " "), is_bracketed
    sample = _fetch_sample(table, _TEXT)

    def measure_vocabulary(delimiter: str) -> int:
        """A character that only occurs inside labels splits the values into many long, distinct items."""
        pattern = "[>=]" if delimiter == ">" else re.escape(delimiter)
        return sum(map(len, {item.strip() for text in sample for item in re.split(pattern, text)}))

    return min(candidates, key=measure_vocabulary), is_bracketed


def _fetch_sample(table: InputTable, expression: str) -> list[Any]:
    sample = table.backend.fetch(f"""
        SELECT value FROM (SELECT DISTINCT {expression} AS value FROM {table.relation}) AS sampled
        ORDER BY hash(value) LIMIT {SAMPLE_SIZE}""")
    return [value for (value,) in sample]


def _check_delimited_lists(table: InputTable, tie_groups_sql: str, delimiter: str, name: str) -> None:
    """Unlike ">", other delimiters also occur in multiple-choice answers and inside labels."""
    sample = _fetch_sample(table, f"flatten({tie_groups_sql})")
    label_counts = Counter(label for labels in sample for label in labels)
    if fragments := sorted(label for label in label_counts if label.count("[") != label.count("]")):
        raise TargetError(f'In {name}, "{fragments[0]}" is part of a nested list. Write ties as in b>a=c.')
    pairs = {pair for labels in sample for pair in combinations(labels, 2)}
    if not any((second, first) in pairs for first, second in pairs):
        raise TargetError(
            f"Split at {delimiter!r}, {name} has the labels {format_names(sorted(label_counts))}. No two occur in "
            'both orders, as in a multiple-choice answer. If it is a ranking, separate the labels with ">".'
        )
    if delimiter != " ":
        return
    for words, count in sorted(Counter(pair for labels in sample for pair in pairwise(labels)).items()):
        low, high = sorted(label_counts[word] for word in words)
        if count == high or count == low >= _MIN_PHRASE_COUNT:
            raise TargetError(
                f'In {name}, spaces separate the labels, but "{" ".join(words)}" seems to be one label. '
                'Separate the labels with ">" or ";".'
            )


def _check_compound_labels(table: InputTable, rows: RelationSql, labels: Sequence[str], name: str) -> None:
    """Reject a label that consists of other labels: a tie written as `ac`, or a second delimiter.

    A real label, such as the blood type AB, occurs in the same ranking as one of its parts.
    """
    letters = {label for label in labels if len(label) == 1 and label.isalpha()}
    compounds: dict[str, Sequence[str]] = {label: label for label in labels if label not in letters}
    if not all(set(label) <= letters and len(set(label)) == len(label) for label in compounds):
        pattern = "|".join(map(re.escape, ("=", "<", *_DELIMITERS)))
        splits = {label: [part.strip() for part in re.split(pattern, label) if part] for label in labels}
        compounds = {label: parts for label, parts in splits.items() if parts and {*parts} <= {*labels} - {label}}
    if not compounds:
        return
    cooccurs = " OR ".join(
        " AND ".join(f"list_contains(flatten(tie_groups), {quote_string(item)})" for item in (label, part))
        for label, parts in compounds.items()
        for part in parts
    )
    if not table.backend.fetch(f"SELECT 1 FROM {rows} AS grouped WHERE {cooccurs} LIMIT 1"):
        label, parts = next(iter(compounds.items()))
        raise TargetError(
            f'In {name}, "{label}" seems to be a tie or to use a second delimiter, since no ranking has it '
            f"beside its parts. Write it as {'='.join(parts)} or {'>'.join(parts)}, with > between all other "
            "labels. If it is a label, give one column per label."
        )
