"""The query of one level, against a brute-force enumeration of the conditions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import sqlsd
from sqlsd.findings.level import LevelQuery, Refinement, Status
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import FindingList
from sqlsd.language.descriptions import RANGE_OPERATORS, Condition, Operator, add_conditions
from sqlsd.mining import build_search_limits
from sqlsd.problem.preparation import open_problem
from sqlsd.settings import MIN_FINDING_SIZE, Settings
from sqlsd.sources.dispatch import open_source
from tests.engine.test_refinement_properties import matches_condition

ROW_COUNT, MIN_SIZE, MAX_SIZE = 240, 15, 120


def make_table(rng, is_binary):
    table = pd.DataFrame(
        {
            "count": rng.integers(0, 9, ROW_COUNT),
            "amount": pd.Series(rng.integers(-4, 4, ROW_COUNT) / 4).mask(rng.random(ROW_COUNT) < 0.15),
            "color": pd.Series(rng.choice(list("rgb"), ROW_COUNT)).mask(rng.random(ROW_COUNT) < 0.15),
            "city": rng.choice(list("stuvwx"), ROW_COUNT),
        }
    )
    effects = rng.normal(size=3) @ [table.amount > 0, table.color.isna(), table.city.isin(list("suw"))]
    y = (effects + rng.normal(size=ROW_COUNT)).round().clip(-1, 1)
    return table.assign(y=y > 0 if is_binary else y)


def compute_gain(y, is_inside):
    """Return the log-likelihood ratio of the subgroup against the other rows."""
    if y.dtype == bool:
        counts = [[(y & rows).sum(), (~y & rows).sum()] for rows in (is_inside, ~is_inside)]
        return stats.chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic / 2
    return len(y) * stats.pearsonr(y, is_inside.astype(float)).statistic ** 2 / 2


def list_single_value_conditions(costs, keys):
    return [
        Condition(index, operator, values)
        for index, operator, value_count in costs.iterate_offered_conditions()
        if value_count == 1
        for values in (
            [()]
            if operator in (Operator.IS_NULL, Operator.IS_NOT_NULL)
            else [(key,) for key in np.unique(keys[:, index]).tolist() if not np.isnan(key)]
        )
    ]


def get_status(size):
    return Status.BELOW_MIN_SIZE if size < MIN_SIZE else Status.OVERSIZED if size > MAX_SIZE else Status.FINDING


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(["high", "low", "both"]))
def test_best_refinements_match_brute_force(seed, is_binary, direction):
    rng, options = np.random.default_rng(seed), Settings(direction=direction)
    target = sqlsd.Binary("y") if is_binary else sqlsd.Numeric("y")
    with open_source(make_table(rng, is_binary), options) as source, open_problem(source, target, options) as problem:
        findings, table = FindingList(problem, options, build_search_limits(problem, options)), problem.encoded_table
        (response,) = problem.response.sums
        rows = np.array(table.backend.fetch(f"SELECT v0, v1, v2, v3, {response} FROM {table.relation}"), dtype=float)
        keys, y, costs = rows[:, :4], rows[:, 4].astype(bool if is_binary else float), findings.costs
        conditions = list_single_value_conditions(costs, keys)
        ranges = [condition for condition in conditions if condition.operator in RANGE_OPERATORS]
        parents = [(), (ranges[rng.integers(len(ranges))],), (conditions[rng.integers(len(conditions))],)]
        with Residuals.materialize(table, findings.table_model, findings.signs) as residuals:
            query = LevelQuery(residuals, costs, MIN_SIZE, MAX_SIZE, min_deviation=-1)
            refinements = query.find_refinements([Refinement(parent) for parent in parents])

    def select_rows(description):
        return np.array([all(matches_condition(row, condition) for condition in description) for row in keys])

    best_merits = {}
    for refinement in refinements:
        is_inside = select_rows(refinement.description)
        assert (refinement.size, refinement.status) == (is_inside.sum(), get_status(is_inside.sum()))
        expected_merit = costs.compute_merit(refinement.description, compute_gain(y, is_inside))
        assert refinement.merit == pytest.approx(expected_merit, abs=1e-4)
        best_merits[refinement.parent_index, refinement.column_index, refinement.status] = refinement.merit
    for parent_index, parent in enumerate(parents):
        # A condition on a column of the parent may replace the parent's, which changes the cost.
        for condition in (c for c in conditions if c.column_index not in [own.column_index for own in parent]):
            is_inside = select_rows(description := add_conditions(parent, condition))
            size = is_inside.sum()
            if MIN_FINDING_SIZE <= size < ROW_COUNT and np.sign(y[is_inside].mean() - y.mean()) in findings.signs:
                merit = costs.compute_merit(description, compute_gain(y, is_inside))
                assert best_merits[parent_index, condition.column_index, get_status(size)] >= merit - 1e-4
