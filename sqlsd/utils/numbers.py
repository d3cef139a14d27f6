"""Rounding of floating-point numbers."""


def round_significant(value: float, digits: int = 5) -> float:
    """Drop the digits of a floating-point sum that the order of the additions can change."""
    return float(f"{value:.{digits}g}")
