"""Splits a change among the subgroups. A row counts for the first one that covers it, so the parts add up exactly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sqlsd.engine.aggregation.subgroup_totals import aggregate_by_membership
from sqlsd.findings.selection import MAX_FINDING_COUNT
from sqlsd.language.descriptions import Candidate
from sqlsd.problem.preparation import Problem
from sqlsd.results.schema import build_frame
from sqlsd.significance.intervals import compute_intervals

_MEAN_LEVEL = "(table_test_mean + table_control_mean) / 2"
# By comparison: the contribution, and the rate effect. The remainder is the mix effect.
_FORMULAS = {
    "total": ["test_sum - control_sum"] * 2,
    "ratio": [
        "test_numerator / table_test_denominator - control_numerator / table_control_denominator"
        f" - (test_share - control_share) * {_MEAN_LEVEL}",
        "coalesce((test_share + control_share) / 2 * change, 0)",
    ],
}


def build_contributions_frame(problem: Problem, subgroups: Sequence[Candidate]) -> pd.DataFrame:
    """Return a row per subgroup, and last the one of rank 0 for the remaining rows."""
    formulas = _FORMULAS[str(problem.fitted_target.comparison)]
    columns, descriptions = (
        problem.compiler.find_columns(formulas),
        [s.description for s in subgroups[:MAX_FINDING_COUNT]],
    )
    matrix, _, totals = aggregate_by_membership(problem.encoded_table, descriptions, {name: name for name in columns})
    first_indexes = np.column_stack([matrix, np.ones(len(matrix))]).argmax(axis=1)
    part_totals = [totals[first_indexes == index].sum(axis=0).tolist() for index in range(len(descriptions) + 1)]
    contributions, rate_effects = problem.compiler.evaluate(formulas, columns, part_totals).T
    ranks, sizes = [*range(1, len(descriptions) + 1), 0], [row[0] for row in part_totals]
    rows = zip(ranks, sizes, contributions, rate_effects, contributions - rate_effects, strict=True)
    return build_frame(["rank", "size", "contribution", "rate_effect", "mix_effect"], rows)


def summarize_change(problem: Problem, design_effect: float) -> dict[str, float]:
    """Return the columns of `runs` for the overall change."""
    suffix = "sum" if problem.fitted_target.comparison == "total" else "mean"
    formulas = [f"table_control_{suffix}", f"table_test_{suffix}"]
    ((control, test),) = problem.compiler.evaluate(formulas, ["size"], [[problem.size]]).tolist()
    low, high = compute_intervals(problem, [problem.root], [test - control], [design_effect], "change_variance")[
        :, 0
    ].tolist()
    return {"control_value": control, "test_value": test, "change_low": low, "change_high": high}
