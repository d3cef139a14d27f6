"""The max-statistic permutation test: what the same search finds when the target is permuted."""

import math
import random
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from statistics import NormalDist, fmean, stdev

from sqlsd.backends.base import Backend
from sqlsd.engine.encoding.permutation import Permuter
from sqlsd.engine.encoding.table import EncodedTable


def search_replicates(
    permuter: Permuter,
    find_maxima: Callable[[EncodedTable, int], list[float]],
    width: int,
    replicate_count: int,
    seed: int,
    null_maxima: list[float],
) -> Generator[float]:
    """Append each replicate's maximum to `null_maxima`. `find_maxima` takes a table of replicates, and their number."""
    table, cost_model = permuter.table, permuter.table.cost_model
    totals_per_replicate = width * len(table.encoders) * table.blocks_per_column * len(permuter.sums)
    max_batch_size = min(
        cost_model.replicate_rows_per_batch // permuter.size,
        cost_model.replicate_totals_per_batch // totals_per_replicate,
        cost_model.replicates_per_batch,
    )
    worker_count = table.backend.profile.worker_count
    batch_count = worker_count * math.ceil(replicate_count / (worker_count * max(1, max_batch_size)))
    batch_size, seeds = (
        math.ceil(replicate_count / batch_count),
        random.Random(seed).sample(range(2**62), replicate_count),
    )

    def search_batch(session: Backend, batch_seeds: Sequence[int]) -> list[float]:
        replicates = permuter.materialize_replicates(session, batch_seeds)
        with replicates.relation:
            return find_maxima(replicates, len(batch_seeds))

    yield 0.0
    batches = [seeds[start : start + batch_size] for start in range(0, replicate_count, batch_size)]
    with closing(table.backend.map_in_sessions(search_batch, batches)) as outputs:
        for maxima in outputs:
            null_maxima += maxima
            if len(null_maxima) < replicate_count:
                yield len(null_maxima) / replicate_count


def compute_permutation_p_value(quality: float, null_maxima: Sequence[float]) -> float:
    # A replicate that ties up to rounding is as good.
    exceeding_count = sum(maximum >= quality - 1e-12 * abs(quality) for maximum in null_maxima)
    return (1 + exceeding_count) / (1 + len(null_maxima)) if null_maxima else math.nan


def get_min_permutation_count(alpha: float) -> int:
    """Return the fewest replicates with which a p-value can reach `alpha`."""
    return math.ceil(round(1 / alpha, 9)) - 1


def has_too_few_permutations(replicate_count: int, alpha: float) -> bool:
    return 0 < replicate_count < get_min_permutation_count(alpha)


def compute_normal_p_value(quality: float, null_maxima: Sequence[float]) -> float | None:
    """Fit a normal distribution to the maxima, as de Sá and others (2018) do. It is optimistic."""
    maxima = [maximum for maximum in null_maxima if math.isfinite(maximum)]
    if len(set(maxima)) < 2:
        return None
    return 0.5 * math.erfc(NormalDist(fmean(maxima), stdev(maxima)).zscore(quality) / math.sqrt(2))
