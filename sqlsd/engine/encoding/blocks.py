"""Divides the keys of an ordered column into blocks of about equal frequency."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlsd.engine.encoding.quantiles import QUANTILES_PER_BLOCK
from sqlsd.sqlgen.expressions import render_double_literal
from sqlsd.sqlgen.interval_lookup import GridLookup, render_linear_search

_GRID_SLOTS_PER_BLOCK = 32


@dataclass(frozen=True)
class Blocks:
    # The index of a key's block, in the order of the keys.
    index_sql: str
    count: int

    @classmethod
    def from_edges(cls, key: str, edges: Sequence[float]) -> Blocks:
        return cls(render_linear_search(key, edges), len(edges) + 1)


def build_equal_frequency_blocks(
    grid_lookup: GridLookup, key: str, quantiles: Sequence[float], more_edges: Sequence[float] = ()
) -> Blocks:
    if not quantiles:
        # There is no finite key, but the two infinities may both occur.
        return Blocks.from_edges(key, [0.0])
    keys, repeat_counts = np.unique(quantiles, return_counts=True)
    edges = np.unique(quantiles[QUANTILES_PER_BLOCK::QUANTILES_PER_BLOCK])
    if len(keys) * QUANTILES_PER_BLOCK <= len(quantiles):
        edges = keys
    # A frequent key gets a block of its own, which never has to be expanded.
    edges = np.union1d([*edges, *more_edges], np.nextafter(keys[repeat_counts >= QUANTILES_PER_BLOCK], -np.inf))
    low, width = float(keys[0]), float(keys[-1]) - float(keys[0])
    if not 1e-300 < width < math.inf:
        return Blocks.from_edges(key, edges.tolist())

    # Most edges can move to the border of a slot in a uniform grid, and then a key's block is one lookup.
    slot_count = len(quantiles) // QUANTILES_PER_BLOCK * _GRID_SLOTS_PER_BLOCK
    is_integral = width <= slot_count and bool(np.all(keys == np.floor(keys)))
    scale, slot_count = (1.0, int(width)) if is_integral else (slot_count / width, slot_count)
    edge_slots, key_slots = np.floor((edges - low) * scale), np.floor((keys - low) * scale)
    keys_in_slot = np.searchsorted(key_slots, edge_slots, "right") - np.searchsorted(key_slots, edge_slots)
    dominant_keys = keys[repeat_counts * 16 >= len(quantiles)]
    is_beside_dominant = np.isin(edges, [*dominant_keys, *np.nextafter(dominant_keys, -np.inf)])
    is_fixed = ((keys_in_slot > 2) | is_beside_dominant) & (not is_integral)
    moved_edges = np.unique(edge_slots[~is_fixed].clip(min=-1)).astype(int).tolist()
    offset = f"({key} - {render_double_literal(low)}) * {render_double_literal(scale)}"
    slot = f"CAST(floor(least(greatest({offset}, -1), {slot_count + 1})) AS BIGINT)"
    grid_index = grid_lookup.add_grid(slot, [*moved_edges, slot_count + 1])
    fixed_blocks = Blocks.from_edges(key, edges[is_fixed].tolist())
    return Blocks(f"{grid_index} + {fixed_blocks.index_sql}", len(moved_edges) + fixed_blocks.count)
