"""Counts the values of each text column by pattern, such as integer or iso_date."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlsd.backends.base import Backend, Relation
from sqlsd.language.quoting import quote_string
from sqlsd.language.types import ColumnMetadata
from sqlsd.sources.patterns import FORMATTED_NUMBER, NUMBER_PATTERNS, PATTERNS, UNIT, render_strip_formatting
from sqlsd.sources.readers.fields import TYPED_VALUE_PREFIX, render_normalize_field
from sqlsd.sources.readers.staging import render_fields

_FIELDS_PER_QUERY = 1_000_000
# A column with more distinct values holds identifiers or free text, in which letter case may matter.
MAX_CATEGORY_COUNT = 5000
# Fewer distinct values may be categories, such as 1, 2 and "3 or more".
MIN_DISTINCT_MEASUREMENTS = 10


@dataclass(frozen=True)
class PatternCount:
    """The values of a column that match one pattern."""

    pattern: str
    # The null token itself, or a number's unit.
    token: str
    row_count: int
    distinct_count: int
    # The smallest value.
    example: str


@dataclass
class ColumnProfile:
    """A text column of `relation`. Where a method takes `patterns`, None stands for all but null tokens."""

    backend: Backend
    relation: Relation
    index: int
    name: str
    counts: list[PatternCount] = field(default_factory=list)
    needs_normalization: bool = False

    @property
    def field_sql(self) -> str:
        return f"c{self.index}"

    @property
    def value_sql(self) -> str:
        """The normalized field, which `projection_sql` defines."""
        return f"v{self.index}"

    @property
    def projection_sql(self) -> str:
        """The select list over `relation` that a `ColumnConversion` reads."""
        value = render_normalize_field(self.field_sql) if self.needs_normalization else self.field_sql
        return f"{value} AS {self.value_sql}, {self.field_sql}"

    @property
    def rows_sql(self) -> str:
        return f"(SELECT {self.projection_sql} FROM {self.relation})"

    @property
    def patterns(self) -> set[str]:
        return {count.pattern for count in self.get_counts()}

    @property
    def null_tokens(self) -> list[str]:
        return [count.token for count in self.get_counts({"null_token"})]

    def get_counts(self, patterns: Collection[str] | None = None) -> list[PatternCount]:
        """Return the counts in the alphabetical order of their patterns."""
        if patterns is None:
            return [count for count in self.counts if count.pattern != "null_token"]
        return [count for count in self.counts if count.pattern in patterns]

    def get_example(self, patterns: Collection[str] | None = None) -> str:
        return self.get_counts(patterns)[0].example

    def count_rows(self, patterns: Collection[str] | None = None) -> int:
        return sum(count.row_count for count in self.get_counts(patterns))

    def count_distinct(self, patterns: Collection[str] | None = None) -> int:
        return sum(count.distinct_count for count in self.get_counts(patterns))

    def has_row(self, condition: str) -> bool:
        return bool(self.backend.fetch(f"SELECT 1 FROM {self.rows_sql} WHERE {condition} LIMIT 1"))

    def render_null_if_token(self, sql: str, null_tokens: Sequence[str] | None = None) -> str:
        """Return `sql`, or NULL for `null_tokens`, which default to all that the column has."""
        tokens = ", ".join(map(quote_string, self.null_tokens if null_tokens is None else null_tokens))
        return f"CASE WHEN {self.value_sql} NOT IN ({tokens}) THEN {sql} END" if tokens else sql

    def build_conversion(self, sql: str, notes: Sequence[str] = ()) -> ColumnConversion:
        """Return a conversion that reads all null tokens as NULL."""
        return ColumnConversion(self.render_null_if_token(sql), self.null_tokens, notes)


@dataclass(frozen=True)
class ColumnConversion:
    sql: str
    # The tokens that `sql` reads as NULL.
    null_tokens: Sequence[str] = ()
    notes: Sequence[str] = ()
    metadata: ColumnMetadata | None = None


@dataclass
class TypeInferenceError(Exception):
    """`value` prevents the conversion of its column. If the column `is_ambiguous`, an option would resolve it."""

    value: str
    reason: str
    remedy: str
    is_ambiguous: bool = False


def render_unpivot(indexes: list[int]) -> str:
    return f"unnest({indexes}) AS column_index, unnest([{render_fields(indexes)}]) AS field"


def fetch_from_value_counts(columns: Sequence[ColumnProfile], query: str) -> Iterator[tuple[Any, ...]]:
    """Run `query` on the CTE value_counts(column_index, field, row_count, value), of one row per distinct field.

    A long column gets a separate query, which limits the memory. Short columns share one.
    """
    if not columns:
        return
    backend, relation = columns[0].backend, columns[0].relation
    ((row_count,),) = backend.fetch(f"SELECT count(*) FROM {relation}")
    batch_size = max(1, _FIELDS_PER_QUERY // max(row_count, 1))
    for start in range(0, len(columns), batch_size):
        indexes = [column.index for column in columns[start : start + batch_size]]
        if len(indexes) == 1:
            fields = f"{indexes[0]} AS column_index, c{indexes[0]} AS field, count(*) AS row_count FROM {relation}"
        else:
            fields = f"*, count(*) AS row_count FROM (SELECT {render_unpivot(indexes)} FROM {relation})"
        values = f"SELECT *, {render_normalize_field('field')} AS value FROM (SELECT {fields} GROUP BY ALL)"
        yield from backend.fetch(f"WITH value_counts AS ({values}) {query}")


def _render_pattern_cases(text: str, patterns: Mapping[str, str]) -> str:
    return " ".join(
        f"WHEN regexp_full_match({text}, {quote_string(patterns[name])}) THEN '{name}'" for name in patterns
    )


def profile_columns(backend: Backend, relation: Relation, names: Mapping[int, str]) -> dict[int, ColumnProfile]:
    """Profile the text columns of `relation` whose indexes are the keys of `names`."""
    pattern = f"""CASE
        WHEN value IS NULL THEN NULL
        WHEN starts_with(field, {quote_string(TYPED_VALUE_PREFIX)}) THEN
            CASE WHEN value = 'nan' THEN 'null_token' WHEN value[1] = '[' THEN 'list'
                WHEN value[1] = 'x' THEN 'bytes' ELSE 'stored_float' END
        {_render_pattern_cases("value", PATTERNS)}
        WHEN regexp_full_match(value, {quote_string(FORMATTED_NUMBER)}) THEN
            list_transform([{render_strip_formatting("value")}],
                lambda digits: CASE {_render_pattern_cases("digits", NUMBER_PATTERNS)} ELSE 'text' END)[1]
        ELSE 'text' END"""
    query = f"""
        SELECT column_index, bool_or(value IS DISTINCT FROM field), pattern,
            CASE WHEN pattern = 'null_token' THEN value
                WHEN pattern IN {tuple(NUMBER_PATTERNS)} THEN regexp_extract(value, {quote_string(UNIT)})
                ELSE '' END AS token,
            sum(row_count), count(*), min(value)
        FROM (SELECT *, {pattern} AS pattern FROM value_counts)
        GROUP BY column_index, pattern, token ORDER BY column_index, pattern, token"""
    columns = {index: ColumnProfile(backend, relation, index, name) for index, name in names.items()}
    for index, needs_normalization, *count in fetch_from_value_counts(list(columns.values()), query):
        columns[index].needs_normalization |= needs_normalization
        if count[0] is not None:
            columns[index].counts.append(PatternCount(*count))
    return columns
