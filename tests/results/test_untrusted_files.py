"""Nothing that a result file defines is executed. Each definition raises "ran" if it is."""

import json
import shutil
from contextlib import nullcontext

import duckdb
import pandas as pd
import pytest

import sqlsd
from sqlsd.results.storage.querying import query_file
from tests.support.cli import run_cli
from tests.support.tables import make_planted_table

TABLE = make_planted_table(200)[["kind", "hit"]]
MARKER = "error('r' || 'an')"
STUDY = {"strategies": ["lbca"], "bins": 2, "depths": 1}


@pytest.fixture(scope="module")
def result():
    return sqlsd.discover(TABLE, "hit", depth=1, prune=False)


@pytest.fixture(scope="module")
def original_path(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "r.duckdb"
    # Triggers need the latest storage version, which sqlsd does not choose.
    duckdb.connect(path).close()
    result.save(path)
    sqlsd.compare(TABLE, "hit", out=path, **STUDY)
    return path


@pytest.fixture
def path(original_path, tmp_path):
    return shutil.copy(original_path, tmp_path / "r.duckdb")


def modify_file(path, sql):
    with duckdb.connect(path) as connection:
        connection.execute(sql).fetchall()


@pytest.mark.parametrize("is_open", [False, True])
def test_result_file_macros_and_views_never_run(result, path, tmp_path, is_open):
    signatures = ["current_database()", "list(a)", "count_star()", "lower(a)", "contains(a, b)", '"+"(a, b)']
    catalogs = ["tables", "columns", "databases", "triggers", "indexes"]
    log_path = tmp_path / "log.csv"
    log_path.write_text("a\n1\n")
    modify_file(
        path,
        f"CREATE VIEW sqlsd.extra AS FROM '{log_path}'; CREATE VIEW marked AS SELECT {MARKER} AS a;"
        + "".join(f"CREATE MACRO duckdb_{name}() AS TABLE SELECT {MARKER};" for name in catalogs)
        + "".join(f"CREATE MACRO {signature} AS {MARKER};" for signature in signatures),
    )
    with duckdb.connect(path) if is_open else nullcontext() as connection:
        pd.testing.assert_frame_equal(sqlsd.load(path).subgroups, result.subgroups)
        assert result.save(path) == "run_2"
        assert sqlsd.compare(TABLE, "hit", out=path, **STUDY).finished
        assert query_file(path, "SELECT count(*) + 1 AS n FROM sqlsd.runs").n.tolist() == [3]
        for view in ("marked", "sqlsd.extra"):
            with pytest.raises(sqlsd.StorageError, match="cannot be queried"):
                query_file(path, f"FROM {view}")
        if is_open:
            assert connection.sql(
                "SELECT database_name FROM system.main.duckdb_databases() WHERE NOT internal"
            ).fetchall() == [("r",)]


def test_query_file_has_no_file_access(path, tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(sqlsd.StorageError, match="Permission"):
        query_file(path, f"FROM read_csv('{tmp_path / 'other.csv'}')")


def make_replacement(definition):
    return f"CREATE OR REPLACE TABLE sqlsd.overlaps (run VARCHAR, rank BIGINT, other_rank BIGINT, {definition})"


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        make_replacement(f"size BIGINT GENERATED ALWAYS AS ({MARKER})"),
        make_replacement(f"size BIGINT, extra VARCHAR DEFAULT {MARKER}"),
        make_replacement(f"size BIGINT CHECK (size < 0 OR {MARKER})"),
        make_replacement("size BIGINT, extra VARCHAR COLLATE nocase"),
        make_replacement("size VARCHAR"),
        "CREATE TYPE pair AS STRUCT(a INT, b INT);" + make_replacement("size pair"),
        make_replacement("size BIGINT") + "; CREATE INDEX i ON sqlsd.overlaps ((size // 0))",
        "CREATE TABLE log (a INT); CREATE TRIGGER t AFTER INSERT ON sqlsd.overlaps "
        f"FOR EACH STATEMENT INSERT INTO log VALUES ({MARKER})",
    ],
)
def test_result_table_with_expression_or_other_type_is_rejected(result, path, sql, is_open):
    modify_file(path, sql)
    with duckdb.connect(path) if is_open else nullcontext():
        for action in (sqlsd.load, result.save):
            with pytest.raises(sqlsd.StorageError, match="sqlsd.overlaps has (a default|the type)"):
                action(path)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE sqlsd.runs SET format_version = NULL",
        "UPDATE sqlsd.runs SET run = NULL",
        "UPDATE sqlsd.runs SET layout = '['",
        "UPDATE sqlsd.runs SET layout = '[1]'",
        "UPDATE sqlsd.runs SET layout = '{}'",
        "UPDATE sqlsd.runs SET notes = '3'",
        "UPDATE sqlsd.runs SET rows = NULL",
        "UPDATE sqlsd.subgroups SET size = NULL",
        "UPDATE sqlsd.subgroups SET description = NULL",
    ],
)
def test_show_reports_corruption_in_one_message(path, sql, monkeypatch, capsys):
    modify_file(path, sql)
    status, _, message = run_cli(["show", str(path)], monkeypatch, capsys)
    assert (status, "corrupt" in message, message.count("\n")) == (2, True, 1)


