"""Finds the best refinements of a batch of parents."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from sqlsd.backends.base import Relation
from sqlsd.engine.aggregation.block_totals import render_running_totals_query
from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.engine.encoding.table import EncodedTable, materialize_binned_table
from sqlsd.engine.refinement.block_expansion import render_equal_width_query
from sqlsd.engine.refinement.config import Objective, RefinementConfig, TopKRequest
from sqlsd.engine.refinement.ranked_rows import RankedRows, TruncatedRankingError
from sqlsd.engine.refinement.top_k_query import TopKQuery
from sqlsd.engine.strategies import Strategy
from sqlsd.language.descriptions import Candidate, DescriptionId, Operator
from sqlsd.sqlgen.expressions import Numbers

_MAX_RANK_LIMIT = 2**40


@dataclass
class RefinementBatch:
    config: RefinementConfig
    parents: Sequence[Candidate]
    plan: ScanPlan
    running_totals: Relation
    equal_width_positions: Relation | None
    _cached_request: TopKRequest | None = None
    _cached_rows: dict[int, RankedRows] = field(default_factory=dict)

    def find_best(self, request: TopKRequest) -> list[Candidate]:
        """Return the top `request.k` distinct refinements of each replicate, best first.

        A query returns at most `rank_limit` ranks per partition. If those do not determine the top k,
        it is repeated with a higher limit, so the result is exact.
        """
        replicate_ids = sorted({parent.replicate_id for parent in self.parents})
        is_cached = self._cached_request is not None and self._cached_request.includes(request)
        top_k = self._select_from_cache(request, replicate_ids if is_cached else [])
        query_request, rank_limit = request, self._choose_initial_rank_limit(request)
        if self._cached_request is None and request.max_size == math.inf:
            # Parents and results differ at the smallest size, and one query can often serve both.
            query_request = replace(request, min_size=max(1, request.min_size - 1))
        while pending_ids := {id_ for id_ in replicate_ids if id_ not in top_k}:
            self._fetch_into_cache(query_request, pending_ids, rank_limit)
            top_k |= self._select_from_cache(request, pending_ids)
            growth_factor = self.config.table.cost_model.rank_limit_growth_factor
            query_request, rank_limit = request, min(rank_limit * growth_factor, _MAX_RANK_LIMIT)
        return [candidate for id_ in replicate_ids for candidate in top_k[id_]]

    def _select_from_cache(self, request: TopKRequest, ids: Collection[int]) -> dict[int, list[Candidate]]:
        top_k = {}
        for id_ in ids:
            with suppress(TruncatedRankingError):
                top_k[id_] = self._cached_rows[id_].select_top_k(request, request.get_cutoff(id_))
        return top_k

    def _choose_initial_rank_limit(self, request: TopKRequest) -> int:
        """Return more than k. An estimate within a local bin may be too high, in any of the partitions."""
        if request.k is None:
            return _MAX_RANK_LIMIT
        has_many_partitions = request.is_round_robin and self.config.strategy.has_local_bins
        return request.k * 3 // 2 + 8 + 3 * len(self.config.table.encoders) * has_many_partitions

    def _fetch_into_cache(self, request: TopKRequest, replicate_ids: Collection[int], rank_limit: int) -> None:
        config = self.config
        parents = {id_: parent for id_, parent in enumerate(self.parents) if parent.replicate_id in replicate_ids}
        columns: dict[str, Numbers] = {
            "replicate_id": [parent.replicate_id for parent in parents.values()],
            "max_size": [min(request.max_size, p.size - (not request.allows_whole_parent)) for p in parents.values()],
            "requested_cutoff": [float(request.get_cutoff(parent.replicate_id)) for parent in parents.values()],
        }
        query = TopKQuery(
            config, self.plan, self.running_totals, self.equal_width_positions, parents, columns, request, rank_limit
        )
        rows = {id_: RankedRows(config, self.parents, rank_limit) for id_ in replicate_ids}
        for replicate_id, *row in config.table.backend.fetch(query.render_query()):
            rows[replicate_id].add_row(*row)
        self._cached_request, self._cached_rows = request, self._cached_rows | rows


def _plan_scans(table: EncodedTable, parents: Sequence[Candidate]) -> ScanPlan:
    # Without replicates, parents share their scans whatever their `replicate_id`.
    ids = [(parent.replicate_id if table.has_replicates else 0, parent.description) for parent in parents]
    sizes: dict[DescriptionId, float] = {}
    for (replicate_id, description), parent in zip(ids, parents, strict=True):
        sizes[replicate_id, description] = parent.size
        if parent.parent_size is not None:
            sizes[replicate_id, parent.parent_description] = parent.parent_size
    return ScanPlan(table, ids, sizes)


@contextmanager
def open_refinement_batch(config: RefinementConfig, parents: Sequence[Candidate]) -> Iterator[RefinementBatch]:
    """Materialize the running totals of `parents` for as long as the batch is open."""
    table, plan = config.table, _plan_scans(config.table, parents)
    sums, variation_sums = table.packing.get_columns(config.block_sums), config.objective.variation_sums
    query = render_running_totals_query(plan, sums, variation_sums, config.column_indexes, config.strategy.is_global)
    with ExitStack() as relations:
        running_totals = relations.enter_context(table.backend.materialize("running_totals", query))
        positions = None
        if config.binning == "width" and config.strategy.has_local_bins:
            query = render_equal_width_query(config, parents, running_totals)
            positions = relations.enter_context(table.backend.materialize("equal_width_positions", query))
        yield RefinementBatch(config, parents, plan, running_totals, positions)


def materialize_global_bins(config: RefinementConfig, size: int) -> EncodedTable:
    """Bin the ordered columns at the cut points that a local strategy offers on the whole table."""
    strategy = Strategy(intervals="consecutive", is_coarse=True)
    local_config = replace(config, objective=Objective(["size"], "0e0", "0e0"), strategy=strategy)
    with open_refinement_batch(local_config, [Candidate((), 0, (size,))]) as batch:
        intervals = batch.find_best(TopKRequest(None, 1, size, allows_whole_parent=True))
    cut_points: dict[int, list[float]] = defaultdict(list)
    for column_index, operator, keys in sorted({c for interval in intervals for c in interval.description}):
        if operator == Operator.LESS_EQUAL:
            cut_points[column_index] += keys
    return materialize_binned_table(config.table, cut_points)
