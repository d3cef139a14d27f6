"""Equivalent targets and equivalent arguments give equal results."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlsd
from sqlsd.targets.registry import from_json, to_json


@pytest.mark.parametrize("groups", ["abcdefgh", "abcefg"])
def test_equivalent_targets_find_same_set(groups):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.choice(list(groups), 3000), "noise": rng.integers(0, 9, 3000)})
    hit = rng.random(3000) < np.where(table.g.isin(list("beg")), 0.6, 0.2)
    table = table.assign(order=np.where(hit, "x>y", "y>x"))
    (expected, *others) = (
        sqlsd.discover(table, target, **options).subgroups.description.tolist()
        for target, options in [
            (sqlsd.Binary("order", "x>y"), {"direction": "both"}),
            (sqlsd.Ranking("order"), {}),
            (sqlsd.Categorical("order"), {}),
        ]
    )
    assert expected in (["g IN ('b', 'e', 'g')"], ["g IN ('a', 'c', 'f')"])
    assert others == [expected, expected]


@pytest.mark.parametrize("unranked", [np.int64(0), np.float32(0), Decimal(0)])
def test_ranking_accepts_any_number_as_unranked(unranked, tmp_path):
    table = pd.DataFrame({"x": [0, 1] * 20, "a": [1, 2] * 20, "b": [2, 1] * 20, "c": [0, 3, 3, 0] * 10})
    sqlsd.discover(table, sqlsd.Ranking(list("abc"), unranked=unranked), out=tmp_path / "result.duckdb")
    assert sqlsd.load(tmp_path / "result.duckdb").evaluate(table).holds.all()


DAYS = [dt.date(2020, 1, 1) + dt.timedelta(days) for days in range(1101)]


@pytest.mark.parametrize(
    ("values", "value"),
    [
        ([f"code {index}" for index in range(1100)] + ["rare"], "rare"),
        ([f"code {index}" for index in range(1100)] + ["it's"], "IT'S"),
        (np.arange(1101.0), np.int64(1100)),
        (np.arange(1101, dtype="float32") / np.float32(1000), np.float32(1.1)),
        (np.arange(1101), Decimal("1100.00")),
        (DAYS, DAYS[-1]),
        (DAYS, np.datetime64(DAYS[-1], "ns")),
        (pd.to_datetime(DAYS), DAYS[-1]),
    ],
)
def test_binary_finds_rare_value(values, value):
    """The last value occurs once, and each of the others twice."""
    indexes = np.arange(2201) // 2
    table = pa.table({"code": pa.array(values).take(indexes), "index": indexes})
    target = sqlsd.Binary("code", value)
    assert from_json(to_json(target)) == target
    scores = sqlsd.evaluate(table, target, ["index = 1100", "index < 1100"])
    assert scores.positives.tolist() == [1, 0]


@pytest.mark.parametrize(
    "build_target",
    [
        lambda name: name(3),
        lambda name: sqlsd.Numeric(name(np.int64(3))),
        lambda name: sqlsd.Binary(name(0), 1),
        lambda name: sqlsd.Regression(name(3), name(0)),
        lambda name: sqlsd.Distribution(sqlsd.Ranking([name(index) for index in range(3)])),
    ],
)
def test_target_accepts_integer_column_names(build_target):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 4, (80, 5)))
    actual, expected = (
        sqlsd.discover(table, build_target(name), depth=1, prune=False).subgroups for name in (lambda index: index, str)
    )
    assert len(expected) > 0
    pd.testing.assert_frame_equal(actual, expected)
