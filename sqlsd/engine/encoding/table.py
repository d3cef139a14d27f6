"""Encodes the input once: per column a key (v0, v1, ...) and a block id (b0, b1, ...), and the target's sums.

Block ids count through all columns. NULL has the key NaN and the last block of its column.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from sqlsd.backends.base import Backend, Relation, RelationSql
from sqlsd.engine.cost_model import CostModel
from sqlsd.engine.encoding.block_index import BlockIndex
from sqlsd.engine.encoding.blocks import Blocks, build_equal_frequency_blocks
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.engine.encoding.keys import ColumnEncoder, build_encoders
from sqlsd.engine.encoding.packing import Packing
from sqlsd.engine.encoding.quantiles import (
    QUANTILES_PER_BLOCK,
    compute_deterministic_quantiles,
    compute_sampled_quantiles,
)
from sqlsd.sqlgen.expressions import render_array, render_double_literal, render_list_positions
from sqlsd.sqlgen.interval_lookup import GridLookup
from sqlsd.sqlgen.templates import render_columns, render_template

# Deterministic blocks are shorter in the tails of a column, where a small subgroup may lie.
_TAIL_SHARES = (0.0005, 0.001, 0.002, 0.005)


class Unpivot:
    """A row's keys and block ids as two lists, and a relation of the positions in those lists."""

    def __init__(self, column_indexes: Sequence[int]) -> None:
        self.keys = f"[{', '.join(f'v{index}' for index in column_indexes)}]"
        self.block_ids = f"[{', '.join(f'b{index}' for index in column_indexes)}]"
        self.positions = render_list_positions(len(column_indexes))


@dataclass(frozen=True)
class EncodedTable:
    backend: Backend
    cost_model: CostModel
    relation: Relation
    encoders: Sequence[ColumnEncoder]
    blocks: BlockIndex
    blocks_per_column: int
    target_columns: Sequence[str]
    packing: Packing
    # Of one replicate.
    row_count: int
    is_weighted: bool
    # If True, the relation holds several permuted replicates, and has the column `replicate_id`.
    has_replicates: bool = False

    def render_aggregates(self, sums: Iterable[str]) -> dict[str, str]:
        return {
            name: "count(*)" if name == "size" and not self.is_weighted else f"CAST(sum({name}) AS BIGINT)"
            for name in sums
        }


def _render_block_ids(
    encoders: Sequence[ColumnEncoder], ordered_blocks: Mapping[int, Blocks]
) -> tuple[dict[str, str], list[int]]:
    """Return the block id columns, and the first block id of each column."""
    # A nominal column has a block per value, after the one that its rare values share.
    column_blocks = [
        ordered_blocks.get(index) or Blocks(f"v{index} + 1", encoder.code_count + 1)
        for index, encoder in enumerate(encoders)
    ]
    *first_ids, id_count = accumulate((blocks.count + 1 for blocks in column_blocks), initial=1)
    sql_type = "SMALLINT" if id_count < 2**15 else "INTEGER"
    return {
        f"b{index}": f"CAST({first_ids[index]} + CASE WHEN isnan(v{index}) THEN {blocks.count} "
        f"ELSE {blocks.index_sql} END AS {sql_type})"
        for index, blocks in enumerate(column_blocks)
    }, first_ids


def _materialize_block_index(
    backend: Backend, encoded: Relation, encoders: Sequence[ColumnEncoder], last_bin_ids: Sequence[int] = ()
) -> BlockIndex:
    query = render_template(
        "encoding/block_metadata",
        encoded=encoded,
        unpivot=Unpivot(range(len(encoders))),
        ordered_flags=render_array([int(encoder.descriptor.is_ordered) for encoder in encoders]),
        last_bin_ids=last_bin_ids and render_array(last_bin_ids),
    )
    return BlockIndex(backend, backend.materialize("blocks", query))


def encode_table(
    table: InputTable,
    target_rows: RelationSql,
    target_columns: Mapping[str, str],
    packing: Packing,
    min_size: int,
    blocks_per_column: int,
    is_deterministic: bool,
) -> EncodedTable:
    """Encode `table`. `target_columns` are integers over `target_rows`, which has all columns of `table`.

    If `is_deterministic`, the blocks depend on the values alone, so that results may depend on them.
    """
    backend, encoders, grid_lookup = table.backend, build_encoders(table, min_size), GridLookup()
    blocks = {}
    if ordered := [encoder for encoder in encoders if encoder.descriptor.is_ordered]:
        rows = render_with_lookups(table.relation, *(encoder.lookup for encoder in ordered))
        keys = [encoder.render_key() for encoder in ordered]
        quantile_count = blocks_per_column * QUANTILES_PER_BLOCK
        if is_deterministic:
            shares = [index / quantile_count for index in range(quantile_count + 1)]
            tails = [share for share in _TAIL_SHARES if share * table.size >= min_size]
            shares += [*tails, *(1 - share for share in tails)]
            quantiles = compute_deterministic_quantiles(backend, rows, keys, blocks_per_column, shares)
        else:
            quantiles = compute_sampled_quantiles(backend, rows, table.row_count, keys, quantile_count)
        for encoder, key_quantiles in zip(ordered, quantiles, strict=True):
            index = encoder.column_index
            key_quantiles, tail_edges = key_quantiles[: quantile_count + 1], key_quantiles[quantile_count + 1 :]
            blocks[index] = build_equal_frequency_blocks(grid_lookup, f"v{index}", key_quantiles, tail_edges)
    null_key, packed_columns = render_double_literal(math.nan), packing.render_packed_columns(target_columns)
    columns = {f"v{index}": f"coalesce({e.render_key()}, {null_key})" for index, e in enumerate(encoders)}
    query = render_template(
        "encoding/encoded_rows",
        rows=render_with_lookups(target_rows, *(encoder.lookup for encoder in encoders)),
        columns=columns | {name: f"CAST({sql} AS BIGINT)" for name, sql in target_columns.items()},
        derived_columns=_render_block_ids(encoders, blocks)[0] | packed_columns,
        grid_lookup=grid_lookup.render_relation(),
    )
    encoded = backend.materialize("encoded", query)
    return EncodedTable(
        backend,
        table.cost_model,
        encoded,
        encoders,
        _materialize_block_index(backend, encoded, encoders),
        blocks_per_column,
        [*target_columns, *packed_columns],
        packing,
        table.row_count,
        is_weighted=table.size != table.row_count,
    )


def materialize_binned_table(table: EncodedTable, cut_points: Mapping[int, Sequence[float]]) -> EncodedTable:
    """Return the table for a global strategy, in which the blocks of an ordered column are its bins."""
    blocks = {
        index: Blocks.from_edges(f"v{index}", cut_points.get(index, []))
        for index, encoder in enumerate(table.encoders)
        if encoder.descriptor.is_ordered
    }
    block_ids, first_ids = _render_block_ids(table.encoders, blocks)
    columns = [*(f"v{index}" for index in range(len(table.encoders))), *table.target_columns]
    query = f"SELECT {render_columns(columns)}, {render_columns(block_ids)} FROM {table.relation}"
    binned = table.backend.materialize("binned", query)
    last_bin_ids = [first_ids[index] + bins.count - 1 for index, bins in blocks.items()]
    block_index = _materialize_block_index(table.backend, binned, table.encoders, last_bin_ids)
    return replace(table, relation=binned, blocks=block_index)
