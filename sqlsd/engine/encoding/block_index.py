"""The relation with a row per block, and what the driver keeps of it."""

import math
from bisect import bisect_right
from functools import cache

import numpy as np

from sqlsd.backends.base import Backend, Relation


class BlockIndex:
    def __init__(self, backend: Backend, relation: Relation) -> None:
        self.relation = relation
        self._block_ids, *metadata, is_null, is_rare, is_nominal = backend.fetch_columns(f"""
            SELECT block_id, column_index, min_key, max_key, row_count, NOT is_single_key
                , block_type = 'null', block_type = 'rare', block_type = 'nominal'
            FROM {relation} ORDER BY block_id""")
        self._columns, self._min_keys, self._max_keys, self._row_counts, self._is_multi_key = metadata
        self._get_distribution = cache(self._compute_distribution)
        self.nullable_columns: list[int] = self._columns[is_null].tolist()
        self.has_rare_values = bool(is_rare.any())
        # The nominal columns that have more than two values.
        self.multiclass_columns = np.flatnonzero(np.bincount(self._columns[is_nominal]) > 2).tolist()
        self.multi_key_columns: list[int] = np.unique(self._columns[self._is_multi_key]).tolist()
        # Per column, a lower limit on its number of keys. It is exact if each block has one key.
        key_counts = np.where(is_null | is_rare, 0, 1 + self._is_multi_key)
        self.min_key_counts: list[int] = np.bincount(self._columns, key_counts).astype(int).tolist()

    def _get_blocks(self, column_index: int) -> slice:
        return slice(*np.searchsorted(self._columns, [column_index, column_index + 1]))

    def _get_shares(self, column_index: int) -> np.ndarray:
        row_counts = self._row_counts[self._get_blocks(column_index)]
        return row_counts / row_counts.sum()

    def _compute_distribution(self, column_index: int) -> tuple[list[float], list[float]]:
        min_keys = self._min_keys[self._get_blocks(column_index)]
        return min_keys[~np.isnan(min_keys)].tolist(), [0.0, *self._get_shares(column_index).cumsum().tolist()]

    def estimate_cumulative_share(self, column_index: int, key: float) -> float:
        """Estimate the share of the rows whose key is at most this one. NaN is the largest key."""
        min_keys, shares = self._get_distribution(column_index)
        return 1.0 if math.isnan(key) else shares[bisect_right(min_keys, key)]

    def get_key_limits(self, column_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the smallest and the largest key of each of the column's blocks."""
        blocks = self._get_blocks(column_index)
        return self._min_keys[blocks], self._max_keys[blocks]

    def get_exact_keys(self, column_index: int) -> list[float]:
        """Return the column's keys if each has a block of its own, and otherwise none."""
        return [] if column_index in self.multi_key_columns else self._get_distribution(column_index)[0]

    def get_key_window(self, column_index: int, key: float, share: float) -> tuple[float, float]:
        """Return the keys that lie at least this share of the rows below and above `key`, or else infinities."""
        min_keys, shares = self._get_distribution(column_index)
        index = bisect_right(min_keys, key) - 1
        low, high = (
            bisect_right(shares, shares[max(index, 0)] - share) - 1,
            bisect_right(shares, shares[index + 1] + share),
        )
        return min_keys[low] if low > 0 else -math.inf, min_keys[high] if high < len(min_keys) else math.inf

    def get_collision_probability(self, column_index: int) -> float:
        """Return the probability that two rows lie in the same block."""
        return float(np.square(self._get_shares(column_index)).sum())

    def get_block_id_moments(self, column_index: int) -> tuple[float, float]:
        """Return the mean and the variance of the rows' block ids."""
        block_ids, shares = self._block_ids[self._get_blocks(column_index)], self._get_shares(column_index)
        return (mean := float(block_ids @ shares)), float((block_ids - mean) ** 2 @ shares)
