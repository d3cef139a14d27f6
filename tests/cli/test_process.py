"""Concurrent runs, termination, temporary files and standard output."""

import gc
import io
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest

import sqlsd
from sqlsd.backends.base import Workload
from sqlsd.backends.duckdb.backend import DuckDBBackend
from tests.support.cli import run_cli
from tests.support.tables import make_planted_table

TABLE = make_planted_table(200)[["kind", "hit"]].replace({"b": "Łódź"})
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and devices")


@pytest.fixture
def csv_path(tmp_path):
    TABLE.to_csv(tmp_path / "source.csv", index=False)
    return str(tmp_path / "source.csv")


def start_python(script, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", script, *arguments], **options)


def test_out_stores_runs_from_threads(tmp_path):
    path = tmp_path / "r.duckdb"
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda _: sqlsd.discover(TABLE, "hit", depth=1, out=path).name, range(8)))
    assert sorted(names) == [f"run_{number}" for number in range(1, 9)]
    assert os.listdir(tmp_path) == ["r.duckdb"]


def test_save_stores_runs_from_processes(tmp_path, csv_path):
    script = """import sys, sqlsd
result = sqlsd.discover(sys.argv[1], "hit", depth=1)
print(flush=True); input()
for _ in range(3): sqlsd.load(sys.argv[2], result.save(sys.argv[2]))"""
    path = tmp_path / "r.duckdb"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        start_python(script, csv_path, path, **pipes) as a,
        start_python(script, csv_path, path, **pipes) as b,
    ):
        a.stdout.readline(), b.stdout.readline()
        a.stdin.write(b"\n"), b.stdin.write(b"\n")
    assert (a.returncode, b.returncode, sqlsd.load(path).name) == (0, 0, "run_6")


def test_save_breaks_lock_of_dead_writer(tmp_path):
    script = "import os, sys, filelock; lock = filelock.SoftFileLock(sys.argv[1]); lock.acquire(); os._exit(0)"
    assert start_python(script, tmp_path / "r.duckdb.lock").wait() == 0
    assert sqlsd.discover(TABLE, "hit", depth=1, out=tmp_path / "r.duckdb").name == "run_1"
    assert os.listdir(tmp_path) == ["r.duckdb"]


def test_storage_failure_keeps_result(tmp_path, csv_path, monkeypatch, capsys):
    def raise_disk_full(*_arguments):
        raise sqlsd.StorageError("disk full")

    monkeypatch.setattr("sqlsd.results.storage.duckdb.append_frames", raise_disk_full)
    out = str(tmp_path / "r.duckdb")
    with pytest.raises(sqlsd.StorageError) as failure:
        sqlsd.discover(TABLE, "hit", depth=1, out=out)
    assert failure.value.result[0].description == "kind = 'Łódź'"
    with pytest.raises(sqlsd.StorageError) as failure:
        sqlsd.compare(TABLE, "hit", strategies=["lbca"], bins=2, depths=1, out=out)
    assert len(failure.value.result.results) == 1
    status, output, message = run_cli(["mine", csv_path, "--target", "hit", "--out", out], monkeypatch, capsys)
    assert (status, "Łódź" in output, "disk full" in message) == (2, True, True)


@posix_only
def test_sigterm_removes_temporary_files(tmp_path, csv_path):
    # The signal arrives while the CSV reader's copy exists.
    script = """import glob, os, signal, sys, sqlsd
from sqlsd.backends.duckdb.backend import DuckDBBackend
fetch = DuckDBBackend.fetch
def fetch_or_terminate(self, query):
    if glob.glob(os.environ["TMPDIR"] + "/*/*.csv"):
        signal.raise_signal(signal.SIGTERM)
    return fetch(self, query)
DuckDBBackend.fetch = fetch_or_terminate
sqlsd.discover(sys.argv[1], "hit")"""
    (directory := tmp_path / "temporary").mkdir()
    process = start_python(script, csv_path, env={**os.environ, "TMPDIR": str(directory)})
    assert (process.wait(), os.listdir(directory)) == (-signal.SIGTERM, [])


def test_user_signal_handler_is_kept():
    previous = signal.signal(signal.SIGTERM, print)
    try:
        relation = sqlsd.discover(TABLE, "hit", depth=1).data
        assert (len(relation), signal.getsignal(signal.SIGTERM)) == (200, print)
    finally:
        signal.signal(signal.SIGTERM, previous)


def test_data_spill_directory_lives_as_long_as_relation(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = sqlsd.discover(TABLE, "hit", depth=1)
    result[0].rows()
    relation = result.data.filter("hit")
    gc.collect()
    ((directory,),) = relation.limit(1).select("current_setting('temp_directory')").fetchall()
    assert list(map(str, tmp_path.iterdir())) == [directory]
    del relation
    gc.collect()
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_survives_narrow_encoding(encoding, csv_path, monkeypatch, capsys):
    def capture_output(action):
        stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            action()
        return stream.buffer.getvalue()

    arguments = ["evaluate", csv_path, "kind = 'Łódź'", "--target", "hit"]
    assert b"\\u0141" in capture_output(lambda: print(sqlsd.discover(TABLE, "hit", depth=1)))
    assert b"\\u0141" in capture_output(lambda: run_cli(arguments, monkeypatch, capsys))
    as_csv = capture_output(lambda: run_cli([*arguments, "--format", "csv"], monkeypatch, capsys))
    assert "Łódź" in as_csv.decode()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_unwritable_stdout_gives_no_traceback(csv_path):
    def run_columns(descriptor):
        command = [sys.executable, "-m", "sqlsd", "columns", csv_path]
        process = subprocess.run(command, stdout=descriptor, stderr=subprocess.PIPE, text=True)
        os.close(descriptor)
        return process.returncode, process.stderr

    assert run_columns(os.open("/dev/full", os.O_WRONLY)) == (
        2,
        "Error: [Errno 28] No space left on device\n",
    )
    reader, writer = os.pipe()
    os.close(reader)
    assert run_columns(writer) == (1, "")


def test_unknown_optimizer_is_skipped(monkeypatch):
    monkeypatch.setattr("sqlsd.backends.duckdb.tuning._IDLE_OPTIMIZERS", "renamed join_elimination")
    with closing(DuckDBBackend()) as backend, backend.open_session(Workload(200, 2)) as session:
        assert session.fetch("SELECT current_setting('disabled_optimizers')") == [("join_elimination",)]
    assert sqlsd.discover(TABLE, "hit", depth=1)[0].description == "kind = 'Łódź'"


def test_source_named_large_spills(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlsd.backends.duckdb.tuning._BYTES_PER_VALUE", 2**50)
    with duckdb.connect(tmp_path / "large.duckdb") as connection:
        connection.from_df(TABLE).create("t")
    assert sqlsd.discover(tmp_path / "large.duckdb", "hit", depth=1)[0].description == "kind = 'Łódź'"
