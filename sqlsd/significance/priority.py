"""Which side of a change is named, and how an accounting question weighs a subgroup's size."""

from sqlsd.targets.response import Response

SHARE_EXPONENT = 0.75
# A change is described by the side that moved with it. A subgroup up to this share may also have moved against it.
LAGGING_PRIORITY, OPPOSED_PRIORITY, MAX_OPPOSED_SHARE = 0.6, 0.98, 1 / 3


def compute_priority(response: Response, share: float, sign: int, excess: float) -> float:
    """Return the weight of a subgroup's merit, given its share of the exposure, and its mean minus the table's."""
    # This ranks nearly by contribution, but lets a small subgroup win against a generalization that dilutes it.
    priority = max(4 * share * (1 - share), 1e-12) ** SHARE_EXPONENT if response.is_accounting else 1.0
    is_opposed = share <= MAX_OPPOSED_SHARE and (excess + response.trend) * response.trend < 0
    return priority * (1 if sign * response.trend >= 0 else OPPOSED_PRIORITY if is_opposed else LAGGING_PRIORITY)
