"""Sources that have types of their rows: Parquet, DuckDB, pandas, Polars and Arrow."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlsd
from sqlsd.errors import OptionError, SourceError
from tests.support.files import read_source, write_file

COLUMNS = {
    "x": [n * 7 % 60 for n in range(60)],
    "kind": ["a", "b", None] * 20,
    "y": [n * 7 % 60 >= 40 for n in range(60)],
}
ARROW = pa.table(COLUMNS)


def write_parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def populate_database(connection, script=""):
    connection.from_arrow(ARROW).create("t")
    if script:
        connection.execute(script).fetchall()
    return connection


def write_duckdb(path, script=""):
    populate_database(duckdb.connect(path), script).close()
    return path


SOURCES = {
    "parquet": lambda directory: write_parquet(directory / "t.parquet", **COLUMNS),
    "duckdb file": lambda directory: write_duckdb(directory / "t.duckdb"),
    "connection": lambda _: populate_database(duckdb.connect()),
    "relation": lambda _: populate_database(duckdb.connect()).table("t"),
    "pandas": lambda _: pd.DataFrame(COLUMNS),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "lazy polars": lambda _: pl.LazyFrame(COLUMNS),
    "arrow": lambda _: ARROW,
    "arrow batch": lambda _: ARROW.to_batches()[0],
    "arrow reader": lambda _: ARROW.to_reader(),
}


@pytest.mark.parametrize("source_kind", SOURCES)
def test_result_data_equals_source_rows(tmp_path, source_kind):
    result = sqlsd.discover(SOURCES[source_kind](tmp_path), "y", columns=["x"], depth=1, strategy="lbfa", prune=False)
    assert result.data.filter(result[0].predicate).aggregate("count(*), min(x)").fetchall() == [(20, 40)]
    assert result.data.order("x").to_arrow_table().to_pydict() == ARROW.sort_by("x").to_pydict()


@pytest.mark.parametrize("source_kind", SOURCES)
def test_query_accepts_cte_and_trailing_comment(tmp_path, source_kind):
    table = "t" if source_kind in ("duckdb file", "connection") else "source"
    query = f"WITH rows AS (FROM {table} WHERE 'é;' <> '') SELECT max(x) AS x FROM rows; -- it's one"
    assert read_source(SOURCES[source_kind](tmp_path), query=query) == {"x": [59]}


@pytest.mark.parametrize("source_kind", ["parquet", "duckdb file", "connection"])
@pytest.mark.parametrize("query", ["DROP TABLE t", "SELECT 1; SELECT 2"])
def test_query_must_be_one_select(tmp_path, source_kind, query):
    with pytest.raises(OptionError, match="one SELECT"):
        read_source(SOURCES[source_kind](tmp_path), query=query)


def test_parquet_reads_globs_and_partitions(tmp_path):
    write_parquet(tmp_path / "data/year=2023/a.parquet", x=[1], y=["a"])
    one = write_parquet(tmp_path / "data/year=2024/b[1].parquet", y=["b"], x=[2.5], z=[True])
    write_file(tmp_path, "", "data/_SUCCESS")
    write_file(tmp_path, "not Parquet", "data/year=2024/._b.parquet")
    write_parquet(tmp_path / "data/_temporary/0/c.parquet", x=[9])
    expected = {"x": [1, 2.5], "y": ["a", "b"], "z": [None, True], "year": [2023, 2024]}
    assert read_source(tmp_path / "data") == expected
    assert read_source(tmp_path / "data/*/*.parquet") == expected
    assert read_source(one) == {"y": ["b"], "x": [2.5], "z": [True]}


def test_parquet_outer_partition_does_not_overwrite_column(tmp_path):
    assert read_source(write_parquet(tmp_path / "y=1/flat/a.parquet", y=[7]).parent) == {"y": [7]}
    write_parquet(tmp_path / "y=1/parts/year=2024/a.parquet", y=[7])
    with pytest.raises(SourceError, match='would overwrite its column "y"'):
        read_source(tmp_path / "y=1/parts")


def test_parquet_filter_excludes_nan(tmp_path):
    path = write_parquet(tmp_path / "t.parquet", x=[1, 2, np.nan])
    assert read_source(path, query="SELECT count(*) AS n FROM source WHERE x <= 5") == {"n": [2]}


MORE_TABLES_SQL = "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a; CREATE VIEW v AS SELECT max(x) AS b FROM t;"
RESULT_TABLES_SQL = "CREATE SCHEMA sqlsd; CREATE TABLE sqlsd.runs (run TEXT);"


@pytest.mark.parametrize("as_file", [True, False])
def test_table_option_selects_duckdb_table(tmp_path, as_file):
    def create_source(name, script):
        return write_duckdb(tmp_path / name, script) if as_file else populate_database(duckdb.connect(), script)

    assert read_source(create_source("one.duckdb", RESULT_TABLES_SQL)) == COLUMNS
    several = create_source("several.duckdb", MORE_TABLES_SQL + RESULT_TABLES_SQL)
    assert read_source(several, table="T") == COLUMNS
    assert read_source(several, table="s.t") == {"a": [1]}
    assert read_source(several, table="v") == {"b": [59]}
    with pytest.raises(SourceError, match='Pick one with `table`: "s.t", "t", "v"'):
        read_source(several)
    with pytest.raises(SourceError, match='No table "tt". Did you mean "t"'):
        read_source(several, table="tt")
    with pytest.raises(OptionError, match="not both"):
        read_source(several, table="t", query="SELECT 1")


@pytest.mark.parametrize(
    "name", ["work.duckdb", "sqlsd_source.duckdb", "source.duckdb", "my shop.v2.ddb", "d[1].duckdb"]
)
def test_duckdb_file_of_any_name_is_unchanged(tmp_path, name):
    path = write_duckdb(tmp_path / name)
    before = path.read_bytes()
    assert read_source(path) == read_source(path, query="FROM t") == COLUMNS
    assert path.read_bytes() == before


@pytest.mark.parametrize("options", [{}, {"read_only": True}])
def test_duckdb_file_is_read_while_open(tmp_path, options):
    path = write_duckdb(tmp_path / "shop.db")
    with duckdb.connect(path, **options) as connection:
        assert read_source(path) == COLUMNS
        assert connection.sql("SELECT count(*) FROM t").fetchall() == [(60,)]


def test_duckdb_open_file_keeps_lock(tmp_path):
    path = write_duckdb(tmp_path / "shop.db")
    with duckdb.connect(path):
        read_source(path)
        writer = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", path]
        assert "lock" in subprocess.run(writer, capture_output=True, text=True, check=False).stderr


def test_duckdb_file_open_with_other_config_raises_source_error(tmp_path):
    path = write_duckdb(tmp_path / "shop.duckdb")
    with (
        duckdb.connect(path, config={"threads": 1}),
        pytest.raises(SourceError, match="Pass that connection"),
    ):
        read_source(path)


def test_connection_state_is_unchanged():
    connection = populate_database(duckdb.connect(), "BEGIN; CREATE TEMP TABLE user_table AS FROM t")
    state = ["FROM duckdb_settings() SELECT name, value", "SHOW ALL TABLES", "FROM user_table"]
    before = [connection.sql(query).fetchall() for query in state]
    assert len(sqlsd.discover(connection, "y", table="user_table", depth=1, threads=1).subgroups) > 0
    assert [connection.sql(query).fetchall() for query in state] == before
    connection.execute("ROLLBACK")


def test_relation_keeps_its_types():
    relation = duckdb.connect().sql("""
        SELECT (1::HUGEINT << 126) + 1 AS "a""b", 'it''s'::ENUM('z', 'it''s') AS e, uuid() AS u,
            '2024-01-01 00:00:00.123456789'::TIMESTAMP_NS AS t, 1.5::DECIMAL(4, 2) AS d, [1] AS l""")
    assert list(read_source(relation).types.items()) == list(
        zip(relation.columns, map(str, relation.types), strict=True)
    )


def test_pandas_dtypes_are_converted_without_mutation():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([2**60 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "float": [1.5, np.nan],
            "half": np.array([1.5, 2], "float16"),
            "category": pd.Categorical(["b", None], ["b", "a"]),
            "numbered": pd.Categorical([10, None]),
            "cut": pd.cut([1, 99], [0, 5, 10]),
            "period": pd.PeriodIndex(["2024-01", None], freq="M"),
            "sparse": pd.arrays.SparseArray([0, 3]),
            "mixed": pd.array([1, "a"], object),
            "decimal": [Decimal("1.5"), None],
            "day": [dt.date(2024, 1, 31), pd.NaT],
            "arrow": pd.array([1, None], "int32[pyarrow]"),
            7: ["01", None],
        },
        index=[5, 3],
    )
    before = frame.copy(deep=True)
    assert read_source(frame) == {
        "nullable": [2**60 + 1, None],
        "flag": [True, None],
        "float": [1.5, None],
        "half": [1.5, 2],
        "category": ["b", None],
        "numbered": [10, None],
        "cut": ["(0, 5]", None],
        "period": [dt.datetime(2024, 1, 1), None],
        "sparse": [0, 3],
        "mixed": ["1", "a"],
        "decimal": [Decimal("1.5"), None],
        "day": [dt.date(2024, 1, 31), None],
        "arrow": [1, None],
        "7": ["01", None],
    }
    pd.testing.assert_frame_equal(frame, before)


def test_object_column_is_typed_from_all_its_rows():
    assert read_source(pd.DataFrame({"x": pd.array([1] * 9998 + [1.5, 1], object)}))["x"][-2] == 1.5


def test_named_index_is_a_column():
    frame = pd.DataFrame({"a": ["x", "y"], "b": [1, 2], "c": [3, 4]})
    assert read_source(frame.set_index(["a", "b"])) == {"a": ["x", "y"], "b": [1, 2], "c": [3, 4]}
    assert read_source(frame.set_index("a", drop=False)) == read_source(frame)


def test_frame_duplicate_name_raises_source_error():
    with pytest.raises(SourceError, match='several columns named "A"'):
        read_source(pd.DataFrame([[1, 2, 3]], columns=["a", "A", "a_1"]))


def test_polars_and_arrow_values_are_preserved():
    frame = pl.DataFrame(
        [
            pl.Series("category", ["b", None], pl.Categorical),
            pl.Series("enum", ["b", None], pl.Enum(["b", "a"])),
            pl.Series("nothing", [None, None]),
            pl.Series("list", [[1], None]),
        ]
    )
    assert read_source(frame) == read_source(frame.to_arrow()) == frame.to_dict(as_series=False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sale.parquet", 'No file .*Did you mean "sales.parquet"'),
        ("*.csv", "No file"),
        ("sales.parquet", "Cannot read .*sales.parquet"),
        ("shop.duckdb", "Cannot read .*shop.duckdb"),
        ("letter.docx", "no suffix that names its format"),
        ("s*", "several formats"),
        ("*.duckdb", "one file at a time"),
        ("directory", "directory without Parquet files"),
    ],
)
def test_invalid_path_raises_source_error(tmp_path, name, message):
    for file_name in ("sales.parquet", "shop.duckdb", "other.duckdb", "letter.docx", "directory/a.txt"):
        write_file(tmp_path, "some other content", file_name)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(SourceError, match=message):
        read_source(tmp_path / name)
    assert sorted(tmp_path.rglob("*")) == before


def test_invalid_object_raises_source_error():
    closed = duckdb.connect()
    closed.close()
    for source, message in [
        ([1, 2], "Cannot mine a list"),
        (pl.Series([1]), "Cannot mine a Series"),
        (pd.DataFrame(), "no columns"),
        (duckdb.connect(), "contains no table"),
        (closed, "closed"),
    ]:
        with pytest.raises(SourceError, match=message):
            read_source(source)
    with pytest.raises(OptionError, match="table applies only to"):
        read_source(ARROW, table="t")
