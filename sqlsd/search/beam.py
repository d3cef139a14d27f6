"""Beam search: level by level, the best `width` refinements become the next parents."""

from collections.abc import Callable, Generator, Sequence

from sqlsd.engine.refinement.batch import RefinementBatch, open_refinement_batch
from sqlsd.engine.refinement.config import RefinementConfig, TopKRequest
from sqlsd.language.descriptions import Candidate, DescriptionId
from sqlsd.search.top_k import TopK

# A search adds the refinements of some roots to a TopK, and yields the fraction of its work that is done.
type Search = Callable[[RefinementConfig, Sequence[Candidate], TopK], Generator[float]]


def run_beam_search(
    config: RefinementConfig,
    roots: Sequence[Candidate],
    top_k: TopK,
    select_beam: Callable[[RefinementBatch, TopKRequest], list[Candidate]] = RefinementBatch.find_best,
) -> Generator[float]:
    """Search, and yield after each level but the last."""
    limits, beam = top_k.limits, roots
    # Refining a description a second time would only repeat work.
    refined_ids: set[DescriptionId] = set()
    for depth in range(1, limits.depth + 1):
        with open_refinement_batch(config, beam) as batch:
            request = top_k.build_result_request()
            # The wider request goes first, as its rows may serve the other.
            if request.is_round_robin:
                top_k.add_candidates(batch.find_best(request))
            if depth < limits.depth:
                beam = select_beam(batch, top_k.build_parent_request(limits.width, refined_ids))
                refined_ids.update(parent.id for parent in beam)
            if not request.is_round_robin:
                top_k.add_candidates(batch.find_best(request))
        if not beam or depth == limits.depth:
            return
        yield depth / limits.depth
