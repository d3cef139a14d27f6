"""Logarithms of upper tail probabilities. SciPy is imported on first use, since that takes longer than a small run."""

import math

_MIN_PROBABILITY = 1e-320


def compute_log_normal_tail(z: float) -> float:
    return math.log(0.5 * math.erfc(z / math.sqrt(2))) if z < 30 else -(z**2) / 2 - math.log(z * math.sqrt(math.tau))


def compute_log_student_tail(t: float, degrees_of_freedom: float) -> float:
    if math.isnan(t):
        return 0.0
    if math.isinf(degrees_of_freedom):
        return compute_log_normal_tail(t)
    from scipy.special import stdtr

    return math.log(max(stdtr(max(1, degrees_of_freedom), -t), _MIN_PROBABILITY))


def compute_log_pearson3_tail(z: float, skew: float) -> float:
    """A negative skew only makes the tail thinner, and is ignored."""
    from scipy.special import gammaincc, log_ndtr

    if skew < 1e-4:
        return float(log_ndtr(-z))
    shape = 4 / skew**2
    return math.log(max(gammaincc(shape, max(0, shape + z * math.sqrt(shape))), _MIN_PROBABILITY))
