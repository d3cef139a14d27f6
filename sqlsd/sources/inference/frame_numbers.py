"""Numbers that a DataFrame holds as text, as pandas does for a CSV column in which some fields are blank."""

from contextlib import suppress

from sqlsd.backends.base import Backend, Relation
from sqlsd.language.quoting import quote_identifier, quote_string
from sqlsd.language.types import ColumnMetadata, Type
from sqlsd.sources.inference import numbers
from sqlsd.sources.inference.option_lists import is_option_list
from sqlsd.sources.inference.profile import (
    MIN_DISTINCT_MEASUREMENTS,
    ColumnConversion,
    ColumnProfile,
    TypeInferenceError,
    profile_columns,
    render_unpivot,
)
from sqlsd.sources.patterns import FORMATTED_NUMBER, PATTERNS
from sqlsd.sources.readers.fields import render_normalize_field
from sqlsd.sources.readers.staging import render_fields
from sqlsd.sources.typed_table import TypedTable

_SAMPLE_ROW_COUNT = 200


def _find_candidates(backend: Backend, relation: Relation, indexes: list[int]) -> list[int]:
    """Return the columns among `indexes` whose first rows hold only numbers and null tokens."""
    pattern = quote_string(f"{FORMATTED_NUMBER}|{PATTERNS['null_token']}|{PATTERNS['infinity']}")
    rows = backend.fetch(f"""
        SELECT column_index FROM (SELECT {render_unpivot(indexes)} FROM (FROM {relation} LIMIT {_SAMPLE_ROW_COUNT}))
        GROUP BY ALL HAVING bool_and(regexp_full_match({render_normalize_field("field")}, {pattern})) IS NOT FALSE""")
    return sorted(index for (index,) in rows)


def _convert_column(column: ColumnProfile) -> ColumnConversion | None:
    if not column.patterns or not column.patterns <= numbers.PATTERNS or is_option_list(column, True):
        return None
    # Digits without any blank were made text on purpose, as by astype(str).
    has_blanks = column.null_tokens or column.has_row(f"{column.value_sql} IS NULL AND {column.field_sql} IS NOT NULL")
    if (
        has_blanks
        or column.patterns - numbers.INTEGER_PATTERNS
        and column.count_distinct() >= MIN_DISTINCT_MEASUREMENTS
    ):
        with suppress(TypeInferenceError):
            conversion = numbers.convert_numbers(column)
            return None if numbers.find_merged_values(column, conversion) else conversion
    return None


def convert_text_numbers(backend: Backend, table: TypedTable) -> TypedTable:
    """Convert the text columns that hold numbers and have no metadata. A new relation replaces that of `table`."""
    types = backend.fetch_types(f"FROM {table.relation}")
    names, metadata = list(types), dict(table.column_metadata)
    text_names = {name for name in names if types[name].this in (Type.TEXT, Type.VARCHAR)} - metadata.keys()
    if not (indexes := [index for index, name in enumerate(names) if name in text_names]):
        return table
    with backend.create_view("fields", f"FROM {table.relation} AS frame({render_fields(range(len(names)))})") as view:
        candidates = {index: names[index] for index in _find_candidates(backend, view, indexes)}
        columns = profile_columns(backend, view, candidates)
        conversions = {index: conversion for index in columns if (conversion := _convert_column(columns[index]))}
        if not conversions:
            return table
        conversions |= numbers.narrow_to_integers([columns[index] for index in conversions], conversions)
        inputs, outputs = [], []
        for index, name in enumerate(names):
            conversion = conversions.get(index)
            inputs.append(columns[index].projection_sql if conversion else f"c{index}")
            outputs.append(f"{conversion.sql if conversion else f'c{index}'} AS {quote_identifier(name)}")
            if conversion:
                note = f'Column "{name}" holds numbers as text, and is read as numbers.'
                metadata[name] = ColumnMetadata(notes=[note, *conversion.notes])
        select = f"SELECT {', '.join(outputs)} FROM (SELECT {', '.join(inputs)} FROM {view})"
        relation = backend.materialize("source", select)
    table.relation.drop()
    return TypedTable(relation, table.notes, metadata)
