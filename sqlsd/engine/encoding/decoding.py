"""Turns the keys in descriptions back into the source's own values."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.engine.encoding.keys import format_key
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.language.descriptions import Condition, Description
from sqlsd.language.predicates import Clause
from sqlsd.language.types import FLOATS
from sqlsd.sqlgen.expressions import render_values_table


def _fetch_values(table: EncodedTable, conditions: Collection[Condition]) -> dict[tuple[int, float], str]:
    """Return the value behind each column index and key."""
    values, codes = {}, defaultdict(list)
    for index, key in {(condition.column_index, key) for condition in conditions for key in condition.keys}:
        if (encoder := table.encoders[index]).dictionary:
            codes[index].append(key)
        else:
            values[index, key] = (
                encoder.inline_values[int(key)] if encoder.has_codes else format_key(key, encoder.descriptor)
            )
    selects = [
        f"SELECT {index}, code, CAST(value AS VARCHAR) FROM {table.encoders[index].dictionary} "
        f"JOIN {render_values_table({'code': column_codes})} AS requested USING (code)"
        for index, column_codes in codes.items()
    ]
    rows = table.backend.fetch("\nUNION ALL ".join(selects)) if selects else []
    return values | {(index, code): text for index, code, text in rows}


def _find_nan_columns(table: InputTable, column_indexes: set[int]) -> set[int]:
    if not (indexes := [index for index in column_indexes if table.descriptors[index].type.this in FLOATS]):
        return set()
    (flags,) = table.backend.fetch(
        f"SELECT {', '.join(f'bool_or(isnan(x{i}))' for i in indexes)} FROM {table.relation}"
    )
    return {index for index, has_nan in zip(indexes, flags, strict=True) if has_nan}


def decode_descriptions(
    input_table: InputTable, table: EncodedTable, descriptions: Sequence[Description]
) -> list[list[Clause]]:
    conditions = {condition for description in descriptions for condition in description}
    values = _fetch_values(table, conditions)
    nan_columns = _find_nan_columns(input_table, {condition.column_index for condition in conditions})
    clauses = {
        condition: Clause(
            input_table.descriptors[condition.column_index],
            condition.operator,
            tuple(values[condition.column_index, key] for key in condition.keys),
            condition.column_index in nan_columns,
            table.backend.sql_dialect,
        )
        for condition in conditions
    }
    return [[clauses[condition] for condition in description] for description in descriptions]
