"""A user's SQL never changes a source or a result file."""

import duckdb
import pytest

import sqlsd
from sqlsd.results.storage.querying import query_file
from tests.support.tables import make_planted_table

TABLE = make_planted_table(200)[["kind", "level", "hit"]]
WRITES = [
    "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
    "WITH d AS MATERIALIZED (/* é */ insert INTO t FROM t RETURNING *) FROM d",
    "WITH d AS (WITH e AS (SELECT 1) UPDATE t SET level = 0 RETURNING *) FROM d",
    "WITH d AS (MERGE INTO t USING (SELECT 1 AS a) ON true WHEN MATCHED THEN DELETE) FROM t",
    "WITH d AS (COPY t TO 'copy.csv') FROM t",
    "WITH d AS (DELETE FROM t RETURNING *) PIVOT d ON kind",
    "SELECT *, \"NextVal\" /**/ ('s') FROM t",
    "SELECT *, 's'.nextval() FROM t",
    "FROM query('SELECT next' || 'val(''s'')')",
    "FROM enable_logging()",
    "FROM checkpoint()",
]


@pytest.fixture(scope="module")
def result():
    return sqlsd.discover(TABLE, "hit", depth=1)


@pytest.fixture
def connection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("source.duckdb") as connection:
        connection.from_df(TABLE).create("t")
        connection.execute("""CREATE SEQUENCE s; CREATE MACRO next_id() AS nextval('s');
            CREATE VIEW numbered AS SELECT *, next_id() AS id FROM t""").fetchall()
        yield connection


def test_query_with_side_effect_is_rejected(connection, result, tmp_path):
    for query in [*WRITES, "FROM numbered"]:
        for source in (connection, "source.duckdb"):
            with pytest.raises(sqlsd.OptionError, match="must be read-only"):
                sqlsd.columns(source, query=query)
    for query in WRITES:
        with pytest.raises(sqlsd.OptionError, match="must be read-only"):
            query_file("source.duckdb", query)
        with pytest.raises(sqlsd.OptionError, match="must be read-only"):
            result.sql(query)
    with pytest.raises(sqlsd.OptionError, match="one SELECT"):
        sqlsd.columns(connection, query="CREATE TABLE p AS PIVOT t ON kind")
    assert connection.sql("SELECT count(*), sum(level) FROM t").fetchall() == [(200, TABLE.level.sum())]
    assert connection.sql("SELECT nextval('s')").fetchall() == [(1,)]
    assert not (tmp_path / "copy.csv").exists()


@pytest.mark.parametrize("parameter", ["where", "weight", "target"])
@pytest.mark.parametrize("sql", ["nextval('s')", "(WITH d AS (DELETE FROM source RETURNING 1) SELECT 1)"])
def test_expression_with_side_effect_is_rejected(parameter, sql):
    with pytest.raises(sqlsd.Error, match="must be read-only"):
        sqlsd.discover(TABLE, **{"target": "hit", parameter: sql})


def test_query_may_use_write_keywords_as_names(result):
    query = """WITH d AS (SELECT 'AS (DELETE' AS "update", 1 AS copy) SELECT max(copy) copy FROM d -- nextval("""
    assert result.sql(query).to_dict("list") == {"copy": [1]}
    assert sqlsd.evaluate(TABLE.assign(copy=1), "hit", "copy = 1")["size"].tolist() == [200]


def test_query_may_pivot(connection):
    def list_columns(source, table):
        query = f"PIVOT {table} ON kind USING count(*) GROUP BY level;"
        return sqlsd.columns(source, query=query).column.tolist()

    expected = ["level", "a", "b", "c"]
    assert list_columns(connection, "t") == list_columns(TABLE, "source") == expected
    connection.close()
    assert list_columns("source.duckdb", "t") == expected
    assert query_file("source.duckdb", "PIVOT t ON kind GROUP BY level").columns.tolist() == expected
