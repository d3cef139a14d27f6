"""Regresses the response on the indicators of some subgroups, from the totals per membership pattern.

The regression is logistic for indicators, and linear otherwise. A subgroup's gain is the log-likelihood
ratio, in nats, of adding it to the model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlsd.language.descriptions import Description
from sqlsd.significance.patterns import Patterns
from sqlsd.significance.priority import compute_priority

# Keeps the coefficient of a pure subgroup finite.
_RIDGE_PENALTY = 0.01
_MAX_ITERATION_COUNT = 30
# Even a perfect fit is taken to leave this share of the variance.
_MIN_RESIDUAL_SHARE = 1e-3
_MIN_INTERACTION_Z, _MIN_INTERACTION_SIZE = 4, 20
# In average rows. It keeps the mean of a subgroup without exposure finite.
MIN_EXPOSURE = 1e-3


@dataclass(frozen=True)
class Effect:
    """What a subgroup adds to a model. All but `gain` is about the score in which it deviates most."""

    description: Description
    size: int
    gain: float = 0.0
    score_index: int = 0
    sign: int = 1
    score_gain: float = 0.0
    # Its mean minus the table's, in standard deviations and in the direction of `sign`.
    deviation: float = 0.0
    # The Wald statistic: with a sandwich variance, or for indicators with the correction for a lattice.
    wald_z: float = 0.0
    skew: float = 0.0
    # The number of rows on which the estimate effectively rests.
    effective_size: float = 1.0
    # Per cell, which is a pattern of the model inside or outside the subgroup: the indicator less its fit
    # on the model.
    contrast: np.ndarray | None = None
    contrast_squares: float = 0.0
    # The share of its rows that lie in a listed subgroup.
    listed_share: float = 0.0
    priority: float = 1.0
    # The share of the score's variance that the model left, against which `gain` is measured.
    residual_share: float = 1.0
    # Its total score beyond what the model predicts.
    excess: float = 0.0

    @property
    def weighted_gain(self) -> float:
        """The gain by which findings are ordered."""
        return self.gain * self.priority


def _compute_probabilities(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def _fit_log_odds(design: np.ndarray, sizes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Fit a logistic regression to each score by Newton's method, and return the log odds per pattern."""
    penalties = np.r_[0, np.full(design.shape[1] - 1, _RIDGE_PENALTY)]
    coefficients = np.zeros((totals.shape[1], design.shape[1]))
    coefficients[:, 0] = np.log(totals.sum(axis=0) / (sizes.sum() - totals.sum(axis=0)))
    for iteration in range(_MAX_ITERATION_COUNT):
        means = _compute_probabilities(design @ coefficients.T)
        gradients = (totals - sizes[:, None] * means).T @ design - penalties * coefficients
        weights = (sizes[:, None] * means * (1 - means)).T
        hessians = (design.T * weights[:, None]) @ design + np.diag(penalties + 1e-9)
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        lengths = np.abs(steps).max(axis=1, keepdims=True)
        coefficients += steps / np.maximum(1, lengths / (3 * 0.9**iteration))
        if lengths.max() < 1e-4:
            break
    return design @ coefficients.T


def combine_gains(total_gain: float, degrees_of_freedom: int) -> float:
    """Return the gain in one score that is as improbable as `total_gain` in several, by Chernoff's bound."""
    excess = (degrees_of_freedom - 1) / 2
    return (
        total_gain - excess - excess * math.log(total_gain / excess)
        if total_gain > excess > 0
        else max(0, total_gain - excess)
    )


