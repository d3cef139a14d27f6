"""The same runs on DuckDB and on a local Spark session. Spark's queries are slow, so there are few cases."""

import datetime as dt
import json
import math
import os
import signal
import subprocess
import sys
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession, functions

import sqlsd
from sqlsd.backends.base import Workload
from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.backends.spark.backend import SparkBackend
from sqlsd.settings import Settings
from sqlsd.sources.spark import load_frame
from sqlsd.sqlgen.expressions import render_values_table
from tests.support.cli import run_cli
from tests.support.cost_models import use_cost_model
from tests.support.files import read_source, write_file
from tests.support.spark import convert_scala_sequence, read_as_spark_frame, wait_for_metrics
from tests.support.tables import COLUMN_TYPES, make_random_columns

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

ROW_COUNT = 400
DESCRIPTORS = ["x", "price", "group"]
PERMUTATION_COLUMNS = ["p_value", "p_dfd", "significant"]


def get_session_state(spark):
    return (
        spark.conf.getAll,
        SparkSession.getActiveSession() is spark,
        spark.sql("SHOW VIEWS").collect(),
        set(spark.sparkContext._jsc.getPersistentRDDs()),
        spark.sparkContext.getJobTags(),
    )


@pytest.fixture(autouse=True)
def assert_session_is_unchanged(spark):
    before = get_session_state(spark)
    yield
    assert get_session_state(spark) == before


def make_effect_table(row_count=ROW_COUNT):
    """Return a table in which every target is exceptional where x is high, and in the group O'Brien."""
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=row_count), rng.choice(["O'Brien", "a\\b", "é", "${d}", ""], row_count)
    effect = 1.0 * (x > 0.3) + (group == "O'Brien")
    y = rng.normal(size=row_count) / 2 + effect
    arm = rng.random(row_count) < 0.5
    orders = np.array(["a>b>c", "b > a=c", "c>b", "c>a>b"])[np.clip(y.round(), 0, 3).astype(int)]
    return pa.table(
        {
            "x": pa.array(np.where(rng.random(row_count) < 0.05, np.nan, x), mask=rng.random(row_count) < 0.05),
            "price": pa.array([Decimal(int(k)) / 20 for k in rng.integers(-9, 60, row_count)], pa.decimal128(9, 2)),
            "group": pa.array(group, mask=rng.random(row_count) < 0.05),
            "y": y,
            "with_nulls": pa.array(
                np.where(rng.random(row_count) < 0.05, np.nan, y), mask=rng.random(row_count) < 0.05
            ),
            "correlated": y * (effect - 0.7) + rng.normal(size=row_count) / 2,
            "arm": arm,
            "sales": rng.normal(size=row_count) / 2 + effect * arm + 3 * (group == "é"),
            "orders": orders,
            "lists": [order.replace("=", ">").replace(" ", "").split(">") for order in orders],
            "times": rng.integers(0, 4, row_count),
        }
    )


def fetch_predicate_counts(result):
    """Return the number of rows that each predicate selects, on the engine that mined the result."""
    rows = result.data
    counts = [f"count(*) FILTER (WHERE {predicate})" for predicate in result.subgroups.predicate]
    if hasattr(rows, "selectExpr"):
        return list(rows.selectExpr(*counts).first())
    return list(rows.aggregate(", ".join(counts)).fetchall()[0])


def assert_engines_agree(spark, table, target, **options):
    """Mine on DuckDB and on Spark, compare all result tables, and return both results."""
    results = [sqlsd.discover(source, target, **options) for source in (table, read_as_spark_frame(spark, table))]
    expected, actual = (result._tables.frames for result in results)
    assert len(expected["subgroups"]) > 0
    assert list(actual) == list(expected)
    ignored = ["predicate", "type", *(PERMUTATION_COLUMNS if options.get("permutations") else [])]
    for name in expected.keys() - {"null_distribution"}:
        pair = (frames[name].drop(columns=ignored, errors="ignore") for frames in (actual, expected))
        pd.testing.assert_frame_equal(*pair, rtol=1e-11, atol=1e-13, obj=name)
    if "weight" not in options:
        for result in results:
            assert fetch_predicate_counts(result) == result.subgroups["size"].tolist()
    return results


