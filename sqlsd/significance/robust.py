"""Tests an effect by the least favorable of several approximations, allowing for dependent rows."""

import math
from typing import NamedTuple

from sqlsd.significance.dependence import DesignEffect
from sqlsd.significance.list_model import Effect
from sqlsd.significance.tails import compute_log_normal_tail, compute_log_pearson3_tail, compute_log_student_tail
from sqlsd.targets.response import Response

# A contrast ignores the list, so it can replace the Wald statistic only up to this overlap.
_MAX_LISTED_SHARE = 0.1


class Contrast(NamedTuple):
    """The target's own statistic, if its response only approximates the hypothesis."""

    z: float
    # Whether it allows for unequal variances by itself.
    is_robust: bool
    sufficient_log_p: float = 0.0


def compute_log_tail(
    effect: Effect, response: Response, design: DesignEffect, contrast: Contrast | None = None
) -> float:
    """Return the logarithm of the one-sided p-value, corrected for the choice of the score."""
    if effect.score_gain <= 0:
        return 0.0
    scale = math.sqrt(design.factor)
    z, wald_z = math.sqrt(2 * effect.score_gain) / scale, effect.wald_z / scale
    if contrast and contrast.is_robust and effect.listed_share <= _MAX_LISTED_SHARE:
        # The sandwich takes an effect in one arm for variance, and so cannot exceed the square root of the size.
        wald_z = max(wald_z, effect.sign * contrast.z / scale)
    degrees_of_freedom = min(design.degrees_of_freedom, effect.effective_size / design.factor - 1)
    tails = [compute_log_student_tail(z, design.degrees_of_freedom)]
    if response.is_binomial:
        # The saddlepoint approximation for a lattice. Where it fails, in a pure subgroup, Chernoff's bound is exact.
        tails.append(-(z**2) / 2 - math.log(max(1, wald_z * math.sqrt(math.tau))))
    else:
        # The first allows for unequal variances, and the second for skew.
        tails += [
            compute_log_student_tail(wald_z, degrees_of_freedom),
            compute_log_pearson3_tail(z, effect.skew * scale),
        ]
    if contrast:
        tails.append(compute_log_student_tail(effect.sign * contrast.z / scale, degrees_of_freedom / 2 - 1))
    # The arm is more correlated within clusters than the score is, so the design effect counts twice.
    sufficient = contrast.sufficient_log_p / design.factor**2 if contrast and not effect.listed_share else 0
    return min(sufficient, max(*tails, compute_log_normal_tail(z)) + math.log(len(response.sums)))
