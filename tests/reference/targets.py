"""The quality measures of all targets, computed from their definitions.

Each `make_*_quality` returns a function from a subgroup's row indexes to its quality, or to None where that is
undefined. `ranks` has one row per ranking and one column per label: lower is better, and NaN is unranked.
"""

import math
from fractions import Fraction
from itertools import product
from statistics import fmean, median, multimode

import numpy as np
from scipy import stats


def apply_direction(value, direction):
    return None if value is None else {"high": value, "low": -value, "both": abs(value)}[direction]


def compute_entropy(probability):
    return -sum(p * math.log2(p) for p in (probability, 1 - probability) if p > 0)


def make_binary_quality(y, measure, direction):
    def compute_one_sided(hits, rows):
        total, positives, n, tp = len(hits), int(hits.sum()), len(rows), int(hits[rows].sum())
        difference = Fraction(tp, n) - Fraction(positives, total)
        sign = (difference > 0) - (difference < 0)
        if measure == "wracc":
            return float(difference * n / total)
        if measure == "binomial":
            return math.sqrt(n / total) * difference
        if measure == "lift":
            return float(Fraction(tp, n) / Fraction(positives, total))
        if measure == "chi2":
            observed = np.array([[tp, n - tp], [positives - tp, total - n - positives + tp]])
            expected = np.outer(observed.sum(1), observed.sum(0)) / total
            return sign * float(((observed - expected) ** 2 / expected).sum())
        rest_entropy = (total - n) * compute_entropy((positives - tp) / (total - n))
        return sign * (compute_entropy(positives / total) - (n * compute_entropy(tp / n) + rest_entropy) / total)

    y = np.asarray(y, dtype=int)
    indicators = {"high": [y], "low": [1 - y], "both": [y, 1 - y]}[direction]
    return lambda rows: max(compute_one_sided(hits, rows) for hits in indicators)


