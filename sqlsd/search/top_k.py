"""The best results so far, and the limits that they must meet."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from sqlsd.engine.refinement.config import TopKRequest
from sqlsd.language.descriptions import Candidate, DescriptionId

_MAX_POOL_SIZE_PER_LEVEL = 300
# A round-robin beam has few near duplicates, and each of its parents costs a scan of its own.
_REFINED_SHARE = 1 / 3


@dataclass(frozen=True)
class SearchLimits:
    depth: int
    width: int
    top: int
    min_size: int
    max_size: int
    table_size: int
    min_quality: float = -math.inf

    def allows(self, candidate: Candidate) -> bool:
        return self.min_size <= candidate.size <= self.max_size and candidate.quality >= self.min_quality


class TopK:
    """The best candidates of each replicate."""

    def __init__(self, limits: SearchLimits, replicate_count: int = 1) -> None:
        self.limits = limits
        self.best: dict[int, list[Candidate]] = {replicate_id: [] for replicate_id in range(replicate_count)}

    def create_top_one(self, replicate_count: int) -> TopK:
        """Return an empty instance that steers a search in the same way, for when only the best quality matters."""
        return type(self)(replace(self.limits, top=1, min_quality=-math.inf), replicate_count)

    def get_cutoff(self, replicate_id: int) -> float:
        best = self.best[replicate_id]
        return best[-1].quality if len(best) >= self.limits.top else self.limits.min_quality

    def build_result_request(self) -> TopKRequest:
        cutoffs = {replicate_id: self.get_cutoff(replicate_id) for replicate_id in self.best}
        return TopKRequest(self.limits.top, self.limits.min_size, self.limits.max_size, cutoffs)

    def build_parent_request(self, k: int | None, excluded: Container[DescriptionId] = frozenset()) -> TopKRequest:
        """A parent must be able to lose a row, and may be too large to be a result."""
        return TopKRequest(k, self.limits.min_size + 1, excluded=excluded)

    def add_candidates(self, candidates: Iterable[Candidate]) -> None:
        by_replicate: dict[int, list[Candidate]] = defaultdict(list)
        for candidate in filter(self.limits.allows, candidates):
            by_replicate[candidate.replicate_id].append(candidate)
        for replicate_id, new_candidates in by_replicate.items():
            # Of two ways to reach a description, the one with fewer steps is kept.
            deepest_first = sorted(self.best[replicate_id] + new_candidates, key=lambda candidate: -candidate.depth)
            distinct = {candidate.description: candidate for candidate in deepest_first}
            self.best[replicate_id] = self._truncate(sorted(distinct.values(), key=Candidate.get_sort_key))

    def _truncate(self, ranked: list[Candidate]) -> list[Candidate]:
        return ranked[: self.limits.top]


class CandidatePool(TopK):
    """What pruning selects from: the best `width` of each level, in round-robin order over the columns."""

    def get_cutoff(self, replicate_id: int) -> float:
        return self.limits.min_quality

    def build_result_request(self) -> TopKRequest:
        return replace(super().build_result_request(), k=self._size_per_level, is_round_robin=True)

    def build_parent_request(self, k: int | None, excluded: Container[DescriptionId] = frozenset()) -> TopKRequest:
        """A condition that keeps nearly all rows can still be added last, so it makes no parent."""
        max_size = max(self.limits.max_size, self.limits.table_size * 9 // 10)
        k = k and math.ceil(k * _REFINED_SHARE)
        return TopKRequest(k, self.limits.min_size, max_size, excluded=excluded, is_round_robin=k is not None)

    @property
    def _size_per_level(self) -> int:
        return max(self.limits.width, min(self.limits.top, _MAX_POOL_SIZE_PER_LEVEL))

    def _truncate(self, ranked: list[Candidate]) -> list[Candidate]:
        round_numbers: Counter[tuple[int, int | None]] = Counter()
        levels: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for index, candidate in enumerate(ranked):
            round_numbers[candidate.depth, candidate.column_index] += 1
            levels[candidate.depth].append((round_numbers[candidate.depth, candidate.column_index], index))
        indexes = [index for level in levels.values() for _, index in sorted(level)[: self._size_per_level]]
        return [ranked[index] for index in sorted(indexes)]
