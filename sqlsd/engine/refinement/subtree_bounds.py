"""The optimistic estimates of parents."""

from collections.abc import Sequence

from sqlsd.engine.refinement.config import RefinementConfig
from sqlsd.language.descriptions import Candidate
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import render_template


def compute_subtree_bounds(
    config: RefinementConfig, parents: Sequence[Candidate], min_size: int, max_size: int
) -> list[float]:
    """Return for each parent a quality that none of its subsets exceeds."""
    if not parents:
        return []
    sums, totals = config.objective.sums, zip(*(parent.totals for parent in parents), strict=True)
    columns = dict(zip((f"superset_{name}" for name in sums), totals, strict=True))
    query = render_template(
        "refinement/subtree_bounds",
        parents=render_values_table({"parent_id": range(len(parents)), **columns}),
        sums=sums,
        bound=config.objective.bound,
        min_size=min_size,
        max_size=max_size,
    )
    return [bound for (bound,) in config.table.backend.fetch(query)]
