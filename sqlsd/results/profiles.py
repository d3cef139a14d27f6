"""What plots and reports need of the first subgroups: their overlaps, and the target's distributions."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sqlsd.engine.aggregation.subgroup_totals import aggregate_by_membership, compute_overlap_sizes
from sqlsd.language.descriptions import Candidate
from sqlsd.problem.preparation import Problem
from sqlsd.results.schema import build_frame

PROFILED_SUBGROUP_COUNT = 20
_ENTROPY_SUBGROUP_COUNT = 10
# The group ids of all rows, and of the rows outside a histogram. A histogram bin's counts from 0.
_ALL_ROWS, _NO_BIN = -1, -2


def compute_joint_entropy(membership_matrix: np.ndarray, sizes: np.ndarray) -> float:
    """Return the entropy, in bits, of the first ten subgroups' membership indicators."""
    indicators = membership_matrix[:, :_ENTROPY_SUBGROUP_COUNT]
    shares = np.bincount(indicators @ (1 << np.arange(indicators.shape[1])), weights=sizes) / sizes.sum()
    return float(-(shares[shares > 0] * np.log2(shares[shares > 0])).sum() + 0.0)


def profile_subgroups(problem: Problem, subgroups: Sequence[Candidate]) -> tuple[float, dict[str, pd.DataFrame]]:
    """Return the joint entropy, and the tables `overlaps` and `distributions`. Rank 0 is the whole table."""
    bins: list[tuple] = []
    groups = [str(_ALL_ROWS)]
    for index, histogram in enumerate(problem.fitted_target.histograms):
        groups.append(f"coalesce({len(bins)} + histogram_bin_{index}, {_NO_BIN})")
        bins += [(histogram.series, *center) for center in histogram.centers]
    descriptions = [subgroup.description for subgroup in subgroups[:PROFILED_SUBGROUP_COUNT]]
    matrix, group_ids, totals = aggregate_by_membership(problem.encoded_table, descriptions, {"size": "size"}, groups)
    is_total, is_bin, sizes = group_ids == _ALL_ROWS, group_ids >= 0, totals[:, 0]
    overlap_sizes = compute_overlap_sizes(matrix[is_total], sizes[is_total])
    overlaps = [(a + 1, b + 1, overlap_sizes[a, b]) for a, b in combinations(range(len(descriptions)), 2)]
    distributions = []
    for rank, is_covered in enumerate([np.ones_like(sizes), *matrix.T]):
        counts = np.bincount(group_ids[is_bin], weights=(sizes * is_covered)[is_bin], minlength=len(bins))
        distributions += [(rank, *bins[index], int(counts[index])) for index in np.flatnonzero(counts)]
    return compute_joint_entropy(matrix[is_total], sizes[is_total]), {
        "overlaps": build_frame(["rank", "other_rank", "size"], overlaps),
        "distributions": build_frame(["rank", "series", "x", "y", "size"], distributions),
    }
