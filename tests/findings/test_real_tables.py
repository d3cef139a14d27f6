"""The default findings on public tables."""

import numpy as np

import sqlsd
from tests.support.datasets import DATA_DIRECTORY, read_dataset
from tests.support.environment import requires_datasets

pytestmark = requires_datasets


def compute_tree_error(features, y, depth):
    """Return the squared error of a greedy regression tree."""
    best_gain, is_left = 0, None
    for column in features.T if depth else ():
        order = column.argsort()
        sizes, sums = np.arange(1, len(y)), (y[order] - y.mean()).cumsum()[:-1]
        gains = sums**2 / sizes / (len(y) - sizes) * (np.diff(column[order]) > 0)
        if gains.max(initial=0) > best_gain:
            best_gain, is_left = gains.max(), column <= column[order][gains.argmax()]
    if is_left is None:
        return y.var() * len(y)
    return sum(compute_tree_error(features[rows], y[rows], depth - 1) for rows in (is_left, ~is_left))


def test_telco_findings_include_fiber_and_short_tenure():
    subgroups = sqlsd.discover(DATA_DIRECTORY / "findings" / "telco.csv", "Churn").subgroups
    assert subgroups.description.str.contains("InternetService = 'Fiber optic'").any()
    assert (subgroups.description.str.contains("tenure <=") & (subgroups.rate > 0.6)).any()


def test_abalone_findings_explain_more_than_depth_three_tree():
    table = read_dataset("abalone")
    y, features = table.rings.to_numpy(float), table.drop(columns="rings")
    features = features.select_dtypes("number").assign(is_infant=features.select_dtypes("str").eq("I").any(axis=1))
    tree_share = 1 - compute_tree_error(features.to_numpy(float), y, 3) / (y.var() * len(y))
    assert sqlsd.discover(table, "rings").subgroups.explained.max() > tree_share > 0.4


def test_compas_leak_does_not_hide_other_findings():
    result = sqlsd.discover(DATA_DIRECTORY / "findings" / "compas.parquet", "two_year_recid")
    leak, *others = result
    assert (leak.description, leak.is_leak) == ("is_recid = 1", True)
    assert len(others) >= 2
    assert not any(other.is_leak or "is_recid" in other.description for other in others)
    assert any("priors_count" in other.description for other in others)