def test_column_types_and_special_names_match_duckdb(spark):
    rng = np.random.default_rng(3)
    names = [
        name for name in COLUMN_TYPES if name not in ("uint32", "timestamp_ns", "time64", "duration", "dictionary")
    ]
    table, _ = make_random_columns(rng, 120, len(names), names, cardinalities=[8])
    distant_timestamps = [dt.datetime(year, 12, 31, 23, tzinfo=dt.UTC) for year in rng.choice([2020, 9998, 9999], 120)]
    special_names = ["order", "a b", "a.b", "back`tick", 'say "hi"', "größe", "x0", "size", "{0}", "1", "it's"]
    table = table.rename_columns(special_names).append_column("valid to", pa.array(distant_timestamps))
    table = table.append_column("y", pa.array([1e12, *rng.normal(size=119)]))
    options = {"strategy": "lbfa", "depth": 1, "top": None, "min_size": 2, "prune": False}
    _, result = assert_engines_agree(spark, table, "y", columns=[*special_names, "valid to"], **options)
    assert set(result._tables.frames["conditions"].column) == {*special_names, "valid to"}


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("with_nulls", {"strategy": "lxfb", "measure": sqlsd.Measure("(mean - table_mean) * ln(size - 20)")}),
        (
            sqlsd.Categorical("orders"),
            {"strategy": "gnca", "weight": "times", "permutations": 2, "depth": 1},
        ),
        (sqlsd.Ranking("orders"), {"binning": "width", "prune": True, "depth": 1}),
        (sqlsd.Distribution(sqlsd.Ranking("lists")), {"search": "cbss", "top": 3, "depth": 1}),
        (sqlsd.Correlation("y", "correlated"), {"search": "best-first", "strategy": "lncb", "depth": 1}),
        (sqlsd.Regression("correlated", "y"), {"search": "complete", "depth": 1}),
        (sqlsd.Change("sales", test="arm", control="NOT arm"), {"where": "price > 0", "depth": 1}),
    ],
    ids=lambda value: "" if isinstance(value, dict) else type(value).__name__,
)
def test_targets_searches_and_strategies_match_duckdb(spark, target, options):
    options = {"columns": DESCRIPTORS, "depth": 2, "width": 4, "prune": False, **options}
    with use_cost_model(max_inline_edge_count=8):
        results = assert_engines_agree(spark, make_effect_table(), target, **options)
    expected, actual = (result._tables.frames for result in results)
    assert len(actual["null_distribution"]) == len(expected["null_distribution"])


@pytest.mark.parametrize(
    ("rankings", "arguments"),
    [
        ({"Rank1": ["a", "b's", "c"], "Rank2": ["b's", "a", None]}, {}),
        ({"order": ["a, z|b|c|", "c|b|a, z", "|"]}, {}),
        ({"order": ["['a', 'b']", "['b', 'a']", "[]"]}, {}),
        ({"a": ["1st", "2nd", "0"], "b": [2, 1, 1], "c": [3, 0, 2]}, {"unranked": 0}),
        ({"a": [0, 1, 2], "b": [1, 0, 1], "c": [2, 2, 0]}, {}),
    ],
)
def test_ranking_layouts_match_duckdb(spark, rankings, arguments):
    table = pa.table({name: values * 10 for name, values in {**rankings, "x": [0, 1, 1]}.items()})
    assert_engines_agree(spark, table, sqlsd.Ranking(list(rankings), **arguments), depth=1, prune=False)


