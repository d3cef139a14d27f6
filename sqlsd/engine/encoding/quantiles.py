"""Approximate quantiles of several keys at once: from a sample, or deterministic."""

import sys
from collections.abc import Sequence

import numpy as np

from sqlsd.backends.base import Backend, RelationSql
from sqlsd.sqlgen.expressions import render_list_positions, render_values_table
from sqlsd.sqlgen.templates import render_template

QUANTILES_PER_BLOCK = 4
_SAMPLE_ROWS_PER_QUANTILE = 8
_GRID_SLOTS_PER_BLOCK = 20
_MAX_PASS_COUNT = 8

# A row per range: the key's list position, the smallest and the largest key, and for a grid slot its weight.
type KeyRanges = np.ndarray


def compute_sampled_quantiles(
    backend: Backend, rows: RelationSql, row_count: int, keys: Sequence[str], quantile_count: int
) -> list[list[float]]:
    query = render_template(
        "encoding/sampled_quantiles",
        rows=rows,
        keys=keys,
        positions=render_list_positions(len(keys)),
        quantile_count=quantile_count,
        sample_percent=100 * _SAMPLE_ROWS_PER_QUANTILE * quantile_count / row_count,
    )
    quantiles = dict(backend.fetch(query))
    return [quantiles.get(index + 1, []) for index in range(len(keys))]


def _merge_overfull_slots(slots: KeyRanges, is_overfull: np.ndarray) -> KeyRanges:
    """Merge overfull slots that lie close together, since each range costs a test per row."""
    position, low, high = slots[:, 0], slots[:, 1] / 2, slots[:, 2] / 2
    is_close = (position[:-1] == position[1:]) & (low[1:] - high[:-1] <= (high - low)[1:])
    is_merged = is_overfull[:-1] & is_overfull[1:] & is_close
    is_first, is_last = is_overfull & ~np.r_[False, is_merged], is_overfull & ~np.r_[is_merged, False]
    return np.column_stack([slots[is_first, :2], slots[is_last, 2]])


def _select_quantiles(slots: KeyRanges, shares: Sequence[float]) -> list[float]:
    if not len(slots):
        return []
    _, low, high, size = slots.T
    return np.where(shares, high[np.searchsorted(size.cumsum() / size.sum(), shares)], low[0]).tolist()


def compute_deterministic_quantiles(
    backend: Backend, rows: RelationSql, keys: Sequence[str], block_count: int, shares: Sequence[float]
) -> list[list[float]]:
    """Return the weighted quantiles at `shares`, to within one block. They depend on no sample, row order or engine.

    Each pass counts the rows in the slots of a uniform grid, and the next subdivides the overfull slots.
    """

    def subdivide_ranges(ranges: KeyRanges, slot_count: int, other_slots: KeyRanges) -> KeyRanges:
        position, low, high = ranges.T
        columns = {
            "range_id": range(len(ranges)),
            "list_position": position.astype(int).tolist(),
            "min_key": low.tolist(),
            "max_key": high.tolist(),
            # Halves, so that no difference overflows.
            "scale": ((slot_count - 1) / np.maximum(high / 2 - low / 2, 1e-300)).tolist(),
        }
        table = render_values_table(columns)
        query = render_template(
            "encoding/grid_slot_counts", rows=rows, keys=keys, key_ranges=table, slot_count=slot_count
        )
        slots = np.vstack([other_slots, np.column_stack(backend.fetch_columns(query))])
        return slots[np.lexsort((slots[:, 1], slots[:, 0]))]

    positions = range(1, len(keys) + 1)
    finite_ranges = np.array([(position, -sys.float_info.max, sys.float_info.max) for position in positions])
    slots = subdivide_ranges(finite_ranges, 1, np.empty((0, 4)))
    for _ in range(_MAX_PASS_COUNT):
        position, low, high, size = slots[:, 0].astype(int), *slots[:, 1:].T
        is_overfull = (low < high) & (size * block_count > np.bincount(position, size)[position])
        if not is_overfull.any():
            break
        ranges = _merge_overfull_slots(slots, is_overfull)
        slots = subdivide_ranges(ranges, block_count * _GRID_SLOTS_PER_BLOCK, slots[~is_overfull])
    slots_by_key = np.split(slots, np.searchsorted(slots[:, 0], positions[1:]))
    return [_select_quantiles(key_slots, shares) for key_slots in slots_by_key]
