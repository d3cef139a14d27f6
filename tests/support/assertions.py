"""Assertions that check a result's subgroups against the rows of its source."""

import pytest


def fetch_selected_values(result, predicate, column="row"):
    """Return the sorted values of `column` in the source rows that satisfy `predicate`."""
    return tuple(sorted(value for (value,) in result.data.filter(predicate).select(column).fetchall()))


def assert_same_subgroups(result, expected, check_depth=True):
    """Compare `result` with a list of `ReferenceSubgroup`. The source must have the row index in a column `row`."""
    actual = result.subgroups
    assert actual.quality.tolist() == pytest.approx([subgroup.quality for subgroup in expected], rel=1e-7, abs=1e-9)
    assert actual["size"].tolist() == [subgroup.size for subgroup in expected]
    if expected:
        aggregates = ", ".join(f"list(row ORDER BY row) FILTER ({predicate})" for predicate in actual.predicate)
        actual_rows = list(map(tuple, result.data.aggregate(aggregates).fetchall()[0]))
        assert actual_rows == [subgroup.rows for subgroup in expected]
    if check_depth:
        assert actual.depth.tolist() == [subgroup.depth for subgroup in expected]


def assert_predicates_match_sizes(result):
    """Check that each predicate selects as many source rows as the subgroup's `size`."""
    aggregates = ", ".join(f"count(*) FILTER ({predicate})" for predicate in result.subgroups.predicate)
    assert list(result.data.aggregate(aggregates).fetchall()[0]) == result.subgroups["size"].tolist()
