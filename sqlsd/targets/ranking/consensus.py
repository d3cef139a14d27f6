"""Summaries of preference matrices: consensus rankings, and the label or pair that differs most."""

import math
from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np

from sqlsd.targets.base import Details


def build_preference_matrix(entries: Sequence[float | None] | np.ndarray, label_count: int) -> np.ndarray:
    """Return the antisymmetric matrix with these entries above its diagonal. A missing entry is NaN."""
    matrix = np.zeros((label_count, label_count))
    matrix[np.triu_indices(label_count, 1)] = np.array(entries, dtype=float)
    return matrix - matrix.T


def compute_borda_scores(means: np.ndarray) -> np.ndarray:
    """Higher is better. For complete rankings, the row sums order the labels as their mean ranks do."""
    return np.round(np.nansum(means, axis=1), 10)


def compute_kendall_tau(first: np.ndarray, second: np.ndarray) -> float:
    """Return tau-b, or NaN if either argument ties all labels."""
    a, b = (np.sign(scores[:, None] - scores) for scores in (first, second))
    untied = np.abs(a).sum() * np.abs(b).sum()
    return float((a * b).sum() / math.sqrt(untied)) if untied else math.nan


def format_consensus(borda_scores: np.ndarray, labels: Sequence[str]) -> str:
    tie_groups = groupby(np.argsort(-borda_scores, kind="stable"), key=borda_scores.__getitem__)
    return " > ".join(" = ".join(labels[index] for index in indexes) for _, indexes in tie_groups)


def _describe_change(differences: np.ndarray, labels: Sequence[str], by_pair: bool) -> tuple[str, str | None, str]:
    """Return the label whose mean rank changed most, or the pair that did, and a description of the change."""
    differences = np.nan_to_num(differences)
    if not differences.round(10).any():
        return labels[0], None, "no change"
    if by_pair:
        row, column = divmod(int(np.argmax(differences.round(10))), len(labels))
        return labels[row], labels[column], f"{labels[row]} gains on {labels[column]}"
    shifts, row_norms = compute_borda_scores(differences), np.round((differences**2).sum(axis=1), 10)
    row = max(range(len(labels)), key=lambda index: (abs(shifts[index]), row_norms[index]))
    change = "ranks higher" if shifts[row] > 0 else "ranks lower" if shifts[row] < 0 else "changes places"
    return labels[row], None, f"{labels[row]} {change}"


def build_details(values: np.ndarray, labels: Sequence[str], by_pair: bool) -> Details:
    """A row of `values` has the subgroup's entries, its mean entries, and then the same for the table."""
    names = ["label", "other_label", "finding", "consensus", "table_consensus", "tau"]
    rows, entries = [], []
    for subgroup_values in values:
        matrix, means, table_matrix, table_means = (
            build_preference_matrix(part, len(labels)) for part in np.split(subgroup_values, 4)
        )
        scores, table_scores = compute_borda_scores(means), compute_borda_scores(table_means)
        orders = format_consensus(scores, labels), format_consensus(table_scores, labels)
        change = _describe_change(means - table_means, labels, by_pair)
        rows.append((*change, *orders, compute_kendall_tau(scores, table_scores)))
        pairs, differences = combinations(range(len(labels)), 2), matrix - table_matrix
        entries.append([(labels[i], labels[j], matrix[i, j], table_matrix[i, j], differences[i, j]) for i, j in pairs])
    return Details(
        {name: [row[index] for row in rows] for index, name in enumerate(names)},
        {"preferences": (["label", "other_label", "subgroup_entry", "table_entry", "difference"], entries)},
    )


def compute_expected_distinct_share(size: int, label_count: int) -> float:
    """Return the expected share of distinct rankings among `size` uniform draws."""
    permutation_count = float(math.factorial(label_count))
    return -permutation_count * math.expm1(size * math.log1p(-1 / permutation_count)) / size
