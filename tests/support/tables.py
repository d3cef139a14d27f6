"""Generators of the small tables that several test modules share."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

import sqlsd

_START = dt.datetime(2024, 1, 1)
# Column name -> (Arrow type, function from a small integer to a value). For ordered types it preserves the order.
COLUMN_TYPES = {
    "int8": (pa.int8(), lambda k: k - 5),
    "uint32": (pa.uint32(), lambda k: k * 1000),
    "int64": (pa.int64(), lambda k: 2**60 + k),
    "float32": (pa.float32(), lambda k: float(np.float32(k * 2.976137e-06))),
    "float64": (pa.float64(), lambda k: {0: -np.inf, 1: np.nan, 7: np.inf}.get(k, (k - 3) / 7)),
    "decimal9": (pa.decimal128(9, 2), lambda k: Decimal(k - 4) / 20),
    "decimal38": (pa.decimal128(38, 18), lambda k: 1 + Decimal(k) / 10**18),
    "date32": (pa.date32(), lambda k: (_START + dt.timedelta(days=k)).date()),
    "timestamp_us": (pa.timestamp("us"), lambda k: _START + dt.timedelta(microseconds=k)),
    "timestamp_utc": (pa.timestamp("us", "UTC"), lambda k: (_START + dt.timedelta(hours=k)).replace(tzinfo=dt.UTC)),
    "timestamp_ns": (pa.timestamp("ns"), lambda k: 1_700_000_000_000_000_000 + k),
    "time64": (pa.time64("us"), lambda k: dt.time(k % 24, k // 24)),
    "duration": (pa.duration("us"), lambda k: dt.timedelta(minutes=k)),
    "flag": (pa.bool_(), lambda k: k % 2 == 0),
    "text": (pa.string(), lambda k: ["a", "O'Brien", "", "é"][k % 4]),
    "dictionary": (pa.dictionary(pa.int8(), pa.string()), lambda k: "xyz"[k % 3]),
}

# Distributions that are hard for a quantile algorithm.
DISTRIBUTIONS = {
    "normal": lambda rng, row_count: rng.normal(size=row_count),
    "large offset": lambda rng, row_count: 1.7e9 + rng.random(row_count),
    "heavy tail": lambda rng, row_count: rng.pareto(0.3, row_count),
    "two distant clusters": lambda rng, row_count: 1e12 * rng.integers(0, 2, row_count) + rng.random(row_count),
    "extremes": lambda rng, row_count: np.r_[-1.7e308, 1.7e308, np.inf, np.nan, rng.random(row_count - 4) * 1e-20],
    "mostly zero": lambda rng, row_count: rng.lognormal(size=row_count) * (rng.random(row_count) < 0.1),
}

DESCRIPTORS = ["kind", "level", "noise"]
TARGETS = {
    "binary": sqlsd.Binary("hit"),
    "numeric": sqlsd.Numeric("amount"),
    "ranking": sqlsd.Ranking(["first", "second", "third"]),
    "distribution": sqlsd.Distribution("amount"),
    "categorical": sqlsd.Categorical("color"),
    "correlation": sqlsd.Correlation("x", "y"),
    "regression": sqlsd.Regression("y", "x"),
    "change": sqlsd.Change("metric", test="arm = 'new'", control="arm = 'old'"),
    "ratio": sqlsd.Ratio("amount", "1 + abs(x)"),
    "modelerror": sqlsd.ModelError("amount", "x / 10 - 5"),
}
# The other measures of these two need an aggregate or classes, and are tested in tests/metrics.
MEASURES_BY_KIND = {"change": ["z", "contribution"], "modelerror": ["mae", "mse", "bias"]}
KIND_MEASURE_PAIRS = [
    (kind, name) for kind, target in TARGETS.items() for name in MEASURES_BY_KIND.get(kind, target.measures)
]


def make_random_columns(rng, row_count, column_count, names=tuple(COLUMN_TYPES), cardinalities=(3, 8, 40)):
    """Return an Arrow table with ties and NULLs, and the same columns as lists."""
    value_lists, arrays = [], {}
    for name in rng.choice(names, column_count, replace=False):
        arrow_type, make_value = COLUMN_TYPES[name]
        null_fraction = rng.choice([0, 0.15])
        codes = rng.integers(0, rng.choice(cardinalities), row_count).tolist()
        values = [None if rng.random() < null_fraction else make_value(code) for code in codes]
        value_lists.append(values)
        arrays[str(name)] = pa.array(values, arrow_type)
    return pa.table(arrays), value_lists


def make_simple_columns(rng, row_count):
    """Return a unique, a low-cardinality and a text column, as an Arrow table and as lists."""
    columns = {
        "fine": rng.permutation(row_count).tolist(),
        "coarse": rng.integers(0, 4, row_count).tolist(),
        "word": rng.choice(list("uvw"), row_count).tolist(),
    }
    return pa.table(columns), list(columns.values())


def make_planted_table(row_count=600, seed=0):
    """Return a table in which every target of TARGETS is exceptional where kind = 'b' AND level >= 12."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "kind": rng.choice(["a", "b", "c"], row_count),
            "level": rng.integers(0, 20, row_count),
            "noise": rng.integers(0, 5, row_count),
        }
    )
    is_planted = ((table.kind == "b") & (table.level >= 12)).to_numpy()
    x = rng.normal(size=row_count).round(1)
    error = rng.normal(size=row_count).round(1)
    is_new_arm = rng.random(row_count) < 0.5
    ranks = (rng.normal(size=(row_count, 3)) + np.outer(is_planted, [2, 0, -2])).argsort().argsort() + 1
    return table.assign(
        hit=rng.random(row_count) < 0.2 + 0.6 * is_planted,
        amount=error + 2 * is_planted,
        color=np.where(
            is_planted & (rng.random(row_count) < 0.7), "red", rng.choice(["red", "tan", "blue"], row_count)
        ),
        x=x,
        y=error + np.where(is_planted, -x, x),
        arm=np.where(is_new_arm, "new", "old"),
        metric=5 + error + 3 * (is_planted & is_new_arm),
        **dict(zip(["first", "second", "third"], ranks.T, strict=True)),
    )
