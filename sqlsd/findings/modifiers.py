"""Finds a column that modifies an effect gradually, which a search over thresholds has too little power for."""

import math
from dataclasses import replace

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import compute_block_totals
from sqlsd.findings.cut_tuning import tune_cut_points
from sqlsd.findings.level import LevelQuery, Refinement, Status
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import FindingList
from sqlsd.significance.tails import compute_log_normal_tail

# This test's share of alpha. The search is conservative, and needs little of its own.
_ALPHA_SHARE = 0.35
# A threshold leaves at least this share of the rows on either side.
_MIN_SHARE = 0.1


def _compute_log_p_value(blocks: np.ndarray, is_ordered: bool, factor: float) -> float:
    """Test for a linear trend in the rank, or each value against the others. The variance is a sandwich estimate."""
    sizes, totals, squares = blocks
    shares = sizes / sizes.sum()
    if is_ordered or len(sizes) <= 2:
        ranks = shares.cumsum() - shares / 2 - 0.5
        z, test_count = abs(ranks @ totals) / math.sqrt(ranks**2 @ squares + 1e-300), 1
    else:
        variances = squares * (1 - shares) ** 2 + (squares.sum() - squares) * shares**2
        z, test_count = (np.abs(totals - shares * totals.sum()) / np.sqrt(variances + 1e-300)).max(), len(sizes)
    return compute_log_normal_tail(z / math.sqrt(factor)) + math.log(2 * test_count)


def add_modifier_finding(findings: FindingList) -> None:
    """If the list is empty, test each column once, and list the best condition on a significant one."""
    problem, limits, costs = findings.problem, findings.limits, findings.get_search_costs()
    if findings.findings or findings.response.is_accounting:
        return
    table, sums = problem.encoded_table, problem.fitted_target.sums
    columns = problem.compiler.find_columns(["score", "score_squares"])
    column_indexes, *block_totals = np.array(compute_block_totals(table, columns)).T
    by_name = dict(zip(columns, block_totals, strict=True))
    values = np.array(
        [by_name["size"], *(sums[name].compute_value(name, by_name) for name in ("score", "score_squares"))]
    )
    log_p_values = {}
    for index in costs.column_indexes:
        # The last block holds the NULLs, which have no rank.
        is_ordered = table.encoders[index].descriptor.is_ordered
        blocks = values[:, column_indexes == index][
            :, : -1 if is_ordered and index in table.blocks.nullable_columns else None
        ]
        factor = max((costs.column_factors or [])[index], min(findings.dependence.max_factor, 1.5))
        log_p_values[index] = _compute_log_p_value(blocks, is_ordered, factor) if blocks.size else 0.0
    index = min(log_p_values, key=lambda index: round(log_p_values[index], 6))
    if not findings.is_significant(log_p_value := log_p_values[index] + math.log(len(log_p_values) / _ALPHA_SHARE)):
        return
    margin = math.ceil(_MIN_SHARE * problem.size) if table.encoders[index].descriptor.is_ordered else 1
    min_size, max_size = max(limits.min_size, margin), min(limits.max_size, problem.size - margin)
    with Residuals.materialize(table, findings.table_model, findings.signs) as residuals:
        query = LevelQuery(residuals, replace(costs, column_indexes=[index]), min_size, max_size, 0)
        best = [
            r.description
            for r in query.find_refinements([Refinement()])
            if r.status == Status.FINDING and r.description
        ]
        descriptions = [description for description, _ in tune_cut_points(residuals, best, min_size, max_size)]
    model = findings.fit_model(descriptions)
    for description in descriptions:
        if findings.meets_limits(effect := model.estimate_effect(description, findings.signs)):
            findings.add_finding(model, replace(findings.test_effect(model, effect), log_p_value=log_p_value))
