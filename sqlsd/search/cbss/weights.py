"""The weights of row classes: the groups of rows that no description in a batch separates."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from sqlsd.language.descriptions import Condition, Description

DECAY = 0.9
_WORDS_PER_CALL, _MAX_BOUNDS_PER_CALL = 2**18, 128
# Weights are rounded up to this share of a typical one, unless that takes too many bit planes.
_PRECISION, _MAX_BIT_PLANE_COUNT = 1 / 32, 24


def _pack_bitset(flags: np.ndarray) -> np.ndarray:
    packed = np.packbits(flags)
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view(np.uint64)


def _match_keys(keys: np.ndarray, condition: Condition) -> np.ndarray:
    matches = (
        np.isnan(keys) if math.isnan(low) else (low <= keys) & (keys <= high) for low, high in condition.to_key_ranges()
    )
    return reduce(np.logical_or, matches)


class RowClassWeights:
    """The row classes of a description are a bitset, and so is each bit plane of the rounded weights.

    Counting the bits that they share bounds a weight many times faster than it is added up.
    The methods name a description by its index in `batch`.
    """

    def __init__(self, keys: Mapping[int, np.ndarray], weights: np.ndarray, batch: Sequence[Description]) -> None:
        self._weights = weights
        indexes = {
            condition: index for index, condition in enumerate({c for description in batch for c in description})
        }
        self._condition_bitsets = np.empty((len(indexes), math.ceil(len(weights) / 64)), np.uint64)
        for condition, index in indexes.items():
            self._condition_bitsets[index] = _pack_bitset(_match_keys(keys[condition.column_index], condition))
        # A shorter description repeats its conditions.
        slots = range(max(map(len, batch)))
        self._conditions = np.array([[indexes[member[slot % len(member)]] for slot in slots] for member in batch])
        self._build_bit_planes(typical_weight=weights.mean())

    def _build_bit_planes(self, typical_weight: float) -> None:
        unit = max(typical_weight * _PRECISION, self._weights.max() / 2**_MAX_BIT_PLANE_COUNT, 1e-300)
        unit_counts = (self._weights / unit).astype(np.int32) + 1
        bit_values = 1 << np.arange(int(unit_counts.max()).bit_length(), dtype=np.int32)
        self._bit_planes = np.stack([_pack_bitset((unit_counts & value).astype(bool)) for value in bit_values])
        self._plane_weights = bit_values * unit * (1 + 1e-9)

    def _intersect_conditions(self, indexes: np.ndarray | int) -> np.ndarray:
        return reduce(np.bitwise_and, (self._condition_bitsets[slot] for slot in self._conditions[indexes].T))

    def _unpack_cover(self, index: int) -> np.ndarray:
        return np.unpackbits(self._intersect_conditions(index).view(np.uint8), count=len(self._weights))

    def compute_weight(self, index: int) -> float:
        return float(np.einsum("i,i", self._weights, self._unpack_cover(index)))

    @property
    def bounds_per_call(self) -> int:
        """How many indexes to give `compute_bounds`, for its work to stay in the processor's cache."""
        return min(max(_WORDS_PER_CALL // self._bit_planes.size, 1), _MAX_BOUNDS_PER_CALL)

    def compute_bounds(self, indexes: np.ndarray) -> np.ndarray:
        bit_counts = np.bitwise_count(self._intersect_conditions(indexes)[:, None] & self._bit_planes)
        return bit_counts.sum(axis=2, dtype=np.uint32).dot(self._plane_weights)

    def decay_weights(self, index: int) -> None:
        covered = np.flatnonzero(self._unpack_cover(index).view(bool))
        self._weights[covered] *= DECAY
        self._build_bit_planes(typical_weight=self._weights[covered].mean())