def winsorize_values(y):
    ordered = np.sort(y)
    non_median_count = (ordered != ordered[(len(y) - 1) // 2]).sum()
    tail_size = min(math.ceil(non_median_count / 100), (non_median_count - 1) // 2)
    return np.clip(y, ordered[tail_size], ordered[-1 - tail_size])


def make_numeric_quality(y, measure, direction):
    transform = {"rank_z": stats.rankdata, "capped_z": winsorize_values}.get(measure, np.asarray)
    y = transform(np.asarray(y, dtype=float))
    mean, sigma = y.mean(), y.std()

    def compute_signed_quality(rows):
        values, n = y[rows], len(rows)
        difference = values.mean() - mean
        if measure == "t":
            return math.sqrt(n) * difference / values.std(ddof=1) if values.min() < values.max() else None
        return {"deviation": difference, "impact": n * difference}.get(measure, math.sqrt(n) * difference / sigma)

    return lambda rows: apply_direction(compute_signed_quality(rows), direction)


def compute_preference_matrix(ranks, by_mode=False):
    ranks = np.asarray(ranks, dtype=float)
    labels = range(ranks.shape[1])
    matrix = np.zeros((len(labels), len(labels)))
    for i, j in product(labels, labels):
        signs = [sign for sign in np.sign(ranks[:, j] - ranks[:, i]).tolist() if not math.isnan(sign)]
        matrix[i, j] = math.nan if not signs else median(multimode(signs)) if by_mode else fmean(signs)
    return matrix


def make_ranking_quality(ranks, measure):
    ranks, by_mode = np.asarray(ranks, dtype=float), measure == "rwnorm_mode"
    table_matrix = compute_preference_matrix(ranks, by_mode)

    def compute_quality(rows):
        subgroup_matrix = compute_preference_matrix(ranks[rows], by_mode)
        if not np.nan_to_num(subgroup_matrix).any():
            return None
        distances = np.nan_to_num(table_matrix - subgroup_matrix) / 2
        if measure == "rwcov":
            distance = -np.cov(np.nan_to_num(table_matrix).ravel(), np.nan_to_num(subgroup_matrix).ravel())[0, 1]
        elif measure == "lwnorm":
            distance = np.linalg.norm(distances, axis=1).max()
        elif measure == "pwmax":
            distance = np.abs(distances).max()
        else:
            distance = np.linalg.norm(distances)
        return math.sqrt(len(rows) / len(ranks)) * distance

    return compute_quality


def compute_consensus_ranks(ranks):
    """Return dense ranks by the row sums of the mean preference matrix."""
    return stats.rankdata(-np.nansum(compute_preference_matrix(ranks), axis=1).round(10), method="dense")


def compute_consensus_taus(ranks):
    """Return each row's tau-b with the consensus over the labels that it ranks, or 0 if either ties them all."""
    consensus = compute_consensus_ranks(ranks)
    pairs = [(row[~np.isnan(row)], consensus[~np.isnan(row)]) for row in np.asarray(ranks, dtype=float)]
    return np.round([stats.kendalltau(a, b).statistic if np.ptp(a) and np.ptp(b) else 0 for a, b in pairs], 10)


def make_ks_quality(y):
    y = np.asarray(y, dtype=float)
    is_at_most = y[:, None] <= np.unique(y)
    table_cdf = is_at_most.mean(axis=0)
    return lambda rows: math.sqrt(len(rows)) * np.abs(is_at_most[rows].mean(axis=0) - table_cdf).max()


def make_categorical_quality(y, measure):
    one_hot = np.asarray(y)[:, None] == np.unique(y)
    table_counts = one_hot.sum(axis=0)

    def compute_quality(rows):
        counts = one_hot[rows].sum(axis=0)
        if measure == "wkl":
            proportions = zip(counts / len(rows), table_counts / len(y), strict=True)
            return len(rows) / len(y) * sum(p * math.log2(p / q) for p, q in proportions if p)
        expected = np.outer([len(rows), len(y) - len(rows)], table_counts) / len(y)
        return (([counts, table_counts - counts] - expected) ** 2 / expected).sum()

    return compute_quality


def _make_complement_z_quality(row_count, estimate_statistic, direction):
    """Compare a subgroup with its complement. `estimate_statistic` maps a mask to (value, variance), or to None."""

    def compute_quality(rows):
        mask = np.zeros(row_count, dtype=bool)
        mask[rows] = True
        subgroup, rest = estimate_statistic(mask), estimate_statistic(~mask)
        if subgroup is None or rest is None or subgroup[1] + rest[1] == 0:
            return None
        return apply_direction((subgroup[0] - rest[0]) / math.sqrt(subgroup[1] + rest[1]), direction)

    return compute_quality


def make_correlation_quality(x, y, measure, direction):
    def estimate_correlation(mask):
        if mask.sum() < (4 if measure == "fisher_z" else 2) or not np.ptp(x[mask]) or not np.ptp(y[mask]):
            return None
        r = np.corrcoef(x[mask], y[mask])[0, 1]
        return (math.atanh(r), 1 / (mask.sum() - 3)) if measure == "fisher_z" else (r, 0.5)

    return _make_complement_z_quality(len(x), estimate_correlation, direction)


def make_regression_quality(y, x, direction):
    def estimate_slope(mask):
        if mask.sum() < 3 or not np.ptp(x[mask]):
            return None
        dx, dy = x[mask] - x[mask].mean(), y[mask] - y[mask].mean()
        slope = dx @ dy / (dx @ dx)
        return slope, ((dy - slope * dx) ** 2).sum() / (mask.sum() - 2) / (dx @ dx)

    return _make_complement_z_quality(len(x), estimate_slope, direction)


def make_ratio_quality(numerators, denominators, direction):
    residuals = numerators - numerators.sum() / denominators.sum() * denominators

    def compute_z(rows):
        if len(rows) == len(residuals):
            return None
        share = denominators[rows].sum() / denominators.sum()
        return apply_direction(
            residuals[rows].sum() / math.sqrt(residuals @ residuals * share * (1 - share)), direction
        )

    return compute_z


def make_change_quality(y, is_test, measure, direction):
    def estimate_difference(mask):
        test, control = y[mask & is_test], y[mask & ~is_test]
        if min(len(test), len(control)) < 2:
            return None
        return test.mean() - control.mean(), sum(arm.var(ddof=1) / len(arm) for arm in (test, control))

    def compute_contribution(rows):
        growth = y[is_test].sum() / y[~is_test].sum()
        return apply_direction(np.where(is_test, y, -growth * y)[rows].sum(), direction)

    if measure == "z":
        return _make_complement_z_quality(len(y), estimate_difference, direction)
    return compute_contribution