def test_report_reports_corruption(path, tmp_path):
    modify_file(path, "UPDATE sqlsd.subgroups SET rank = rank + 99; DELETE FROM sqlsd.columns")
    modify_file(path, "UPDATE sqlsd.runs SET settings = '{\"out\": [1]}'")
    with pytest.raises(sqlsd.StorageError, match="corrupt"):
        sqlsd.load(path).report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE sqlsd.study_results SET qualities = '['", "corrupt"),
        (f"ALTER TABLE sqlsd.study_tasks ALTER task SET DEFAULT {MARKER}", "has a default"),
    ],
)
def test_study_checkpoint_is_checked(path, sql, message):
    modify_file(path, sql)
    with pytest.raises(sqlsd.StorageError, match=message):
        sqlsd.compare(TABLE, "hit", out=path, **STUDY)


@pytest.fixture
def local_extensions(tmp_path, monkeypatch):
    """If a guard fails, DuckDB looks for the extension in an empty local directory."""
    connect = duckdb.connect

    def connect_locally(*arguments, **options):
        connection = connect(*arguments, **options)
        for setting in ("autoinstall_extension_repository", "custom_extension_repository"):
            connection.execute(f"SET {setting} = '{tmp_path}'").fetchall()
        return connection

    monkeypatch.setattr(duckdb, "connect", connect_locally)


@pytest.mark.usefixtures("local_extensions")
@pytest.mark.parametrize("parameter", ["predicate", "where", "measure", "target"])
@pytest.mark.parametrize(
    "sql", ["TRY_CAST('a' AS INET) IS NULL", "NULL::STRUCT(a INET[]) IS NULL", "'a' COLLATE other = 'b'"]
)
def test_stored_expression_cannot_name_extension(path, parameter, sql):
    update, value = {
        "predicate": ("subgroups SET predicate", sql),
        "where": ("runs SET settings", json.dumps({"where": sql})),
        "measure": ("runs SET settings", json.dumps({"measure": {"sql": sql}})),
        "target": ("runs SET target_definition", json.dumps({"kind": "Binary", "expression": sql})),
    }[parameter]
    with duckdb.connect(path) as connection:
        if "settings" in update:
            ((settings,),) = connection.sql("SELECT settings FROM sqlsd.runs").fetchall()
            value = json.dumps(json.loads(settings) | json.loads(value))
        connection.execute(f"UPDATE sqlsd.{update} = ?", [value]).fetchall()
    with pytest.raises(sqlsd.Error, match="only its own row"):
        sqlsd.load(path).evaluate(TABLE)


def test_loaded_result_disables_extension_installs(path):
    rows = sqlsd.load(path, source=TABLE).data.limit(1)
    settings = "current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
    assert rows.select(settings).fetchall() == [(False, False)]
