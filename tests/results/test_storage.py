"""Writing and reading result files."""

import subprocess
import sys

import duckdb
import pandas as pd
import pytest

import sqlsd
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TABLE = make_planted_table(300)


def discover(target="hit", **options):
    return sqlsd.discover(TABLE, target, columns=DESCRIPTORS, depth=2, **options)


def test_load_round_trips_every_target_in_one_file(tmp_path):
    path = tmp_path / "r.duckdb"
    results = {kind: discover(target, out=path, name=kind) for kind, target in TARGETS.items()}
    for kind, result in results.items():
        loaded = sqlsd.load(path, kind.upper())
        assert loaded._tables.run == result._tables.run
        assert loaded._tables.frames.keys() == result._tables.frames.keys()
        for name, rows in result._tables.frames.items():
            pd.testing.assert_frame_equal(loaded._tables.frames[name], rows)
    assert sqlsd.load(path).name == list(TARGETS)[-1]
    with duckdb.connect(path, read_only=True) as connection:
        assert connection.sql("SELECT count(DISTINCT run) FROM sqlsd.subgroups").fetchall() == [(len(TARGETS),)]
        (tags,) = connection.sql("SELECT tags FROM duckdb_databases() WHERE path IS NOT NULL").fetchall()[0]
    assert tags["storage_version"].startswith("v1.0.0")


def test_save_never_overwrites_run(tmp_path):
    path = tmp_path / "r.duckdb"
    assert [discover(out=path).name, discover().save(path), discover().save(path, "mine")] == ["run_1", "run_2", "mine"]
    before = path.read_bytes()
    with pytest.raises(sqlsd.StorageError, match="already is"):
        discover(out=path, name="Mine")
    assert path.read_bytes() == before


def test_out_may_be_source_database(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as connection:
        connection.from_df(TABLE).create("visits")
    first, second = (sqlsd.discover(path, "hit", columns=DESCRIPTORS, out=path) for _ in range(2))
    with duckdb.connect(path) as connection:
        third = sqlsd.discover(connection, "hit", columns=DESCRIPTORS, out=path)
        assert len(connection.table("visits").filter(first[0].predicate)) == second[0].size == third[0].size
        assert len(connection.table("sqlsd.runs")) == 3


def test_failed_write_is_rolled_back(tmp_path):
    path = tmp_path / "r.duckdb"
    discover(out=path)
    with duckdb.connect(path) as connection:
        connection.execute('CREATE UNIQUE INDEX once ON sqlsd.columns ("column")')
    with pytest.raises(sqlsd.StorageError, match="Cannot write"):
        discover(out=path)
    with duckdb.connect(path) as connection:
        assert connection.sql("SELECT DISTINCT run FROM sqlsd.subgroups").fetchall() == [("run_1",)]


def test_unwritable_out_raises_before_search(tmp_path):
    (tmp_path / "notes.duckdb").write_text("my notes")
    script = "import duckdb, sys; connection = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", script, tmp_path / "locked.duckdb"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lock_holder:
        lock_holder.stdout.readline()
        for name in ("locked.duckdb", "no directory/r.duckdb", "notes.duckdb", "r.csv"):
            with pytest.raises(sqlsd.StorageError):
                discover("no such column", out=tmp_path / name)
        lock_holder.communicate(b"\n")
    assert (tmp_path / "notes.duckdb").read_text() == "my notes"


def test_invalid_call_creates_no_file(tmp_path):
    with pytest.raises(sqlsd.TargetError):
        discover("hti", out=tmp_path / "r.duckdb")
    with pytest.raises(sqlsd.StorageError, match="No file"):
        sqlsd.load(tmp_path / "r.duckdb")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE sqlsd.runs SET format_version = 99", "newer sqlsd"),
        ("UPDATE sqlsd.runs SET settings = '['", "corrupt"),
        ("DROP TABLE sqlsd.subgroups; CREATE VIEW sqlsd.subgroups AS SELECT error('ran')", "is missing"),
    ],
)
def test_load_rejects_corrupt_file(tmp_path, statement, message):
    discover(out=tmp_path / "r.duckdb")
    with duckdb.connect(tmp_path / "r.duckdb") as connection:
        connection.execute(statement).fetchall()
    with pytest.raises(sqlsd.StorageError, match=message):
        sqlsd.load(tmp_path / "r.duckdb")
