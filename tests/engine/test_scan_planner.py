"""However parents are assigned to scan groups, each gets the totals of exactly its rows."""

import numpy as np
import pandas as pd
import pytest

from sqlsd import Binary
from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.language.descriptions import Condition, Operator
from sqlsd.problem.preparation import open_problem
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source
from tests.reference.cases import SearchCase, make_random_target_case
from tests.support.cost_models import use_cost_model
from tests.support.tables import make_random_columns

ROW_COUNT = 400
OPERATOR_MASKS = {
    Operator.GREATER_EQUAL: lambda keys, operands: keys >= operands[0],
    Operator.GREATER: lambda keys, operands: keys > operands[0],
    Operator.LESS_EQUAL: lambda keys, operands: keys <= operands[0],
    Operator.EQUAL: np.isin,
    Operator.IN: np.isin,
    Operator.NOT_EQUAL: lambda keys, operands: ~np.isnan(keys) & ~np.isin(keys, operands),
    Operator.IS_NULL: lambda keys, _: np.isnan(keys),
    Operator.IS_NOT_NULL: lambda keys, _: ~np.isnan(keys),
}


@pytest.fixture(params=[10**9, 0], ids=["join", "inline_scans"], autouse=True)
def large_table_cost_model(request):
    """Plan as for a large table, where adding up more segments is cheap compared with scanning more rows."""
    with use_cost_model(
        segment_cost=0,
        min_parents_per_scan_group=0,
        min_shared_value_count=0,
        min_inline_scan_row_count=request.param,
    ):
        yield


def make_random_conditions(rng, column_index):
    """Return conditions on one column. Columns 0 and 1 are ordered, and the others are nominal."""
    if rng.random() < 0.1:
        return [Condition(column_index, rng.choice(np.array([Operator.IS_NULL, Operator.IS_NOT_NULL], dtype=object)))]
    if column_index < 2:
        lower, upper = (float(rng.choice([-np.inf, 0, 1, 2, 5, 8, 9])) for _ in range(2))
        limits = [
            Condition(column_index, Operator.GREATER if rng.random() < 0.3 else Operator.GREATER_EQUAL, (lower,)),
            Condition(column_index, Operator.LESS_EQUAL, (upper,)),
        ]
        return [limits, limits[:1], limits[1:]][rng.integers(3)]
    codes = sorted(rng.choice(5, rng.integers(1, 4), replace=False).astype(float).tolist())
    if rng.random() < 0.3:
        return [Condition(column_index, Operator.NOT_EQUAL, (code,)) for code in codes[:2]]
    return [Condition(column_index, Operator.IN if codes[1:] else Operator.EQUAL, tuple(codes))]


def make_random_descriptions(rng, count):
    """Draw from few conditions per column, so that many descriptions share a base description."""
    choices_by_column = [[[], *(make_random_conditions(rng, index) for _ in range(6))] for index in range(4)]
    return [
        tuple(
            condition for choices in choices_by_column for condition in choices[rng.integers(7) * (rng.random() < 0.6)]
        )
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_subgroup_totals_match_numpy(seed):
    rng = np.random.default_rng(seed)
    numbers = [-np.inf, np.inf, np.nan, *range(10), *[0] * 6]
    labels = [None, *"abcde", *"aaab"]
    frame = pd.DataFrame({name: rng.choice(numbers, ROW_COUNT) for name in "uv"})
    frame = frame.assign(w=rng.choice(labels, ROW_COUNT), x=rng.choice(labels, ROW_COUNT))
    frame["y"] = rng.random(ROW_COUNT) < 0.3
    frame.loc[0, "w"] = "too rare for a code"
    descriptions = make_random_descriptions(rng, 300)
    with open_source(frame, Settings()) as source, open_problem(source, Binary("y"), Settings()) as problem:
        table = problem.encoded_table
        *keys, hits = table.backend.fetch_columns(f"SELECT v0, v1, v2, v3, positives FROM {table.relation}")
        actual_totals = compute_subgroup_totals(table, descriptions, ["size", "positives"])
    for description, totals in zip(descriptions, actual_totals, strict=True):
        mask = np.ones(ROW_COUNT, dtype=bool)
        for column_index, operator, operands in description:
            mask &= OPERATOR_MASKS[operator](keys[column_index], operands)
        assert totals == (mask.sum(), hits[mask].sum()), description


@pytest.mark.parametrize("strategy", ["lbfa", "lbfb", "lbca", "lnca", "gbfa", "lxfb"])
def test_search_with_shared_scans_matches_reference(strategy):
    rng = np.random.default_rng(len(strategy) + ord(strategy[2]))
    table, columns = make_random_columns(rng, 90, 3)
    target_case = make_random_target_case(rng, 90, "Numeric", "z")
    SearchCase.with_random_options(rng, table, columns, target_case, strategy).assert_matches_reference()
