"""Confidence intervals for the statistic by which a target compares subgroups."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.language.descriptions import Candidate
from sqlsd.problem.preparation import Problem


def compute_intervals(
    problem: Problem,
    subgroups: Sequence[Candidate],
    estimates: Sequence[object],
    factors: Sequence[float],
    variance: str | None,
) -> np.ndarray:
    """Return the lower and upper 95% limits, given each subgroup's design effect and a formula for the variance."""
    fitted, formulas = problem.fitted_target, [problem.fitted_target.sample_size, variance or "size"]
    headline = fitted.definition.headline or fitted.target.presentation.headline
    if not (variance or headline.is_share):
        return np.full((2, len(subgroups)), np.nan)
    columns, totals = problem.objective.sums, [subgroup.totals for subgroup in subgroups]
    if not set(needed_columns := problem.compiler.find_columns(formulas)) <= set(columns):
        columns = needed_columns
        totals = compute_subgroup_totals(problem.encoded_table, [s.description for s in subgroups], columns)
    sizes, variances = problem.compiler.evaluate(formulas, columns, totals).T
    centers, sizes, variances = np.array(estimates, dtype=float), sizes / factors, variances * factors
    with np.errstate(all="ignore"):
        if headline.is_share:
            # Wilson's score interval.
            ratio = NormalDist().inv_cdf(0.975) ** 2 / sizes
            radius = np.sqrt(ratio * (centers * (1 - centers) + ratio / 4))
            return ((centers + ratio / 2 + np.outer([-1, 1], radius)) / (1 + ratio)).clip(0, 1)
        from scipy.special import stdtrit

        radii = np.outer([-1, 1], stdtrit(np.maximum(sizes - 1, 1), 0.975) * np.sqrt(variances.clip(min=0)))
        limits = np.tanh(np.arctanh(centers) + radii) if headline.is_correlation else centers + radii
        return limits.clip(0, 1) if headline.starts_at_zero else limits
