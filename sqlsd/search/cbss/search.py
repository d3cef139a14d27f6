"""A beam search that prefers the rows that its beam does not cover yet."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.engine.refinement.batch import RefinementBatch
from sqlsd.engine.refinement.config import RefinementConfig, TopKRequest
from sqlsd.language.descriptions import Candidate
from sqlsd.search.beam import run_beam_search
from sqlsd.search.cbss.coverage import Coverage
from sqlsd.search.cbss.weights import RowClassWeights
from sqlsd.search.top_k import TopK
from sqlsd.utils.numbers import round_significant

CBSS_POOL_SIZE = 10_000
# Scores are rounded, so that the order of the additions breaks no tie.
_SCORE_DIGITS = 10


def _sort_descending(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")


def _tighten_score_bounds(old_bounds: np.ndarray, score_per_weight: np.ndarray, weights: RowClassWeights) -> np.ndarray:
    """Return lower upper bounds on the scores of a batch, of which the highest is an exact score."""
    bounds, order, best_score = old_bounds.copy(), _sort_descending(old_bounds), 0.0
    for start in range(0, len(order), weights.bounds_per_call):
        indexes = order[start : start + weights.bounds_per_call]
        if not len(indexes := indexes[bounds[indexes] >= best_score]):
            break
        bounds[indexes] = np.minimum(bounds[indexes], score_per_weight[indexes] * weights.compute_bounds(indexes))
        for index in indexes[_sort_descending(bounds[indexes])]:
            if bounds[index] < best_score:
                break
            bounds[index] = round_significant(score_per_weight[index] * weights.compute_weight(index), _SCORE_DIGITS)
            best_score = max(best_score, bounds[index])
    return bounds


def select_by_cover(table: EncodedTable, ranked: Sequence[Candidate], k: int) -> list[Candidate]:
    """Select greedily by quality times the mean weight of the rows. `ranked` is of one replicate, best first."""
    # Weights would reward a negative quality for being covered, so those come last, as they are.
    candidates = [candidate for candidate in ranked if candidate.quality > 0]
    if len(candidates) <= k:
        return list(ranked[:k])
    # Scores only fall. So an old score is a bound, and only the highest bounds need new scores.
    bounds = np.array([round_significant(candidate.quality, _SCORE_DIGITS) for candidate in candidates])
    score_per_weight = np.array([candidate.quality / candidate.size for candidate in candidates])
    selected: list[int] = []
    batch_size, counted_count = len(candidates), 0
    with closing(Coverage(table, ranked[0].replicate_id)) as coverage:
        while len(selected) < k:
            coverage.add_subgroups([candidates[index].description for index in selected[counted_count:]])
            counted_count, batch = len(selected), _sort_descending(bounds)[:batch_size]
            if (weights := coverage.fetch_weights([candidates[index].description for index in batch])) is None:
                batch_size = max(1, batch_size // 4)
                continue
            batch_indexes = {index: batch_index for batch_index, index in enumerate(batch.tolist())}
            while len(selected) < k:
                bounds[batch] = _tighten_score_bounds(bounds[batch], score_per_weight[batch], weights)
                if (best_index := int(bounds.argmax())) not in batch_indexes:
                    break
                selected.append(best_index)
                weights.decay_weights(batch_indexes[best_index])
                bounds[best_index] = -np.inf
    return [candidates[index] for index in sorted(selected)]


def run_cbss_search(config: RefinementConfig, roots: Sequence[Candidate], top_k: TopK) -> Generator[float]:
    def select_beam(batch: RefinementBatch, request: TopKRequest) -> list[Candidate]:
        refinements = batch.find_best(replace(request, k=CBSS_POOL_SIZE, is_round_robin=False))
        pools = (list(pool) for _, pool in groupby(refinements, attrgetter("replicate_id")))
        return [parent for pool in pools for parent in select_by_cover(config.table, pool, request.k or len(pool))]

    return run_beam_search(config, roots, top_k, select_beam)
