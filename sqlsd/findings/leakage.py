"""Finds the columns that restate the target, or one of its inputs."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import compute_block_totals
from sqlsd.findings.cut_tuning import tune_cut_points
from sqlsd.findings.level import LevelQuery, Refinement, Status
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import FindingList
from sqlsd.significance.list_model import ListModel

# The shares of the variance that a column explains by all its blocks, or for indicators by one condition.
_MIN_COLUMN_SHARE, _MIN_CONDITION_SHARE = 0.99, 0.8


def _compute_explained_shares(blocks: np.ndarray, block_squares: np.ndarray, total_squares: float) -> np.ndarray:
    """Return the share of a variance that the blocks of each column explain, adjusted for their number.

    `blocks` has each block's column index and size.
    """
    column_indexes, sizes = blocks[:, :2].astype(np.int64).T
    block_counts, size = np.bincount(column_indexes), sizes[column_indexes == 0].sum()
    shares = np.bincount(column_indexes, block_squares) / max(total_squares, 1e-300)
    return np.where(block_counts * 3 <= size, 1 - (1 - shares) * (size - 1) / np.maximum(size - block_counts, 1), 0)


def _complete_intervals(query: LevelQuery, refinements: list[Refinement]) -> list[Refinement]:
    """Add a second condition on each refinement's own column, where that raises its merit."""
    best = list(refinements)
    for step in query.find_refinements(refinements):
        parent = best[step.parent_index]
        if step.status == Status.FINDING and step.column_index == parent.column_index and step.merit > parent.merit:
            best[step.parent_index] = step
    return best


def _compute_column_shares(findings: FindingList) -> np.ndarray:
    response, model = findings.response, findings.table_model
    blocks = np.array(compute_block_totals(findings.problem.encoded_table, ["size", *response.all_sums]))
    exposures = np.maximum(blocks[:, [-1 if response.exposure else 1]] / model.patterns.exposure_unit, 1)
    totals, is_varying = (
        blocks[:, 2 : 2 + len(response.sums)] / response.observed_scale,
        np.isfinite(model.table_variances),
    )
    squares = ((totals - exposures * model.table_means) ** 2 / exposures)[:, is_varying].sum(axis=1)
    return _compute_explained_shares(blocks, squares, findings.problem.size * model.table_variances[is_varying].sum())


def _remove_columns(findings: FindingList, names: Collection[str]) -> None:
    descriptors = findings.problem.input_table.descriptors
    if names:
        findings.restrict_columns([i for i in findings.costs.column_indexes if descriptors[i].name not in names])


def skip_restating_columns(findings: FindingList) -> dict[str, str]:
    """Remove the columns that restate an input of the target, such as the period, and return each one's reason."""
    problem, sums, reasons = (
        findings.problem,
        findings.problem.fitted_target.sums,
        {**findings.problem.fitted_target.skip_reasons},
    )
    for total_name, squares_name, min_share, reason in problem.fitted_target.restatements:
        total, squares = (
            sums[name].compute_value(name, problem.compiler.table_totals) for name in (total_name, squares_name)
        )
        blocks = np.array(
            compute_block_totals(problem.encoded_table, ["size", *sums[total_name].get_columns(total_name)])
        )
        deviations = blocks[:, 2:] @ np.array(sums[total_name].factors) - blocks[:, 1] * (total / problem.size)
        if (total_squares := squares - total**2 / problem.size) > 1e-9 * squares:
            shares = _compute_explained_shares(blocks, deviations**2 / blocks[:, 1], total_squares)
            reasons |= {
                problem.input_table.descriptors[index].name: reason
                for index in np.flatnonzero(shares >= min_share).tolist()
            }
    _remove_columns(findings, reasons)
    return reasons


def list_leaks(findings: FindingList) -> list[str]:
    """List the best subgroup of each leaking column, remove the column from the search, and return the names."""
    problem, response, limits = findings.problem, findings.response, findings.limits
    fitted = problem.fitted_target
    if fitted.comparison or (fitted.contrast_z and not fitted.is_response_exact):
        return []
    column_shares = _compute_column_shares(findings)
    # One condition explains no more than all blocks do, unless it cuts through one.
    min_share = _MIN_CONDITION_SHARE - 0.1 if response.is_binomial else _MIN_COLUMN_SHARE
    if not (indexes := [index for index in findings.costs.column_indexes if column_shares[index] >= min_share]):
        return []
    with Residuals.materialize(problem.encoded_table, findings.table_model, findings.signs) as residuals:
        query = LevelQuery(residuals, replace(findings.costs, column_indexes=indexes), limits.min_size, problem.size, 0)
        refinements = [
            r for r in query.find_refinements([Refinement()]) if r.status == Status.FINDING and r.description
        ]
        refinements = _complete_intervals(query, refinements) if limits.depth > 1 else refinements
        tuned = tune_cut_points(residuals, [r.description for r in refinements], limits.min_size, problem.size)
    model, names = findings.fit_model([description for description, _ in tuned]), []
    for description, _ in tuned:
        name = problem.input_table.descriptors[index := description[0].column_index].name
        is_restated = (
            response.is_binomial and ListModel(model.patterns, [description]).explained_share >= _MIN_CONDITION_SHARE
        )
        if name not in names and (is_restated or column_shares[index] >= _MIN_COLUMN_SHARE):
            # The identifier of a unit also determines a target that belongs to the unit.
            finding = findings.test_effect(model, model.estimate_effect(description, findings.signs))
            if findings.is_significant(finding.log_p_value):
                names.append(name)
                findings.leaks += [] if findings.is_full else [replace(finding, is_leak=True)]
    _remove_columns(findings, names)
    return names
