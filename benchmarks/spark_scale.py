"""Times Spark on a synthetic table, and measures the costs that docs/scale.md describes.

python benchmarks/spark_scale.py                              # 1 and 10 million rows
python benchmarks/spark_scale.py --cluster --rows 1000000     # two executor processes
"""

import argparse
import re
import resource
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd
from harness import THREAD_COUNT

import sqlsd
from sqlsd.backends.spark.backend import SparkQuerySession
from tests.support.spark import convert_scala_sequence, open_local_session, wait_for_metrics

SEARCH_OPTIONS = {"depth": 3, "width": 20, "prune": False, "exclude": "i"}
# Text that identifies the two queries of a level: sql/aggregation/running_totals.sql, and the top-k query.
RUNNING_TOTALS_MARKER, TOP_K_MARKER = "AS parent_column", "surviving_ranges"
# A read of a relation that has one row per input row.
TABLE_SCAN = re.compile(r"(FROM|JOIN) `?sqlsd_(source|screened|input_rows|encoded)_\d+")


def write_table(path, row_count):
    """Write six continuous columns, two small integers, two text columns, and a binary target."""
    uniform = [f"(hash(hash(i, {seed})) / 2e0 ** 64)" for seed in range(11)]
    continuous = ", ".join(f"{uniform[index]} AS x{index}" for index in range(6))
    duckdb.execute(f"""
        COPY (
            SELECT *, {uniform[10]} < 0.1 + 0.3 * (x0 > 0.6 AND age < 40)::INT
                + 0.1 * x1 * (plan = 'p1')::INT AS y
            FROM (
                SELECT {continuous}
                    , (18 + 60 * {uniform[6]})::INT AS age, (9 * {uniform[7]})::INT AS visits
                    , 'p' || (3 * {uniform[8]})::INT AS plan, 'r' || (19 * {uniform[9]})::INT AS region, i
                FROM range({row_count}) AS numbers(i)
            )
        ) TO '{path}'""")


def read_spark_counters(session):
    wait_for_metrics(session)
    executors = convert_scala_sequence(session.sparkContext._jsc.sc().statusStore().executorList(True))
    shuffled_bytes = sum(executor.totalShuffleWrite() for executor in executors)
    return Counter({"shuffled MB": shuffled_bytes / 1e6, "seconds": time.perf_counter()})


def read_cached_megabytes(session):
    return sum(rdd.memSize() + rdd.diskSize() for rdd in session.sparkContext._jsc.sc().getRDDStorageInfo()) / 1e6


def count_fetched_rows(output):
    """`output` is a list of rows, a list of NumPy columns, or not a list if the query fetched nothing."""
    if not isinstance(output, list):
        return 0
    return len(output[0]) if output and isinstance(output[0], np.ndarray) else len(output)


@contextmanager
def record_costs_by_phase(session):
    """Yield the costs of the queries by phase. A level begins where its running totals are materialized."""
    costs = defaultdict(Counter, prepare=Counter())
    run_query, close = SparkQuerySession._run_query, SparkQuerySession.close

    def run_and_measure(backend, query, *arguments, **options):
        sql = query if isinstance(query, str) else ""
        if begins_level := RUNNING_TOTALS_MARKER in sql:
            costs[f"level {len(costs)}"] = Counter()
        phase = list(costs)[-1] if len(costs) == 1 or begins_level or TOP_K_MARKER in sql else "finish"
        counters_before, log_length = read_spark_counters(session), len(backend.log)
        output = run_query(backend, query, *arguments, **options)
        statements = backend.log[log_length:]
        costs[phase].update(read_spark_counters(session) - counters_before)
        costs[phase].update(
            {
                "queries": len(statements),
                "scans": sum(len(TABLE_SCAN.findall(statement)) for statement in statements),
                "rows fetched": count_fetched_rows(output),
            }
        )
        return output

    def measure_and_close(backend):
        costs["prepare"]["cached MB"] = max(costs["prepare"]["cached MB"], read_cached_megabytes(session))
        close(backend)

    with patch.multiple(SparkQuerySession, _run_query=run_and_measure, close=measure_and_close):
        yield costs


def read_peak_megabytes(session):
    """Return the peak memory of the driver's JVM, which in local mode is also the executor, and of Python.

    This needs Linux.
    """
    status = Path(f"/proc/{session._jvm.ProcessHandle.current().pid()}/status").read_text()
    jvm_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    return jvm_kilobytes // 1024, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--cluster", action="store_true", help="run the executors as separate processes")
    parser.add_argument("--strategy", default="lbca")
    arguments = parser.parse_args()
    options = {**SEARCH_OPTIONS, "strategy": arguments.strategy}
    master = "local-cluster[2,1,2048]" if arguments.cluster else "local[2]"
    memory = {"spark.driver.memory": "1g" if arguments.cluster else "4g", "spark.executor.memory": "2g"}
    with tempfile.TemporaryDirectory() as directory, open_local_session(directory, master, memory) as session:
        spark_results = {}
        for row_count in arguments.rows:
            path = f"{directory}/{row_count}.parquet"
            write_table(path, row_count)
            with record_costs_by_phase(session) as costs:
                spark_results[path] = sqlsd.discover(session.read.parquet(path), "y", **options)
            table = pd.DataFrame(costs).T.fillna(0)
            table.loc["all"] = table.sum()
            print(f"\n{row_count:,} rows on {master}\n{table.to_string(float_format='{:.1f}'.format)}")
            jvm_megabytes, python_megabytes = read_peak_megabytes(session)
            print(f"Peak memory so far: driver JVM {jvm_megabytes} MB, Python {python_megabytes} MB", flush=True)
        for row_count, (path, on_spark) in zip(arguments.rows, spark_results.items(), strict=True):
            on_duckdb = sqlsd.discover(path, "y", threads=THREAD_COUNT, **options)
            columns = ["description", "size", "quality"]
            pd.testing.assert_frame_equal(on_spark.subgroups[columns], on_duckdb.subgroups[columns])
            seconds = [result.sql("SELECT seconds FROM sqlsd.runs").seconds.item() for result in (on_spark, on_duckdb)]
            print(f"{row_count:,} rows: Spark {seconds[0]:.1f} s, DuckDB {seconds[1]:.1f} s, the same subgroups")


if __name__ == "__main__":
    main()
