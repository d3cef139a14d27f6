"""Times the 12 baseline cases against SubDisc: python benchmarks/baseline.py [--generated]

sqlsd's time is the whole `discover` call on a Parquet file. SubDisc's time is `run()` on a loaded table.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import duckdb
from harness import THREAD_COUNT, exit_unless_datasets_exist, time_interleaved
from subdisc import build_subdisc_search

import sqlsd
from tests.support.datasets import PAPER_OPTIONS, TASKS, Task
from tests.support.synthetic import write_synthetic_table

CASES = [
    (TASKS["pima-indians", "class"], ["lbca", "lbfa"]),
    (TASKS["abalone", "rings"], ["lbca", "lbfa"]),
    (TASKS["communities", "ViolentCrimesPerPop"], ["lbca", "lbfa"]),
    (TASKS["adult", "class"], ["lbca", "lbfa"]),
    (TASKS["adult", "age"], ["lbca"]),
    (TASKS["covertype", "cover_type"], ["lbca", "lbfa"]),
    (Task("covertype", "slope"), ["lbca"]),
]
BASELINE_OPTIONS = {**PAPER_OPTIONS, "bins": 7, "top": 100, "threads": THREAD_COUNT}


def compare_with_subdisc(cases):
    """Print a line per case and strategy. Each of `cases` is a (task, frame, strategies) triple."""
    print(f"{'case':40}{'SubDisc s':>10}{'sqlsd s':>9}{'ratio':>7}{'SubDisc best':>14}{'sqlsd best':>12}")
    ratios = []
    with tempfile.TemporaryDirectory() as directory:
        for task, frame, strategies in cases:
            path = str(Path(directory) / f"{task}.parquet")
            duckdb.from_df(frame).to_parquet(path)
            subdisc_table = build_subdisc_search(frame, task, strategies[0])._table
            for strategy in strategies:
                search = build_subdisc_search(subdisc_table, task, strategy)
                jobs = [
                    partial(search.run, verbose=False),
                    partial(sqlsd.discover, path, task.target, strategy=strategy, **BASELINE_OPTIONS),
                ]
                (subdisc_seconds, _), (sqlsd_seconds, result) = time_interleaved(jobs, budget_seconds=30)
                ratios.append(subdisc_seconds / sqlsd_seconds)
                print(
                    f"{f'{task}, {strategy}':40}{subdisc_seconds:10.3f}{sqlsd_seconds:9.3f}{ratios[-1]:7.1f}"
                    f"{search.asDataFrame().Quality[0]:14.5f}{result[0].quality:12.5f}",
                    flush=True,
                )
    print(f"Geometric mean of the ratios: {geometric_mean(ratios):.2f}")


def generate_synthetic_cases():
    numeric_kinds = ("continuous", "skewed", "count")
    for row_count, kinds, task, strategies in [
        (20_000, ("continuous",), Task("20,000 continuous", "hit", "true"), ["lbca", "lbfa"]),
        (200_000, numeric_kinds, Task("200,000 mixed", "y"), ["lbca"]),
        (1_000_000, numeric_kinds, Task("1,000,000 mixed", "hit", "true"), ["lbca"]),
    ]:
        with tempfile.TemporaryDirectory() as directory:
            path = write_synthetic_table(Path(directory) / "table.parquet", row_count, 12, kinds, [task.column])
            table = duckdb.read_parquet(path)
            frame = (table.select("* REPLACE (CAST(hit AS VARCHAR) AS hit)") if task.positive else table).df()
        yield task, frame, strategies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", action="store_true", help="use three synthetic tables, not the papers' data")
    if parser.parse_args().generated:
        compare_with_subdisc(generate_synthetic_cases())
    else:
        exit_unless_datasets_exist()
        compare_with_subdisc((task, task.read_frame(), strategies) for task, strategies in CASES)
