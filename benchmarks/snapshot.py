"""Checks that a refactoring changes no result.

python benchmarks/snapshot.py old.duckdb             # with the old code on PYTHONPATH
python benchmarks/snapshot.py new.duckdb old.duckdb  # with the new code
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import sqlsd
from sqlsd import Categorical, Change, Correlation, Distribution, Measure, Ranking, Regression

# These differ between any two runs.
VOLATILE_COLUMNS = ["created", "seconds", "source"]
RANKS = ["r0", "r1", "r2", "r3"]
UNPRUNED = {"prune": False, "width": 20, "top": 40}
STRATEGIES = ["lbfa", "lbfb", "lbca", "lbcb", "lnca", "lncb", "gbfa", "gbfb", "gnca", "lxfb"]
# A name, the row count, the target and the options.
CONFIGURATIONS = [
    *((name, 3000, "y", {**UNPRUNED, "strategy": name}) for name in STRATEGIES),
    *((name, 600, "hit", {**UNPRUNED, "search": name, "depth": 2}) for name in ("complete", "best-first", "cbss")),
    ("binary", 3000, "hit", {}),
    ("binary long", 30_000, "hit", {"direction": "both"}),
    ("binary long lbfa", 30_000, "hit", {**UNPRUNED, "strategy": "lbfa", "width": 100}),
    ("binary binomial", 3000, "hit", {"measure": "binomial", "direction": "low"}),
    ("binary global", 3000, "hit", {"strategy": "gbfb"}),
    ("binary cbss", 3000, "hit", {"search": "cbss", "depth": 2}),
    ("binary permuted", 1000, "hit", {"permutations": 19, "depth": 2}),
    ("numeric", 3000, "y", {}),
    ("numeric long", 30_000, "y", {}),
    ("numeric width", 30_000, "y", {**UNPRUNED, "strategy": "lbca", "binning": "width"}),
    ("numeric heavy tail", 3000, "exp(4 * y)", {}),
    ("numeric weighted", 1000, "y", {"weight": "visits + 1", "measure": "t", "permutations": 4, "depth": 2}),
    ("numeric custom", 3000, "y", {"measure": Measure("z * ln(size) - rest_mean")}),
    ("categorical", 3000, Categorical("class"), {}),
    ("categorical chi2", 6000, Categorical("class"), {"measure": "chi2"}),
    ("distribution", 3000, Distribution("y"), {"depth": 2}),
    ("distribution of rankings", 1000, Distribution(Ranking(RANKS)), {"depth": 2}),
    ("correlation", 3000, Correlation("x", "response"), {}),
    ("regression", 6000, Regression("response", "x"), {}),
    ("change", 6000, Change("metric", "arm", "NOT arm"), {}),
    ("contribution", 3000, Change("metric + 5", "arm", "NOT arm"), {"measure": "contribution"}),
    *(
        (name, 2000, Ranking(RANKS), {"measure": name})
        for name in ("rwnorm", "rwnorm_mode", "rwcov", "lwnorm", "pwmax")
    ),
]


def make_table(row_count):
    """Return descriptors of every kind, and targets that depend on them."""
    random = np.random.default_rng(row_count)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, row_count),
            "income": np.where(random.random(row_count) < 0.1, np.nan, random.lognormal(10, 1, row_count)),
            "visits": random.poisson(2, row_count),
            "region": random.choice(np.array([*"abcdefghijkl", None]), row_count),
            "plan": random.choice(["basic", "plus", "pro"], row_count),
            "is_member": random.random(row_count) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400, row_count), "D"),
        }
    )
    descriptors = list(table.columns)
    effect = (
        1.0 * ((table.age < 35) & (table.plan != "pro")) + 0.7 * table.region.isin([*"bdk"]) + 0.6 * table.income.isna()
    )
    noise = iter(random.normal(size=(10, row_count)))
    table = table.assign(y=effect + next(noise), x=next(noise), arm=next(noise) > 0, hit=effect + next(noise) > 1.2)
    table["response"] = table.x * (1 - effect) + next(noise)
    table["metric"] = effect * table.arm + table.is_member * 2 + next(noise)
    table["class"] = [f"k{value}" for value in (table.y // 1).clip(-1, 2)]
    return table.assign(
        **{name: (next(noise) + index * (0.5 - effect)).round() for index, name in enumerate(RANKS)}
    ), descriptors


def write_snapshot(path):
    with tempfile.TemporaryDirectory() as directory:
        for name, row_count, target, options in CONFIGURATIONS:
            table, descriptors = make_table(row_count)
            table.to_parquet(source := Path(directory, f"{row_count}.parquet"))
            sqlsd.discover(source, target, columns=descriptors, threads=1, out=path, name=name, **options)


def read_snapshot(path):
    with duckdb.connect(path, read_only=True) as connection:
        names = [name for (name,) in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()]
        tables = {name: connection.sql(f"FROM sqlsd.{name}").df() for name in names}
    return {name: table.drop(columns=VOLATILE_COLUMNS, errors="ignore") for name, table in tables.items()}


def compare_snapshots(new_path, old_path):
    """Print each column that differs, and return whether there is none."""
    new, old, is_identical = read_snapshot(new_path), read_snapshot(old_path), True
    for table in sorted(new.keys() | old.keys()):
        for name, *_ in CONFIGURATIONS:
            new_rows, old_rows = (rows[rows.run == name].reset_index(drop=True) for rows in (new[table], old[table]))
            if columns := [
                column for column in {*new_rows, *old_rows} if not new_rows[column].equals(old_rows[column])
            ]:
                print(f"{name}: {table} differs in {sorted(columns)}")
                is_identical = False
    print(f"{len(CONFIGURATIONS)} configurations, {sum(map(len, new.values())):,} rows, identical: {is_identical}")
    return is_identical


if __name__ == "__main__":
    write_snapshot(sys.argv[1])
    sys.exit(len(sys.argv) > 2 and not compare_snapshots(*sys.argv[1:3]))
