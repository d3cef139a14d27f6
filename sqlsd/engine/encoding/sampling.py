"""A sample of the encoded table that depends on the values alone, and not on the row order or the engine."""

import math
import random
from dataclasses import replace

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.sqlgen.expressions import render_balanced_sum

_PRIME = 2**31 - 1
# Rows in the same blocks are sampled together, so the blocks must tell most rows apart.
_MAX_COLLISION_PROBABILITY = 1e-6


def materialize_sample(table: EncodedTable, row_count: int) -> EncodedTable | None:
    """Return about this many rows, or None if the table is too short, weighted, or has too few distinct rows."""
    share, indexes, rng = row_count / table.row_count, range(len(table.encoders)), random.Random(0)
    if share >= 1 or table.is_weighted:
        return None
    if math.prod(map(table.blocks.get_collision_probability, indexes)) > _MAX_COLLISION_PROBABILITY:
        return None
    # A universal hash of the block ids, which is squared so that neighboring blocks are unrelated.
    terms = [f"CAST(b{index} AS BIGINT) * {rng.randrange(_PRIME)} % {_PRIME}" for index in indexes]
    row_hash = f"({render_balanced_sum(terms)} % {_PRIME})"
    query = f"SELECT * FROM {table.relation} WHERE {row_hash} * {row_hash} % {_PRIME} < {int(share * _PRIME)}"
    return replace(table, relation=table.backend.materialize("sample", query), row_count=row_count)
