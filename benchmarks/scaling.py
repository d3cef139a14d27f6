"""Times the default options by table size and by target: python benchmarks/scaling.py [part ...]"""

import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
from baseline import CASES
from harness import THREAD_COUNT, exit_unless_datasets_exist, get_peak_gigabytes, parse_selected_names, time_job

import sqlsd
from tests.support.datasets import get_dataset_path
from tests.support.synthetic import write_synthetic_table

TABLE_SHAPES = [(10**5, 10), (10**6, 10), (10**7, 10), (10**5, 100), (10**4, 100), (10**4, 1000)]


def time_discover(source, target, **options):
    return time_job(partial(sqlsd.discover, source, target, threads=THREAD_COUNT, **options), budget_seconds=4)[0]


def report_pruning_cost(_path):
    """Time the baseline's tables, with all their columns, with and without pruning."""
    exit_unless_datasets_exist()
    for task, _ in CASES:
        path = get_dataset_path(task.dataset)
        pruned, unpruned = (time_discover(path, task.target, prune=prune) for prune in (True, False))
        print(f"{task!s:36}defaults {pruned:.2f} s, prune=False {unpruned:.2f} s: {pruned / unpruned:.2f}x")


def report_target_costs(path):
    write_synthetic_table(path, 10**6, 10, targets=["y", "class", "x", "response", "arm", "metric"])
    options = {"columns": [f"c{index}" for index in range(10)], "strategy": "lbca"}
    numeric_seconds = time_discover(path, "y", **options)
    print(f"{'Numeric':12}{numeric_seconds:6.2f} s")
    for target in (
        sqlsd.Categorical("class"),
        sqlsd.Correlation("x", "response"),
        sqlsd.Regression("response", "x"),
        sqlsd.Change("metric", "arm", "NOT arm"),
    ):
        seconds = time_discover(path, target, **options)
        print(f"{type(target).__name__:12}{seconds:6.2f} s: {seconds / numeric_seconds:.2f}x")


def report_time_by_shape(path):
    for row_count, column_count in TABLE_SHAPES:
        write_synthetic_table(path, row_count, column_count, targets=["hit"])
        print(f"{row_count:>11,} rows x {column_count:>5,} columns {time_discover(path, 'hit'):7.2f} s")


def report_group_by_throughput(path):
    """Compare a default run with one GROUP BY per column of small integers."""
    write_synthetic_table(path, 10**6, 10, kinds=["count"], targets=["hit"])
    with duckdb.connect(config={"threads": THREAD_COUNT}) as connection:
        connection.execute(f"CREATE TABLE t AS FROM '{path}'")
        grouping_sets = ", ".join(f"(c{index})" for index in range(10))
        query = f"SELECT count(*), sum(CAST(hit AS BIGINT)) FROM t GROUP BY GROUPING SETS ({grouping_sets})"
        scan_seconds, _ = time_job(lambda: connection.execute(query).fetchall())
    print(f"A plain GROUP BY aggregates {10 / scan_seconds:.0f} million values per second.")
    write_synthetic_table(path, 10**6, 10, targets=["hit"])
    print(f"A default run takes as long as {time_discover(path, 'hit') / scan_seconds:.0f} such scans of its table.")


def report_peak_memory(path):
    """Mine 100 million rows under a memory limit. This needs 20 GB of disk space."""
    write_synthetic_table(path, 10**8, 20, targets=["hit"])
    options = ["--target", "hit", "--memory-limit", "4GB", "--threads", str(THREAD_COUNT)]
    seconds, _ = time_job(partial(subprocess.run, [sys.executable, "-m", "sqlsd", "mine", path, *options], check=True))
    gigabytes = get_peak_gigabytes(resource.RUSAGE_CHILDREN)
    print(f"100 million rows x 20 columns: {seconds:.0f} s, peak memory {gigabytes:.2f} GB")


# Each part takes the path of a temporary Parquet file that it may write.
PARTS = {
    "defaults": report_pruning_cost,
    "targets": report_target_costs,
    "growth": report_time_by_shape,
    "bare_rate": report_group_by_throughput,
    "memory": report_peak_memory,
}

if __name__ == "__main__":
    for name in parse_selected_names(__doc__, PARTS):
        with tempfile.TemporaryDirectory() as directory:
            PARTS[name](str(Path(directory) / "table.parquet"))