class ListModel:
    def __init__(self, patterns: Patterns, listed: Sequence[Description]) -> None:
        self.patterns, self.listed, self._response = patterns, listed, patterns.response
        memberships = patterns.get_memberships(listed)
        self._order = np.lexsort(memberships.T) if listed else np.arange(len(memberships))
        memberships = memberships[self._order]
        self._starts = np.flatnonzero(np.r_[True, (memberships[1:] != memberships[:-1]).any(axis=1)])
        self._sorted_totals = patterns.totals[self._order]
        # These have a row per pattern of the listed subgroups.
        self.memberships = memberships[self._starts]
        self._totals = np.add.reduceat(self._sorted_totals, self._starts)
        self.sizes, self._exposures = self._totals[:, 0], patterns.get_moment(self._totals, 0, 1)[:, 0]
        self._design, sums = (
            np.column_stack([np.ones(len(self.sizes)), self.memberships]),
            patterns.get_moment(self._totals, 1),
        )
        size = self.sizes.sum()
        # These have a value per score. One that is constant has an infinite variance, so that it never gains.
        self.table_means = sums.sum(axis=0) / size
        self.table_variances = patterns.sum_residual_powers(self._totals, self.table_means, 2).sum(axis=0) / size
        self.table_variances[self.table_variances <= 0.5 / self._response.scale / size] = math.inf

        weighted_design = self._design.T * self._exposures
        self.means = (
            self._design @ np.linalg.pinv(weighted_design @ self._design, hermitian=True) @ self._design.T @ sums
        )
        unexplained = (
            patterns.sum_residual_powers(self._totals, self.means, 2).sum(axis=0) / size / self.table_variances
        )
        is_varying = np.isfinite(self.table_variances)
        weights = self.table_variances[is_varying]
        self.explained_share = 1 - float(unexplained[is_varying] @ weights / weights.sum()) if len(weights) else 0.0
        self.residual_variances = np.maximum(unexplained, _MIN_RESIDUAL_SHARE) * self.table_variances
        third_moments = patterns.sum_residual_powers(self._totals, self.means, 3)
        self._skews = third_moments.sum(axis=0) / size / self.residual_variances**1.5
        self._weights = np.ones(len(self.sizes))
        if self._response.is_binomial:
            self._log_odds = _fit_log_odds(self._design, self.sizes, sums)
            self.means = _compute_probabilities(self._log_odds)
            self._weights = (self.means * (1 - self.means)).mean(axis=1)
        gram = (weighted_design * self._weights) @ self._design
        self._projection = np.linalg.pinv(gram, hermitian=True) @ self._design.T

    def compute_adjusted_means(self) -> np.ndarray:
        """Return `means`, or a pattern's own where that is clearly different.

        Effects that add up to less where they overlap are no finding, and would hide weaker ones from a search.
        An overlap in which they add up to more is one, so then nothing is adjusted.
        """
        exposures = np.maximum(self._exposures, MIN_EXPOSURE)[:, None]
        own_means = self.patterns.get_moment(self._totals, 1) / exposures
        is_clear = (own_means - self.means) ** 2 * exposures > _MIN_INTERACTION_Z**2 * self.residual_variances
        is_clear &= (self.sizes >= _MIN_INTERACTION_SIZE)[:, None]
        is_amplified = is_clear & ((own_means - self.means) * (own_means - self.table_means) > 0)
        if is_amplified[self.memberships.sum(axis=1) > 1].any():
            return self.means
        return np.where(is_clear, own_means, self.means)

    def compute_listed_remainder(self, general: Description, effect: Effect) -> tuple[float, float]:
        """Return the listed share of the rows that `general` adds, and their deviation in the effect's direction."""
        added = self.get_inside_totals(general) - self.get_inside_totals(effect.description)
        listed_share = added[self.memberships.any(axis=1), 0].sum() / max(added[:, 0].sum(), 1)
        return listed_share, effect.sign * self.compute_deviations(added)[effect.score_index]

    def get_inside_totals(self, description: Description) -> np.ndarray:
        is_inside = self.patterns.get_memberships([description])[self._order]
        return np.add.reduceat(self._sorted_totals * is_inside, self._starts)

    def compute_deviations(self, totals: np.ndarray) -> np.ndarray:
        """Return how far the means of these patterns lie from the table's, in standard deviations."""
        sums, exposure = self.patterns.get_moment(totals, 1).sum(axis=0), self.patterns.get_moment(totals, 0, 1).sum()
        return (sums / max(exposure, MIN_EXPOSURE) - self.table_means) / np.sqrt(self.table_variances)

    def _fit_logistic_effect(self, sizes: np.ndarray, sums: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, ...]:
        """Maximize the likelihood along `contrast`. Return the coefficients, the gains and the Wald statistics."""
        log_odds, coefficients = np.tile(self._log_odds, (2, 1)), np.zeros(sums.shape[1])
        for iteration in range(_MAX_ITERATION_COUNT):
            means = _compute_probabilities(log_odds + contrast * coefficients)
            information = (contrast**2 * sizes * means * (1 - means)).sum(axis=0) + 1e-12
            gradients = (contrast * (sums - sizes * means)).sum(axis=0)
            if (gradients**2 / information).max() < 1e-4:
                break
            coefficients += (gradients / information).clip(-(radius := 4 * 0.8**iteration), radius)
        shifts = contrast * coefficients
        gains = (sums * shifts - sizes * (np.logaddexp(0, log_odds + shifts) - np.logaddexp(0, log_odds))).sum(axis=0)
        return coefficients, np.maximum(gains, 0), -np.expm1(-np.abs(coefficients)) * np.sqrt(information)

    def fit_cells(self, effect: Effect) -> tuple[np.ndarray, float]:
        """Refit the effect's score with its subgroup listed. Return the cells' means and the residual variance."""
        inside = self.get_inside_totals(effect.description)
        cells, patterns = np.vstack([inside, self._totals - inside]), self.patterns
        sizes, sums = patterns.get_moment(cells, 0, 1)[:, 0], patterns.get_moment(cells, 1)[:, effect.score_index]
        design = np.column_stack([np.tile(self._design, (2, 1)), np.repeat([1, 0], len(inside))])
        if self._response.is_binomial:
            means = _compute_probabilities(_fit_log_odds(design, sizes, sums[:, None]))[:, 0]
        else:
            means = design @ np.linalg.pinv((design.T * sizes) @ design, hermitian=True) @ design.T @ sums
        errors = patterns.sum_residual_powers(cells, means[:, None], 2)[:, effect.score_index]
        return means, float(np.maximum(errors, 0).sum() / sizes.sum())

    def estimate_effect(self, description: Description, signs: Sequence[int]) -> Effect:
        """Return what the subgroup adds, counting only deviations with one of these signs."""
        inside = self.get_inside_totals(description)
        size, cells, patterns = int(inside[:, 0].sum()), np.vstack([inside, self._totals - inside]), self.patterns
        sizes, sums = patterns.get_moment(cells, 0, 1), patterns.get_moment(cells, 1)
        fit = self._design @ (self._projection @ (sizes[: len(inside), 0] * self._weights))
        contrast = np.r_[1 - fit, -fit][:, None]
        if (contrast_squares := float((sizes * contrast**2).sum())) < 1e-3:
            return Effect(description, size)
        if self._response.is_binomial:
            coefficients, gains, wald = self._fit_logistic_effect(sizes, sums, contrast)
        else:
            coefficients = (contrast * (sums - sizes * np.tile(self.means, (2, 1)))).sum(axis=0) / contrast_squares
            gains = coefficients**2 * contrast_squares / (2 * self.residual_variances)
            means = np.tile(self.means, (2, 1)) + contrast * coefficients
        effective_size = contrast_squares**2 / max(float((patterns.get_moment(cells, 0, 2) * contrast**4).sum()), 1e-6)
        if not self._response.is_binomial:
            errors = np.maximum(patterns.sum_residual_powers(cells, means, 2), 0)
            variances = (contrast**2 * errors).sum(axis=0) * effective_size / max(effective_size - 1, 1e-9)
            wald = np.abs(coefficients) * contrast_squares / np.sqrt(variances + 1e-300)
        gains = gains * np.isin(np.sign(coefficients), signs)
        index = int(gains.round(9).argmax())
        sign, degrees_of_freedom = 1 if coefficients[index] > 0 else -1, self._response.degrees_of_freedom
        deviation = float(self.compute_deviations(inside)[index])
        return Effect(
            description,
            size,
            combine_gains(float(gains.mean()) * degrees_of_freedom, degrees_of_freedom),
            index,
            sign,
            float(gains[index]),
            sign * deviation,
            float(wald[index]),
            sign * float(self._skews[index] * (sizes * contrast**3).sum()) / contrast_squares**1.5,
            effective_size,
            contrast[:, 0],
            contrast_squares,
            float(inside[self.memberships.any(axis=1), 0].sum() / size),
            compute_priority(
                self._response,
                sizes[: len(inside)].sum() / sizes.sum(),
                sign,
                deviation * math.sqrt(self.table_variances[index]),
            ),
            float(self.residual_variances[index]) / float(self.table_variances[index]),
            float(coefficients[index]) * contrast_squares,
        )
