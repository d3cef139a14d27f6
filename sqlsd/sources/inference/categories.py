"""Columns that stay text: their null tokens, and the case and width variants of one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlsd.language.quoting import quote_string
from sqlsd.language.types import ColumnMetadata
from sqlsd.language.variants import FULL_WIDTH_LETTERS, LETTERS, can_fold, is_short_code
from sqlsd.sources.column_notes import build_column_note
from sqlsd.sources.inference.profile import MAX_CATEGORY_COUNT, ColumnConversion, ColumnProfile, fetch_from_value_counts
from sqlsd.sources.patterns import NULL_TOKENS
from sqlsd.sources.readers.fields import TYPED_VALUE_PREFIX

# Equal for the variants of one value.
_CANONICAL_VALUE = rf"lower(regexp_replace(translate(value, '{FULL_WIDTH_LETTERS}', '{LETTERS}'), '(\pL)\.$', '\1'))"
_FIELD_GROUPS_QUERY = f"""
    SELECT column_index, list((field, value, row_count) ORDER BY value DESC, field)
    FROM value_counts WHERE value IS NOT NULL
    GROUP BY column_index, {_CANONICAL_VALUE} HAVING count(*) > 1 ORDER BY column_index, {_CANONICAL_VALUE}"""

# The fields that share a canonical value: each as in the file, then normalized, and its row count.
type _FieldGroup = Sequence[tuple[str, str, int]]
# Their normalized values with row counts, the most frequent first.
type _Variants = Sequence[tuple[str, int]]


def _select_null_tokens(column: ColumnProfile) -> list[str]:
    """Return the tokens that mean "missing" in a text column. Punctuation does so only among yes and no."""
    # Among codes such as DE and EMEA, NA is Namibia or North America.
    codes = {"NA"} if column.patterns == {"code"} else set()
    tokens = [token for token in column.null_tokens if re.fullmatch(NULL_TOKENS, token) and token not in codes]
    punctuation = [token for token in column.null_tokens if token not in tokens and not any(map(str.isalnum, token))]
    is_other_value = column.render_null_if_token(f"lower({column.value_sql}) NOT IN ('yes', 'no', 'y', 'n')")
    if punctuation and column.count_distinct() > 1 and not column.has_row(is_other_value):
        return tokens + punctuation
    return tokens


def _count_variants(group: _FieldGroup, null_tokens: Sequence[str]) -> _Variants:
    counts: Counter[str] = Counter()
    for _, value, row_count in group:
        if value not in null_tokens:
            counts[value] += row_count
    return counts.most_common()


def _select_foldable(groups: Sequence[_Variants], distinct_count: int) -> list[_Variants]:
    """Return the groups whose variants are equivalent. `distinct_count` is the column's, before folding."""
    foldable = [variants for variants in groups if can_fold(value for value, _ in variants)]
    if distinct_count - sum(len(variants) - 1 for variants in foldable) < 2:
        return []
    # Short codes such as AA, Aa and aa are distinct, unless the other variants are as rare as typos.
    are_codes = all(is_short_code(variants[0][0]) for variants in foldable)
    return [] if are_codes and any(5 * variants[1][1] > variants[0][1] for variants in foldable) else foldable


def _build_variant_note(name: str, variants: _Variants, outcome: str, end: str = ".") -> str:
    start = f'In column "{name}", values that differ only in letter case, width or a final point are {outcome}'
    return build_column_note(name, start, f', such as "{variants[1][0]}" and "{variants[0][0]}"', end)


def _convert_text(column: ColumnProfile, field_groups: Sequence[_FieldGroup], folds_case: bool) -> ColumnConversion:
    null_tokens, sql, notes = _select_null_tokens(column), column.value_sql, []
    all_groups = [_count_variants(group, null_tokens) for group in field_groups]
    groups = [variants for variants in all_groups if len(variants) > 1 and folds_case]
    fields = [(field, value) for group in field_groups for field, value, _ in group if value not in null_tokens]
    # The profile counts fields that differ only in whitespace separately.
    distinct_count = column.count_distinct() + len(set(column.null_tokens) - set(null_tokens))
    folded = _select_foldable(groups, distinct_count - len(fields) + sum(map(len, all_groups)))
    replacements = {value: variants[0][0] for variants in folded for value, _ in variants[1:]}
    if folded:
        end = ". `normalize_text=False` keeps them apart."
        notes.append(_build_variant_note(column.name, folded[0], "taken as one", end))
        cases = " ".join(f"WHEN {quote_string(old)} THEN {quote_string(new)}" for old, new in replacements.items())
        old_values = ", ".join(map(quote_string, replacements))
        sql = f"CASE WHEN {sql} IN ({old_values}) THEN CASE {sql} {cases} END ELSE {sql} END"
    if unfolded := [variants for variants in groups if variants[1][0] not in replacements]:
        notes.append(_build_variant_note(column.name, unfolded[0], "kept apart"))
    fields_by_value = defaultdict(list)
    for field, value in fields:
        # SQL text cannot hold a NUL, and the prefix of a typed value is not in the file.
        if field != (canonical := replacements.get(value, value)) and not {"\0", TYPED_VALUE_PREFIX} & set(field):
            fields_by_value[canonical].append(field)
    metadata = ColumnMetadata(folds_case=folds_case, variants=dict(fields_by_value))
    return ColumnConversion(column.render_null_if_token(sql, null_tokens), null_tokens, notes, metadata)


def convert_text_columns(columns: Sequence[ColumnProfile], normalize_text: bool) -> dict[int, ColumnConversion]:
    field_groups = defaultdict(list)
    categorical = [column for column in columns if 1 < column.count_distinct() <= MAX_CATEGORY_COUNT]
    for index, group in fetch_from_value_counts(categorical, _FIELD_GROUPS_QUERY):
        field_groups[index].append(group)
    conversions = {}
    for column in columns:
        folds_case = normalize_text and column.count_distinct() <= MAX_CATEGORY_COUNT
        conversions[column.index] = _convert_text(column, field_groups[column.index], folds_case)
    return conversions
