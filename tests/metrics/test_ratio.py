"""The Ratio target, and metrics written with aggregates."""

import numpy as np
import pandas as pd
import pytest

import sqlsd
from tests.support.cli import run_cli
from tests.support.cubes import compute_cube_f1
from tests.support.simulation import make_noise_columns

CONVERSION = "sum(buyers) / sum(users)"


def make_segments(seed, lift=0.0, row_count=1500):
    """Return a row per segment, whose true rates vary, and are higher by `lift` where label_1 = 'c'."""
    rng = np.random.default_rng(seed)
    table = make_noise_columns(rng, row_count).assign(users=rng.lognormal(5, 1.2, row_count).astype(int) + 1)
    rates = rng.beta(10, 90, row_count) + lift * (table.label_1 == "c")
    return table.assign(buyers=rng.binomial(table.users, rates))


@pytest.mark.parametrize("seed", range(3))
def test_ratio_equals_pandas_with_missing_and_negative_values(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"g": rng.choice(list("abc"), 200), "a": rng.normal(1, 5, 200), "b": rng.normal(9, 5, 200)})
    table = table.mask(rng.random(table.shape) < [0, 0.1, 0.1])
    totals = table.groupby("g").sum()
    actual = sqlsd.breakdown(table, "sum(a) / sum(b)", by="g")
    assert actual.ratio.tolist() == pytest.approx((totals.a / totals.b).tolist(), rel=1e-9)
    assert actual.table_ratio[0] == pytest.approx(table.a.sum() / table.b.sum(), rel=1e-9)


@pytest.mark.parametrize(
    ("target", "factor"),
    [
        (sqlsd.Ratio("buyers", "users"), 1),
        ("SUM(buyers)::DOUBLE / nullif(SUM(users), 0)", 1),
        ("100.0 * sum(buyers) / sum(users)", 100),
        ("(sum(buyers * 2) / sum(users))", 2),
    ],
)
def test_spellings_of_a_ratio_agree(target, factor):
    table = make_segments(0, row_count=50)
    actual = sqlsd.evaluate(table, target, "true").ratio[0]
    assert actual == pytest.approx(factor * table.buyers.sum() / table.users.sum())


def test_avg_is_the_mean_and_a_column_named_like_an_aggregate_is_a_column():
    table = pd.DataFrame({"g": list("aabb"), "x": [1, 2, 3, 8], "sum(x)": [5, 7, 1, 1]})
    assert sqlsd.evaluate(table, "avg(x)", "g = 'b'")["mean"][0] == 5.5
    assert sqlsd.evaluate(table, "sum(x)", "g = 'a'")["mean"][0] == 6


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("median(buyers)", {}, "a ratio of sums and counts"),
        ("sum(buyers) / count(DISTINCT users)", {}, "a ratio of sums and counts"),
        ("sum(buyers)", {}, "not the total"),
        ("sum(buyers) / sum(users - users)", {}, "adds up to zero"),
        ("sum(label_0) / sum(users)", {}, "must be a number"),
        ("sum(2 * users) / sum(users)", {}, "is 2 in every row"),
        ("buyers / users", {"weight": "users"}, r"sum\(buyers\) / sum\(users\)"),
    ],
)
def test_invalid_metric_has_one_clear_message(target, options, message):
    with pytest.raises(sqlsd.Error, match=message):
        sqlsd.discover(make_segments(0, row_count=50), target, **options)


@pytest.mark.parametrize("seed", range(2))
def test_noise_between_segments_is_no_finding(seed):
    table = make_segments(seed)
    assert not sqlsd.discover(table, CONVERSION).subgroups.significant.any()
    rates = table.assign(rate=table.buyers / table.users).drop(columns="buyers")
    assert not sqlsd.discover(rates, "rate", weight="users").subgroups.significant.any()


def test_planted_segment_is_found_stored_and_evaluated(tmp_path, monkeypatch, capsys):
    make_segments(0, lift=0.04).to_csv(path := tmp_path / "segments.csv", index=False)
    arguments = ["mine", str(path), "--target", CONVERSION, "--out", str(tmp_path / "runs.duckdb")]
    assert run_cli(arguments, monkeypatch, capsys)[0] == 0
    result = sqlsd.load(tmp_path / "runs.duckdb")
    (finding,) = result.subgroups.itertuples()
    assert finding.description == "label_1 = 'c'"
    assert finding.ci_low < 0.14 < finding.ci_high < finding.ci_low + 0.02
    assert result.evaluate(make_segments(1, lift=0.04)).holds.all()
    result.report(tmp_path / "report.html")
    assert CONVERSION in (tmp_path / "report.html").read_text()


def test_negative_denominator_gives_the_same_finding():
    findings = sqlsd.discover(make_segments(0, lift=0.04), "sum(buyers) / sum(-users)").subgroups
    assert findings.description[findings.significant].tolist() == ["label_1 = 'c'"]


def test_causes_in_a_cube_are_recovered():
    dimensions = {"region": 8, "product": 9, "channel": 7, "device": 12}
    assert np.mean([compute_cube_f1(seed, dimensions) for seed in range(3)]) >= 0.85
