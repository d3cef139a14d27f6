"""Counts the conditions that a table offers, from which the correction for multiple testing follows."""

from sqlsd.engine.encoding.table import EncodedTable, Unpivot
from sqlsd.sqlgen.templates import render_template

# Neighboring cut points select nearly the same rows, so more of them add little to what chance can find.
_MAX_CUT_POINT_COUNT = 100


def count_conditions(table: EncodedTable) -> int:
    key_counts = dict(enumerate(table.blocks.min_key_counts))
    # Blocks come from a sample, so the columns whose count they leave open are counted exactly.
    if indexes := [index for index in table.blocks.multi_key_columns if key_counts[index] <= _MAX_CUT_POINT_COUNT]:
        query = render_template("encoding/distinct_key_counts", encoded=table.relation, unpivot=Unpivot(indexes))
        key_counts |= {indexes[position - 1]: key_count for position, key_count in table.backend.fetch(query)}
    condition_count = 2 * len(table.blocks.nullable_columns)
    for index, key_count in key_counts.items():
        if table.encoders[index].descriptor.is_ordered:
            condition_count += 2 * min(max(key_count - 1, 0), _MAX_CUT_POINT_COUNT)
        else:
            condition_count += key_count
    return max(condition_count, 2)
