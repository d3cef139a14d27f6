"""Tests the subgroups of an unpruned search, and given ones, with a Bonferroni correction for the whole search.

Each target offers one or more row scores. A subgroup is tested on the score in which it deviates most,
and its tail probability is multiplied by the number of descriptions that could have been tried.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.language.descriptions import Candidate
from sqlsd.problem.preparation import Problem
from sqlsd.settings import Settings
from sqlsd.significance.hypothesis_count import count_conditions
from sqlsd.significance.tails import compute_log_pearson3_tail, compute_log_student_tail

# A count with a larger standard deviation is as good as continuous, and its exact tail has too many terms.
_MAX_EXACT_STD = 100


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _compute_log_hypergeometric_tail(hits: int, size: int, table_hits: int, table_size: int) -> float:
    """Return the log probability of at least this many hits. SciPy's takes longer to import than a run."""
    misses = table_size - table_hits
    log_count = _compute_log_binomial(table_hits, hits) + _compute_log_binomial(misses, size - hits)
    first_term = log_count - _compute_log_binomial(table_size, size)
    # Beyond the mean the terms fall at least as fast as a normal density.
    term_count = 20 + 10 * min(math.isqrt(size), _MAX_EXACT_STD)
    k = np.arange(hits, min(size, table_hits, max(hits, size * table_hits // table_size) + term_count), dtype=float)
    ratios = (table_hits - k) * (size - k) / ((k + 1) * (misses - size + k + 1))
    return first_term + float(np.logaddexp.reduce(np.log(ratios).cumsum(), initial=0))


class SignificanceTester:
    def __init__(self, problem: Problem, settings: Settings, hypothesis_count: int | None = None) -> None:
        """`hypothesis_count` is the number of subgroups, if they were given and not searched for."""
        self._problem, self._settings, self._hypothesis_count = problem, settings, hypothesis_count
        fitted, totals = problem.fitted_target, problem.compiler.table_totals
        self.size, self.signs = problem.size, fitted.signs
        powers = [formula for score in fitted.row_scores for formula in (score.total, score.squares, score.cubes)]
        power_sums = problem.compiler.evaluate(powers, list(totals), [list(totals.values())])
        first, second, third = power_sums.reshape(-1, 3).T / self.size
        self.means, self.stds = first, np.sqrt(np.maximum(second - first**2, 0))
        # A constant score can show nothing.
        self.stds[~(self.stds > 1e-9 * np.abs(first))] = math.inf
        self._skews = (third - 3 * first * second + 2 * first**3) / self.stds**3

    @cached_property
    def _condition_count(self) -> int:
        return count_conditions(self._problem.encoded_table)

    def _compute_log_hypothesis_count(self, description_length: int) -> float:
        test_count = len(self.signs) * len(self.means)
        if self._hypothesis_count:
            return math.log(self._hypothesis_count * test_count)
        description_count = math.comb(self._condition_count, min(description_length, self._condition_count // 2)) or 1
        return math.log(description_count) + math.log(
            min(self._settings.get_depth(), self._condition_count) * test_count
        )

    def _compute_log_tail(self, totals: np.ndarray, size: int) -> float:
        if not 0 < size < self.size:
            return 0.0
        standardized = (totals - size * self.means) / self.stds
        scores = ((-round(sign * total, 9), i, sign) for i, total in enumerate(standardized) for sign in self.signs)
        _, index, sign = min(scores)
        scale = math.sqrt(size * (self.size - size) / (self.size - 1))
        if self._problem.fitted_target.row_scores[index].is_indicator and scale * self.stds[index] <= _MAX_EXACT_STD:
            hits, table_hits = round(totals[index]), round(self.means[index] * self.size)
            if sign < 0:
                hits, table_hits = size - hits, self.size - table_hits
            return _compute_log_hypergeometric_tail(hits, size, table_hits, self.size)
        skew = sign * self._skews[index] * (1 - 2 * size / self.size) / scale
        return compute_log_pearson3_tail(sign * standardized[index] / scale, skew)

    def compute_p_values(self, subgroups: Sequence[Candidate]) -> list[float]:
        """Return the corrected p-values, or NaN for a measure that has no test."""
        problem, fitted, compiler = self._problem, self._problem.fitted_target, self._problem.compiler
        if not fitted.row_scores:
            return [math.nan] * len(subgroups)
        formulas = [score.total for score in fitted.row_scores]
        columns, totals = problem.objective.sums, [subgroup.totals for subgroup in subgroups]
        if not set(score_columns := compiler.find_columns(formulas)) <= set(columns):
            descriptions = [subgroup.description for subgroup in subgroups]
            columns, totals = score_columns, compute_subgroup_totals(problem.encoded_table, descriptions, score_columns)
        score_totals = compiler.evaluate(formulas, columns, totals)
        tails = list(map(self._compute_log_tail, score_totals, (subgroup.size for subgroup in subgroups), strict=True))
        if fitted.contrast_z:
            # The row score tests whether the rows differ at all, and the contrast whether in the way asked.
            contrasts = compiler.evaluate([fitted.contrast_z], problem.objective.sums, [s.totals for s in subgroups])
            for index, ((z,), subgroup) in enumerate(zip(contrasts, subgroups, strict=True)):
                t, size = max(sign * z for sign in self.signs), min(subgroup.size, self.size - subgroup.size)
                tails[index] = max(tails[index], compute_log_student_tail(t, size // 2 - 2))
        return [
            math.exp(min(0, tail + self._compute_log_hypothesis_count(len(subgroup.description))))
            for tail, subgroup in zip(tails, subgroups, strict=True)
        ]
