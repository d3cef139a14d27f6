"""Complete and best-first search, by branch and bound: a parent is refined unless no subset can reach the top."""

import heapq
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from sqlsd.engine.refinement.batch import open_refinement_batch
from sqlsd.engine.refinement.config import RefinementConfig
from sqlsd.engine.refinement.subtree_bounds import compute_subtree_bounds
from sqlsd.language.descriptions import Candidate, DescriptionId
from sqlsd.search.beam import run_beam_search
from sqlsd.search.monitor import SearchAbortedError
from sqlsd.search.top_k import TopK

MAX_QUEUE_SIZE = 3_000_000


class QueueEntry(NamedTuple):
    priority: Any
    sequence_number: int
    parent: Candidate
    subtree_bound: float
    # Its part of the whole search, if siblings are taken to cost the same.
    progress_fraction: float


def _run_queue_search(
    config: RefinementConfig, roots: Sequence[Candidate], top_k: TopK, get_priority: Callable[[Candidate], Any]
) -> Generator[float]:
    limits, table, objective, cost_model = top_k.limits, config.table, config.objective, config.table.cost_model
    # A subtree bound reads the variation sums of its parent in full.
    config = replace(config, objective=replace(objective, sums=objective.all_sums, variation_sums=()))
    totals_per_parent = len(table.encoders) * table.blocks_per_column * len(objective.all_sums)
    max_batch_size = min(cost_model.parents_per_batch, max(8, cost_model.totals_per_batch // totals_per_parent))
    numbers = count()
    queue = [QueueEntry(get_priority(root), next(numbers), root, math.inf, 1 / len(roots)) for root in roots]
    min_depths: dict[DescriptionId, int] = {}
    children_per_parent, progress = 1.0, 0.0
    while queue:
        entries: list[QueueEntry] = []
        expected_child_count = 0.0
        while queue and len(entries) < max_batch_size and expected_child_count < cost_model.new_parents_per_batch:
            entry = heapq.heappop(queue)
            parent, has_children = entry.parent, entry.parent.depth + 1 < limits.depth
            is_superseded = min_depths.get(parent.id, parent.depth) < parent.depth
            if entry.subtree_bound < top_k.get_cutoff(parent.replicate_id) or is_superseded:
                progress += entry.progress_fraction
            elif entries and has_children != bool(expected_child_count):
                # Parents above the last level return all their refinements, so they are batched apart.
                heapq.heappush(queue, entry)
                break
            else:
                entries.append(entry)
                expected_child_count += children_per_parent * has_children
        if not entries:
            break
        with open_refinement_batch(config, [entry.parent for entry in entries]) as batch:
            children = batch.find_best(top_k.build_parent_request(None)) if expected_child_count else []
            results = batch.find_best(top_k.build_result_request())
        top_k.add_candidates(result._replace(totals=result.totals[: len(objective.sums)]) for result in results)
        if children:
            children_per_parent = max(1.0, len(children) / len(entries))
        children = [child for child in children if child.depth < min_depths.get(child.id, limits.depth)]
        fraction = sum(entry.progress_fraction for entry in entries)
        progress += 0 if children else fraction
        bounds = compute_subtree_bounds(config, children, limits.min_size, limits.max_size)
        for child, bound in zip(children, bounds, strict=True):
            # Forgetting a description only costs time, as it may be refined twice.
            if len(min_depths) < MAX_QUEUE_SIZE or child.id in min_depths:
                min_depths[child.id] = child.depth
            heapq.heappush(
                queue, QueueEntry(get_priority(child), next(numbers), child, bound, fraction / len(children))
            )
        if len(queue) > MAX_QUEUE_SIZE:
            raise SearchAbortedError(f"the limit of {MAX_QUEUE_SIZE:,} waiting subgroups")
        if queue:
            yield progress


def run_best_first_search(config: RefinementConfig, roots: Sequence[Candidate], top_k: TopK) -> Generator[float]:
    """Search with one queue over all depths, by quality."""
    return _run_queue_search(config, roots, top_k, lambda parent: -parent.quality)


def run_complete_search(config: RefinementConfig, roots: Sequence[Candidate], top_k: TopK) -> Generator[float]:
    """Search depth-first, which keeps the queue short. Siblings stay together, so that they share their scans."""
    if top_k.limits.depth > 2:
        # A beam search finds a high cutoff early.
        yield from (0.0 for _ in run_beam_search(config, roots, top_k))
    yield from _run_queue_search(
        config, roots, top_k, lambda parent: (-parent.depth, parent.replicate_id, parent.parent_description)
    )