@pytest.mark.parametrize(
    "target",
    [
        pytest.param("sum(sales) / sum(times)", marks=pytest.mark.thorough),
        sqlsd.Change("sum(sales) / sum(times)", "arm", "NOT arm"),
        pytest.param(sqlsd.Change("sales", "arm", "NOT arm"), marks=pytest.mark.thorough),
        sqlsd.ModelError("y > 0", "correlated", "auc"),
    ],
    ids=["ratio", "ratio_change", "experiment", "auc"],
)
def test_metric_targets_match_duckdb(spark, target):
    assert_engines_agree(spark, make_effect_table(), target, columns=DESCRIPTORS[:2], depth=1, top=1)


def test_breakdown_matches_duckdb(spark):
    table, target = make_effect_table(), sqlsd.ModelError("y", "correlated")
    expected, actual = (sqlsd.breakdown(rows, target, "times") for rows in (table, read_as_spark_frame(spark, table)))
    pd.testing.assert_frame_equal(actual.drop(columns="predicate"), expected.drop(columns="predicate"))


def test_binary_finds_rare_value(spark):
    table = pa.table({"code": np.arange(2201) // 2, "x": np.arange(2201) % 3})
    assert_engines_agree(spark, table, sqlsd.Binary("code", 1100.0), depth=1, prune=False)


def test_default_search_with_units_and_permutations_matches_duckdb(spark):
    table = make_effect_table().select(["x", "y"])
    table = table.append_column("user_id", pa.array(table["y"].to_numpy().argsort().argsort() // 4))
    # Each row occurs twice.
    table = pa.concat_tables([table, table])
    expected, actual = assert_engines_agree(spark, table, "y", columns=["x"], depth=1, top=1, permutations=2)
    assert any("not independent" in note for note in expected.notes)
    assert actual.notes == expected.notes


def test_default_search_on_sample_of_classes_matches_duckdb(spark):
    options = {"columns": [*DESCRIPTORS, "correlated"], "depth": 1, "top": 1, "sample_size": 1000}
    assert_engines_agree(spark, make_effect_table(2000), sqlsd.Categorical("orders"), **options)


@pytest.fixture(scope="module")
def pruned_results(spark):
    """A table of timestamps around the end of daylight saving time in New York, and both engines' default results."""
    rng = np.random.default_rng(1)
    hours = rng.integers(0, 24 * 7, 600)
    start = dt.datetime(2024, 11, 1, tzinfo=dt.UTC)
    city = rng.choice(list("abcdef"), 600)
    probability = 0.05 + 0.9 * ((hours // 24 == 2) | (np.isin(city, ["a", "b"]) & (hours % 24 >= 12)))
    table = pa.table(
        {"at": [start + dt.timedelta(hours=int(hour)) for hour in hours], "city": city, "id": range(600)}
    ).append_column("late", pa.array(rng.random(600) < probability))
    return table, *assert_engines_agree(spark, table, "late", depth=2, width=4)


def test_rows_evaluate_and_report_work_on_spark_result(spark, pruned_results, tmp_path):
    table, expected, actual = pruned_results
    assert actual._tables.frames["conditions"].part.notna().any()
    assert actual[0].rows().count() == actual[0].size
    actual.save(tmp_path / "results.duckdb")
    loaded = sqlsd.load(tmp_path / "results.duckdb")
    holdout = table.slice(200)
    pd.testing.assert_frame_equal(
        loaded.evaluate(read_as_spark_frame(spark, holdout)).drop(columns="predicate"),
        expected.evaluate(holdout).drop(columns="predicate"),
    )
    actual.report(tmp_path / "report.html")
    assert "city" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_refine_and_compare_match_duckdb(spark, pruned_results):
    table, *results = pruned_results
    options = {"columns": ["city"], "depth": 1, "prune": False}
    expected, actual = (result[0].refine(**options).subgroups.drop(columns="predicate") for result in results)
    pd.testing.assert_frame_equal(actual, expected)
    study = {"columns": ["id"], "strategies": ["lbca", "gbfa"], "bins": 3, "depths": 1}
    expected, actual = (
        sqlsd.compare({"task": source}, "late", **study).results.drop(columns="seconds")
        for source in (table, read_as_spark_frame(spark, table))
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_save_appends_runs_to_spark_tables(spark, pruned_results):
    binary = pruned_results[-1]
    numeric = sqlsd.discover(make_effect_table(), "y", columns=DESCRIPTORS)
    assert [binary.save(spark, "Late"), numeric.save(spark)] == ["Late", "run_2"]
    with pytest.raises(sqlsd.Error, match='already is a stored run named "late"'):
        numeric.save(spark, "late")
    stored = spark.table("sqlsd.subgroups").orderBy("run", "rank").toArrow().to_pandas()
    expected = pd.concat([binary.subgroups, numeric.subgroups], ignore_index=True)
    for column in ("description", "size", "rate", "mean"):
        pd.testing.assert_series_equal(stored[column], expected[column])


NUMBERS = [0.0, 0.5, -0.5, 2.5, -3.5, 0.49999999999999994, 2.0**51 + 0.5, 1e300, math.inf, -math.inf, math.nan]
EXPRESSIONS = f"""
    1 / x; x / 0; x / (x - x) / 3; 1 / ({" + ".join("x" * 40)}); 7 / 2; -7 // 2; 1.5 / 7
    round(x); round(greatest(least(x, 9), -9), 1); floor(x); ceil(x); sign(x)
    CAST(greatest(least(x, 99), -99) AS BIGINT); 2.5::DECIMAL(2, 1)::INT; CAST(x > 0 AS INTEGER)
    ln(x); log2(x); log(x); sqrt(x); pow(x, 2); isnan(x); isfinite(x); isinf(x); x > 5
    greatest(x); greatest(x, 1); rank() OVER (ORDER BY x); rank() OVER (ORDER BY x DESC)
    [1, 2, 3][n % 3 + 1]; [1, 2][3]; len(generate_series(3, n)); len(list_distinct([1, NULL, n]))
    list_position([4, 5], n); len(list_filter([0, 1, 2], lambda edge: edge < x))
    n - (n - 1); (n - 2) - 1; (n + 1) * 2; 12 // (n + 1) * 2; 12 * (n // 5); 2 * (n % 3); -(-n); -(n + 1)
    (n > 1 OR n > 5) AND n < 4; NOT (n > 1 AND n < 4); (n > 1) = (n > 4); (n > 1 AND x > 0) IS NULL
    length('four'); epoch(DATE '1969-12-30')
"""


def test_translated_expressions_match_duckdb(spark):
    expressions = [text for line in EXPRESSIONS.strip().splitlines() for text in line.split(";")]
    outputs = []
    for backend in (DuckDBBackend(), SparkBackend(spark.range(1))):
        with backend:
            table = render_values_table({"n": range(len(NUMBERS) + 1), "x": [*NUMBERS, 7.0]})
            numbers = backend.materialize("numbers", f"SELECT n, nullif(x, 7) AS x FROM {table} AS given")
            rows = backend.fetch(f"SELECT {', '.join(expressions)} FROM {numbers} ORDER BY n")
            outputs.append(dict(zip(expressions, zip(*rows, strict=True), strict=True)))
    for expression in expressions:
        expected, actual = (output[expression] for output in outputs)
        assert [value is None for value in actual] == [value is None for value in expected], expression
        tolerance = 1e-15 if expression.strip().startswith(("ln", "log")) else 0
        np.testing.assert_allclose(
            np.array(actual, dtype=float), np.array(expected, dtype=float), rtol=tolerance, err_msg=expression
        )


def count_single_partition_rows(spark, run):
    """Call `run`, and return the row count of each single-partition exchange in the plans that it executes."""
    store = spark._jsparkSession.sharedState().statusStore()

    def fetch_execution_ids():
        # Indexes would shift, because Spark evicts the executions beyond spark.sql.ui.retainedExecutions.
        wait_for_metrics(spark)
        return {execution.executionId() for execution in convert_scala_sequence(store.executionsList())}

    earlier_ids = fetch_execution_ids()
    run()
    row_counts = []
    for execution_id in fetch_execution_ids() - earlier_ids:
        values = store.executionMetrics(execution_id).mkString("|").split("|")
        by_id = dict(entry.split(" -> ") for entry in values if entry)
        for node in convert_scala_sequence(store.planGraph(execution_id).allNodes()):
            if node.desc().startswith("Exchange SinglePartition"):
                metrics = convert_scala_sequence(node.metrics())
                (metric,) = (metric for metric in metrics if metric.name() == "shuffle records written")
                row_counts.append(int(by_id.get(str(metric.accumulatorId()), "0").replace(",", "")))
    return row_counts


def test_plans_never_shuffle_input_to_single_partition(spark, monkeypatch):
    """Force the plans, caching and code generation of a large table."""
    for module in ("backend", "executor"):
        monkeypatch.setattr(f"sqlsd.backends.spark.{module}.TINY_VALUE_COUNT", 0)
    table = make_effect_table(10_000).select(["x", "group", "y"])

    def number_rows_in_one_partition():
        frame = spark.range(len(table))
        with SparkBackend(frame) as backend, backend.open_session(Workload(len(table), 1, 1)) as session:
            rows = session.register("rows", frame)
            session.materialize("numbered", f"SELECT row_number() OVER (ORDER BY -id) AS n FROM {rows}")

    def run_search():
        assert_engines_agree(spark, table, "y", depth=1, permutations=1, prune=False)

    assert max(count_single_partition_rows(spark, number_rows_in_one_partition)) == len(table)
    assert 0 < max(count_single_partition_rows(spark, run_search)) < 100


@pytest.mark.parametrize("stop", ["Ctrl-C", "interrupt"])
def test_running_query_can_be_interrupted(spark, stop):
    is_finished = threading.Event()

    def interrupt_active_job():
        while not is_finished.wait(0.05):
            if spark.sparkContext.statusTracker().getActiveJobsIds():
                if stop == "Ctrl-C":
                    return os.kill(os.getpid(), signal.SIGINT)
                backend.interrupt()
        return None

    frame = spark.range(10**15)
    with SparkBackend(frame) as backend:
        rows = backend.register("rows", frame)
        interrupter = threading.Thread(target=interrupt_active_job)
        interrupter.start()
        with pytest.raises(KeyboardInterrupt):
            backend.materialize("endless", f"SELECT id FROM {rows} WHERE hash(id) = 0")
        is_finished.set()
        interrupter.join()
        assert backend.fetch("SELECT 1") == [(1,)]


def test_error_releases_internal_tables_and_keeps_caller_cache(spark):
    frame = spark.range(50).select(functions.col("id").alias("x"), functions.lit(True).alias("y")).cache()
    frame.count()
    frame.createTempView("customers")
    before = get_session_state(spark)
    with pytest.raises(sqlsd.Error, match="in every row"):
        sqlsd.discover("customers", "y", columns="x", engine="spark", query="SELECT * FROM source")
    assert get_session_state(spark) == before
    assert frame.storageLevel.useMemory
    spark.catalog.dropTempView("customers")
    frame.unpersist(blocking=True)


def test_cli_with_path_and_time_limit_matches_duckdb(tmp_path, monkeypatch, capsys):
    pq.write_table(make_effect_table().select(["price", "y"]), tmp_path / "rows.parquet")
    subgroups = []
    for engine in ("duckdb", "spark"):
        options = f"--engine {engine} --no-prune --time-limit 0 --format json".split()
        arguments = ["mine", str(tmp_path / "rows.parquet"), "--target", "y > 1", *options]
        status, output, messages = run_cli(arguments, monkeypatch, capsys)
        assert status == 0
        assert "time limit" in messages
        subgroups.append([(row["description"], row["size"], row["quality"]) for row in json.loads(output)])
    assert subgroups[0] == subgroups[1]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("nowhere", {}, "`nowhere` cannot be found"),
        (None, {"threads": 2}, "threads is for DuckDB"),
        (None, {"engine": "duckdb"}, "is mined on Spark"),
        (None, {"query": "DROP TABLE source"}, "one SELECT"),
        (None, {"where": "nope(id)"}, "where cannot be computed"),
        (pd.DataFrame({"id": [1]}), {}, "not a pandas"),
    ],
)
def test_invalid_argument_raises_one_line_error(spark, source, options, message):
    with pytest.raises(sqlsd.Error, match=message) as error_info:
        sqlsd.discover(spark.range(9) if source is None else source, "id", **{"engine": "spark", **options})
    assert "\n" not in str(error_info.value)


def test_pyspark_is_optional_and_imported_lazily():
    program = """
import sys, pandas, sqlsd
sqlsd.discover(pandas.DataFrame({"x": [1, 2] * 20, "y": [0, 1] * 20}), "y")
assert not [name for name in sys.modules if name.startswith(("pyspark", "py4j"))]
sys.modules["pyspark"] = None
sqlsd.discover("sales", "y", engine="spark")
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert process.stderr.strip().endswith('pip install ".[spark]"')


def test_csv_path_keeps_quoted_line_breaks_and_quotes(spark, tmp_path):
    path = write_file(tmp_path, 'a,b\r\n"two\nlines",1\r\n"say ""hi"", twice",2\r\nC:\\d,3\r\n5" nail,4\r\n')
    frame, _ = load_frame(path, Settings())
    assert frame.toArrow().to_pydict() == read_source(path)


@pytest.mark.parametrize("second_file", ["b,a\n3,4\n", "a,b\n3,4,5\n", 'a,b\n"x,1\ny,2\n'])
def test_csv_path_with_irregular_files_is_refused(tmp_path, second_file):
    write_file(tmp_path, "a,b\n1,2\n1,2\n1,2\n1,2\n", "1.csv")
    write_file(tmp_path, second_file, "2.csv")
    with pytest.raises(sqlsd.errors.SourceError, match="same header"):
        sqlsd.columns(tmp_path / "*.csv", engine="spark")


@pytest.mark.parametrize(
    ("metadata", "table_format", "pattern"),
    [
        ("_delta_log/0.json", "Delta Lake", "orders"),
        ("_delta_log/0.json", "Delta Lake", "*/data/*.parquet"),
        ("metadata/v1.metadata.json", "Iceberg", "orders"),
        (".hoodie/hoodie.properties", "Hudi", "orders/data"),
    ],
)
def test_table_format_path_is_refused(tmp_path, metadata, table_format, pattern):
    write_file(tmp_path / "orders", "{}", metadata)
    pq.write_table(pa.table({"x": [1]}), write_file(tmp_path / "orders", "", "data/a.parquet"))
    with pytest.raises(sqlsd.errors.SourceError, match=f"{table_format} table"):
        sqlsd.columns(tmp_path / pattern, engine="spark")


def test_parquet_path_omits_pandas_index(tmp_path):
    pd.DataFrame({"x": [1, 2, 3]}, index=[7, 3, 3]).to_parquet(tmp_path / "data.parquet")
    assert load_frame(tmp_path / "data.parquet", Settings())[0].columns == ["x"]


def test_lazy_query_accepts_materialized_cte(spark):
    with SparkBackend(spark.range(1)) as backend:
        view = backend.create_view("rows", "WITH one AS MATERIALIZED (SELECT 1 AS x) SELECT x FROM one")
        assert backend.fetch(f"SELECT x FROM {view}") == [(1,)]
