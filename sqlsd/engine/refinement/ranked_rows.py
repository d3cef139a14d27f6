"""Turns the rows of a top-k query into the refinements that were requested."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from operator import itemgetter
from typing import Any

from sqlsd.engine.refinement.config import RefinementConfig, TopKRequest
from sqlsd.language.descriptions import Candidate, Condition, Description, Operator, add_conditions


@dataclass
class _RankPartition:
    """`rows` are all refinements of the partition down to the quality `cutoff`."""

    rows: list[Sequence[Any]] = field(default_factory=list)
    cutoff: float = -math.inf


class TruncatedRankingError(Exception):
    """The rows of a rank partition are too few to decide the top k."""


def _sort_best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    ranked = list(candidates)
    if len(ranked) > 1:
        ranked.sort(key=lambda candidate: (candidate.get_sort_key(), candidate.column_index))
    return ranked


class RankedRows:
    """The rows of sql/refinement/top_k_refinements.sql for one replicate."""

    def __init__(self, config: RefinementConfig, parents: Sequence[Candidate], rank_limit: int) -> None:
        self._config, self._parents, self._rank_limit = config, parents, rank_limit
        self._partitions: dict[int, _RankPartition] = defaultdict(_RankPartition)

    def add_row(self, rank_partition: int, is_cutoff_row: bool, *row: Any) -> None:
        partition, (quality_rank, quality) = self._partitions[rank_partition], row[:2]
        if not is_cutoff_row:
            partition.rows.append(row)
        if is_cutoff_row or quality_rank == self._rank_limit:
            partition.cutoff = max(partition.cutoff, quality)

    def select_top_k(self, request: TopKRequest, cutoff: float) -> list[Candidate]:
        """Return the top k of a quality from `cutoff` up, or raise TruncatedRankingError."""
        top_k: dict[Description, Candidate] = {}
        rankings = (self._iterate_ranking(partition, request, cutoff) for partition in self._partitions.values())
        for round_candidates in zip_longest(*rankings):
            for candidate in _sort_best_first(filter(None, round_candidates)):
                top_k.setdefault(candidate.description, candidate)
            if request.k is not None and len(top_k) >= request.k:
                break
        return list(top_k.values())[: request.k]

    def _iterate_ranking(self, partition: _RankPartition, request: TopKRequest, cutoff: float) -> Iterator[Candidate]:
        partition.rows.sort(key=itemgetter(0, 2))
        for _, tied_rows in groupby(partition.rows, key=itemgetter(0)):
            distinct: dict[Description, Candidate] = {}
            for _, quality, parent_id, column_index, condition_type, set_keys, lower, upper, *totals in tied_rows:
                if quality < cutoff:
                    return
                if not request.min_size <= totals[0] <= request.max_size:
                    if self._config.strategy.is_best_only:
                        # It is the best of its selection group, whose best of a valid size is not here.
                        raise TruncatedRankingError
                    break
                if condition_type == "RANGE":
                    conditions = self._build_range_conditions(column_index, lower, upper)
                else:
                    keys = tuple(sorted(key for key in set_keys or () if key is not None))
                    conditions = [Condition(column_index, Operator[condition_type], keys)]
                parent = self._parents[parent_id]
                description, depth = add_conditions(parent.description, *conditions), parent.depth + 1
                duplicate = distinct.get(description)
                is_excluded = (parent.replicate_id, description) in request.excluded
                if (duplicate is None or duplicate.depth > depth) and not is_excluded:
                    step = parent.description, parent.size, column_index
                    distinct[description] = Candidate(
                        description, quality, tuple(totals), depth, parent.replicate_id, *step
                    )
            yield from _sort_best_first(distinct.values())
        if partition.cutoff >= cutoff and partition.cutoff > -math.inf:
            raise TruncatedRankingError

    def _build_range_conditions(self, column_index: int, lower: float | None, upper: float | None) -> list[Condition]:
        conditions = [] if upper is None else [Condition(column_index, Operator.LESS_EQUAL, (upper,))]
        if lower is None:
            return conditions
        if self._config.strategy.is_strict:
            return [Condition(column_index, Operator.GREATER, (lower,)), *conditions]
        return [Condition(column_index, Operator.GREATER_EQUAL, (lower,)), *conditions]
