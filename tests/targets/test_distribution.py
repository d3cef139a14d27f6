"""Distribution rules against SciPy and brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import sqlsd
from tests.reference.cases import (
    SearchCase,
    TargetCase,
    make_hypothesis_settings,
    make_random_ranks,
    make_ranking_target_case,
    make_rng,
)
from tests.reference.targets import (
    compute_consensus_taus,
    make_ks_quality,
)
from tests.support.assertions import fetch_selected_values
from tests.support.tables import make_simple_columns


def make_numeric_target_case(y):
    return TargetCase(sqlsd.Distribution("y"), {"y": y}, {}, make_ks_quality(y))


def assert_statistics_are_exact(result, y):
    assert len(result) > 0
    for subgroup in result:
        values = y[list(fetch_selected_values(result, subgroup.predicate))]
        d, size = stats.ks_2samp(values, y, method="asymp").statistic, len(values)
        p = stats.kstwobign.sf(d * math.sqrt(size * len(y) / (len(y) - size)))
        assert (subgroup.d, subgroup.quality, subgroup.p_ks) == pytest.approx((d, math.sqrt(size) * d, p))
        assert (subgroup.mean, subgroup.table_mean) == pytest.approx((values.mean(), y.mean()), abs=1e-8)
    assert result.subgroups.quality.round(9).is_monotonic_decreasing


@pytest.mark.parametrize(("values", "strategy"), [(2, "lbfa"), (12, "lbfb"), (70, "lbca")])
def test_distribution_matches_reference_and_scipy(values, strategy, monkeypatch):
    monkeypatch.setattr("sqlsd.engine.cost_model.CostModel.choose_block_count", lambda *_: 5)
    rng = make_rng(values)
    y = rng.normal(size=values)[rng.permutation(70) % values]
    case = SearchCase(*make_simple_columns(rng, 70), make_numeric_target_case(y), strategy)
    assert_statistics_are_exact(case.assert_matches_reference(), y)


def test_distribution_search_is_exact_for_256_values():
    rng = make_rng(256)
    case = SearchCase(*make_simple_columns(rng, 300), make_numeric_target_case(rng.permutation(300) % 256), depth=1)
    case.assert_matches_reference()


@make_hypothesis_settings(8)
@given(st.lists(st.integers(-3, 3), min_size=4, max_size=12).filter(np.ptp))
def test_distribution_matches_reference_on_tiny_tables(y):
    table, columns = make_simple_columns(make_rng(), len(y))
    case = SearchCase(table, columns, make_numeric_target_case(y), "lbfa", depth=1, top=100, min_size=1)
    case.assert_matches_reference()


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_quantile_search_reports_exact_statistics(zeros):
    """The planted subgroup differs in its spread alone."""
    rng = make_rng(zeros)
    table, columns = make_simple_columns(rng, 1500)
    y = rng.normal(size=1500) * np.where(np.array(columns[2]) == "u", 5, 1) * (rng.random(1500) >= zeros)
    case = SearchCase(table, columns, make_numeric_target_case(y), depth=1, top=5)
    result = case.discover()
    assert_statistics_are_exact(result, y)
    assert result[0].description == "word = 'u'"
    assert result[0].quality == pytest.approx(case.compute_expected()[0].quality)


@pytest.mark.parametrize(("ties", "gaps"), [(False, False), (True, False), (True, True)])
def test_ranking_distribution_matches_reference_and_scipy(ties, gaps):
    rng = make_rng(ties, gaps)
    ranks = make_random_ranks(rng, 60, 4, ties, gaps)
    ranks[0] = 1 if ties else ranks[0]
    result = SearchCase(*make_simple_columns(rng, 60), make_ranking_target_case(ranks, "ks")).assert_matches_reference()
    assert_statistics_are_exact(result, compute_consensus_taus(ranks))


@pytest.mark.parametrize(
    ("y", "options", "error", "message"),
    [
        ([1, 1, 1, 1], {}, sqlsd.TargetError, "in every row"),
        (list("abcd"), {}, sqlsd.TargetError, "number"),
        ([1, 2, 3, 4], {"direction": "low"}, sqlsd.OptionError, "direction"),
    ],
)
def test_distribution_rejects_invalid_arguments(y, options, error, message):
    table, _ = make_simple_columns(make_rng(), 4)
    with pytest.raises(error, match=message):
        sqlsd.discover(table.append_column("y", [y]), sqlsd.Distribution("y"), **options)
