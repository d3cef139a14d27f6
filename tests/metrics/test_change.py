"""Explained changes and experiments."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlsd
from tests.support.simulation import make_noise_columns, select_rows

PERIODS = ("year(ordered) = 2024", "year(ordered) = 2023")


def make_orders(seed, row_count=5000):
    """Return two years of orders, with 20% more in the second, and a shipping date that follows the order date."""
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 365, row_count) + 365 * (rng.random(row_count) < 0.545)
    ordered = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, unit="D")
    sales = rng.lognormal(4, 1.3, row_count).round(2)
    return pd.DataFrame(
        {
            "ordered": ordered,
            "shipped": ordered + pd.to_timedelta(rng.integers(1, 7, row_count), unit="D"),
            "region": rng.choice(["east", "west", "north", "south"], row_count),
            "category": rng.choice(["office", "tech", "furniture"], row_count),
            "postal_code": rng.integers(10_000, 10_300, row_count),
            "sales": sales,
            "profit": sales * rng.normal(0.1, 0.1, row_count),
        }
    )


def make_visits(seed, row_count=20_000):
    """Return visits whose conversion falls only because the share of mobile grows from 30% to 70%."""
    rng = np.random.default_rng(seed)
    is_test = rng.random(row_count) < 0.5
    is_mobile = rng.random(row_count) < np.where(is_test, 0.7, 0.3)
    return pd.DataFrame(
        {
            "is_test": is_test,
            "device": np.where(is_mobile, "mobile", "desktop"),
            "country": rng.choice(list("abcde"), row_count),
            "bought": 1 * (rng.random(row_count) < np.where(is_mobile, 0.016, 0.106)),
        }
    )


def compute_expected_contributions(table, predicates, is_test, numerator, denominator):
    """Return each part's contribution and rate effect, the remainder last."""
    flags = np.column_stack([*(select_rows(table, predicate) for predicate in predicates), np.ones(len(table))])
    parts = pd.DataFrame({"part": flags.argmax(axis=1), "is_test": is_test, "a": numerator, "b": denominator})
    totals = parts.pivot_table(["a", "b"], "part", "is_test", "sum", 0).reindex(range(flags.shape[1]), fill_value=0)
    if not totals.b.any(axis=None):
        return totals.a[True] - totals.a[False], totals.a[True] - totals.a[False]
    shares, rates, overall = totals.b / totals.b.sum(), totals.a / totals.b, totals.a.sum() / totals.b.sum()
    rate_effects = shares.mean(axis=1) * (rates[True] - rates[False])
    return rate_effects + (shares[True] - shares[False]) * (rates.mean(axis=1) - overall.mean()), rate_effects


@pytest.mark.parametrize("metric", ["sum(sales)", "count(*)", "avg(sales)", "sum(profit) / sum(sales)"])
def test_contributions_equal_pandas_and_add_up(metric):
    table = make_orders(0)
    result = sqlsd.discover(table, sqlsd.Change(metric, *PERIODS))
    numerator, denominator = {
        "sum(sales)": (table.sales, 0),
        "count(*)": (1, 0),
        "avg(sales)": (table.sales, 1),
        "sum(profit) / sum(sales)": (table.profit, table.sales),
    }[metric]
    contributions, rate_effects = compute_expected_contributions(
        table, result.subgroups.predicate, table.ordered.dt.year == 2024, numerator, denominator
    )
    actual = result.sql("SELECT * FROM sqlsd.contributions")
    assert actual["rank"].tolist() == [*range(1, len(result) + 1), 0]
    assert actual.contribution.tolist() == pytest.approx(contributions.tolist(), rel=1e-7)
    assert actual.rate_effect.tolist() == pytest.approx(rate_effects.tolist(), rel=1e-7)
    assert (actual.rate_effect + actual.mix_effect).sum() == pytest.approx(result.subgroups.table_change[0], rel=1e-9)
    assert not result.subgroups.significant.any()


def test_total_is_shown_and_neither_the_period_nor_a_code_range_explains_it():
    table = make_orders(1)
    result = sqlsd.discover(table, sqlsd.Change("sum(sales)", *PERIODS))
    control, test = table.groupby(table.ordered.dt.year).sales.sum()
    assert f"from {control:,.0f} to {test:,.0f}" in str(result)
    assert 'Skipped "shipped": separates test from control.' in result.notes
    conditions = result.sql("SELECT * FROM sqlsd.conditions")
    assert len(conditions)
    assert "shipped" not in set(conditions.column)
    assert set(conditions.operator[conditions.column == "postal_code"]) <= {"="}


