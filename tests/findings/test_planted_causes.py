"""Causes that a single search by a measure misses, dilutes or splits."""

import itertools

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.findings import rounds
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.environment import mark_thorough
from tests.support.simulation import SCENARIOS, check_planted_causes, make_noise_columns


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def list_significant_descriptions(result):
    return result.subgroups.description[result.subgroups.significant].tolist()


def iterate_scenario_cases():
    """Each scenario runs by default with one kind of target."""
    for (index, name), kind in itertools.product(enumerate(SCENARIOS), ["binary", "numeric"]):
        yield (name, kind) if (kind == "binary") == (index % 2 == 0) else mark_thorough(name, kind)


@pytest.mark.parametrize(("scenario_name", "kind"), list(iterate_scenario_cases()))
def test_planted_causes_are_listed_exactly(scenario_name, kind):
    is_exact, _, descriptions = check_planted_causes(0, scenario_name, kind)
    assert is_exact, descriptions


@pytest.mark.parametrize("store_count", [300, mark_thorough(5000)])
def test_single_store_is_found(rng, store_count):
    table = make_noise_columns(rng, 37 * store_count).assign(store=rng.permutation(37 * store_count) // 37)
    result = sqlsd.discover(table.assign(y=(table.store == 123) | (rng.random(len(table)) < 0.1)), "y")
    assert list_significant_descriptions(result) == ["store = 123"]
    assert (result[0].size, result[0].positives) == (37, 37)


@pytest.mark.parametrize("row_count", [30_000, mark_thorough(1_000_000)])
def test_conjunction_of_one_row_in_a_thousand_is_found(rng, row_count):
    table = make_noise_columns(rng, row_count).assign(
        device=rng.choice([f"d{index}" for index in range(25)], row_count),
        release=rng.choice([f"r{index}" for index in range(40)], row_count),
    )
    is_planted = (table.device == "d7") & (table["release"] == "r13")
    result = sqlsd.discover(table.assign(y=rng.random(row_count) < np.where(is_planted, 0.89, 0.05)), "y")
    assert list_significant_descriptions(result) == ["device = 'd7' AND release = 'r13'"]
    assert result[0].size == is_planted.sum()


@pytest.mark.parametrize("target", ["growth", sqlsd.Change("revenue", "is_new", "NOT is_new")], ids=["mean", "change"])
def test_few_cells_that_lose_most_revenue_are_found(rng, target):
    """The cause covers 20 of 6,400 cells, which winsorizing at 1% would hide."""
    level_counts = {"country": 20, "product": 16, "channel": 5, "device": 4}
    levels = [[f"{name}{index}" for index in range(count)] for name, count in level_counts.items()]
    cells = pd.DataFrame(itertools.product(*levels), columns=list(level_counts))
    is_planted = (cells.country == "country3") & (cells["product"] == "product5")
    old = 1000 * rng.lognormal(0, 0.2, len(cells))
    growth = rng.lognormal(0, 0.05, len(cells)) * np.where(is_planted, 0.1, 1)
    periods = [cells.assign(is_new=False, revenue=old), cells.assign(is_new=True, revenue=old * growth)]
    result = sqlsd.discover(cells.assign(growth=growth) if target == "growth" else pd.concat(periods), target)
    assert list_significant_descriptions(result) == ["country = 'country3' AND product = 'product5'"]


def test_cut_point_is_round_and_two_valued_column_uses_equality(rng):
    table = pd.DataFrame({"f1": rng.random(8000), "f2": rng.random(8000), "womens": rng.integers(0, 2, 8000)})
    table["y"] = rng.random(8000) < 0.1 + 0.4 * ((table.f2 >= 0.7) & (table.womens == 0))
    result = sqlsd.discover(table, "y")
    assert result.subgroups.description.tolist() == ["f2 >= 0.7 AND womens = 0"]
    assert_predicates_match_sizes(result)


def test_strongest_candidate_is_shown_if_nothing_is_significant(rng):
    table = make_noise_columns(rng, 2000).assign(is_flagged=np.arange(2000) < 20)
    table["y"] = np.where(table.is_flagged, np.arange(2000) < 9, rng.random(2000) < 0.1)
    result = sqlsd.discover(table, "y", alpha=1e-6)
    assert not result.subgroups.significant.any()
    assert (result[0].size, result[0].positives) == (20, 9)


def test_long_table_is_sampled_and_keeps_small_cause(rng, monkeypatch):
    """The broad cause shows in the sample, and the small one only in the whole table."""
    searched_sizes, search_beam = [], rounds.search_beam

    def spy(query, *arguments, **options):
        searched_sizes.append(query.residuals.table_size)
        return search_beam(query, *arguments, **options)

    monkeypatch.setattr(rounds, "search_beam", spy)
    table = make_noise_columns(rng, 30_000).assign(u=rng.random(30_000), is_flagged=np.arange(30_000) < 25)
    table["y"] = table.is_flagged | (rng.random(30_000) < 0.1 + 0.25 * (table.u >= 0.7))
    result = sqlsd.discover(table, "y", sample_size=3000)
    assert "The search started on a sample of about 3,000 rows. All figures are exact on all rows." in result.notes
    assert searched_sizes[0] == pytest.approx(3000, rel=0.1)
    assert searched_sizes[-1] == 30_000
    assert result.subgroups["size"].tolist() == [(table.u >= 0.7).sum(), 25]
    assert_predicates_match_sizes(result)
    pd.testing.assert_frame_equal(
        sqlsd.discover(table.iloc[rng.permutation(30_000)], "y", sample_size=3000).subgroups, result.subgroups
    )