def test_lost_segment_is_significant_stored_and_drawn(tmp_path):
    table = make_orders(2).query("not (region == 'west' and category == 'office' and ordered >= '2024')")
    sqlsd.discover(table, sqlsd.Change("sum(sales)", *PERIODS), out=tmp_path / "runs.duckdb")
    result = sqlsd.load(tmp_path / "runs.duckdb")
    (finding,) = result.subgroups.query("significant").itertuples()
    assert (finding.description, finding.test_sum, finding.growth) == ("region = 'west' AND category = 'office'", 0, -1)
    assert result.evaluate(table).holds[finding.Index]
    assert "all other rows" in result.plot("waterfall").svg()
    result.report(tmp_path / "report.html")
    assert "contributions to the overall change" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("metric", ["bought", "sum(bought) / count(*)"])
def test_mix_shift_names_the_side_that_grew(metric):
    result = sqlsd.discover(table := make_visits(1), sqlsd.Change(metric, "is_test", "NOT is_test"))
    finding = result.subgroups.iloc[0]
    assert (finding.description, finding.significant) == ("device = 'mobile'", True)
    assert finding.mix_effect == pytest.approx(0.4 * (0.016 - 0.061), rel=0.2)
    assert abs(finding.rate_effect) < 0.004
    assert "mix effect" in str(result)
    control_share, test_share = table.device.eq("mobile").groupby(table.is_test).mean()
    assert f"Subgroup 1 is a mix shift: its share went from {control_share:.1%} to {test_share:.1%}." in str(result)


def test_mix_shift_is_found_in_a_cube_of_few_rows():
    cube = make_visits(1).groupby(["is_test", "device", "country"]).bought.agg(["sum", "size"]).reset_index()
    target = sqlsd.Change("sum(buyers) / sum(visits)", "is_test", "NOT is_test")
    assert (
        sqlsd.discover(cube.rename(columns={"sum": "buyers", "size": "visits"}), target)[0].description
        == "device = 'mobile'"
    )


def test_other_measure_of_a_cube_describes_no_finding():
    cube = make_visits(1).assign(channel=lambda table: table.index % 6)
    cube = cube.groupby(["is_test", "device", "country", "channel"]).bought.agg(buyers="sum", visits="size")
    result = sqlsd.discover(cube.reset_index(), sqlsd.Change("sum(buyers)", "is_test", "NOT is_test"))
    assert 'Skipped "visits": another measure of the cube.' in result.notes
    assert result[0].description == "device = 'desktop'"


def test_incident_names_the_slice_that_moved():
    rng = np.random.default_rng(0)
    levels = {"minute": range(-4, 1), "cdn": list("abcd"), "bitrate": list("lmh"), "device": list("uvwxyz")}
    cube = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    viewers = np.tile(rng.lognormal(6, 1, len(cube) // 5), 5).astype(int) + 1
    is_hit = (cube.minute == 0) & (cube.cdn == "b") & (cube.bitrate == "h")
    cube = cube.assign(viewers=viewers, stalled=rng.binomial(viewers, np.where(is_hit, 0.3, 0.02)))
    result = sqlsd.discover(cube, sqlsd.Change("sum(stalled) / sum(viewers)", "minute = 0", "minute < 0"))
    assert result.subgroups.description.tolist() == ["cdn = 'b' AND bitrate = 'h'"]


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_experiment_prints_the_overall_effect_and_names_who_gained(share):
    rng = np.random.default_rng(0)
    table = make_noise_columns(rng, 8000).assign(womens=1 * (rng.random(8000) < share), treated=rng.random(8000) < 0.5)
    table["visit"] = 1 * (rng.random(8000) < 0.1 + table.treated * (0.01 + 0.12 * table.womens))
    result = sqlsd.discover(table, sqlsd.Change("visit", "treated", "NOT treated"))
    assert result.subgroups.description.tolist() == ["womens = 1"]
    interval = stats.ttest_ind(
        table.visit[table.treated], table.visit[~table.treated], equal_var=False
    ).confidence_interval()
    assert f"(95% interval {interval.low:+.4f} to {interval.high:+.4f})" in str(result)


def test_gradual_modifier_is_found_beneath_main_effects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 30))).add_prefix("x").assign(treated=rng.random(500) < 0.5)
    table["y"] = 3 * table.x1 - 2 * table.x2 + table.treated * (0.5 + 0.4 * table.x3) + rng.normal(size=500)
    finding = sqlsd.discover(table, sqlsd.Change("y", "treated", "NOT treated")).subgroups.iloc[0]
    assert finding.description.startswith("x3 >= ")
    assert finding.significant
    truth = 0.5 + 0.4 * table.x3[select_rows(table, finding.predicate)].mean()
    assert finding.adjusted_change == pytest.approx(truth, abs=0.3)


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("max(sales)", {}, "a ratio of sums and counts"),
        ("sum(profit) / sum(sales * (year(ordered) - 2023))", {}, "in control adds up to zero"),
        ("sum(sales)", {"measure": "z"}, "is impact"),
        ("sales", {"measure": "impact"}, "is for a total or a ratio"),
    ],
)
def test_invalid_metric_has_one_clear_message(metric, options, message):
    with pytest.raises(sqlsd.Error, match=message):
        sqlsd.discover(make_orders(0, 100), sqlsd.Change(metric, *PERIODS), **options)
