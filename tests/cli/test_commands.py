"""The commands give the same results as the library."""

import io
import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

import sqlsd
from tests.support.cli import run_cli
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TARGET_ARGUMENTS = {
    "binary": "--target hit --value true",
    "numeric": "--target amount",
    "ranking": "--ranking first,second,third",
    "categorical": "--target color",
    "correlation": "--correlation x,y",
    "regression": "--regression y,x",
    "ratio": "--target 'sum(amount) / sum(1 + abs(x))'",
    "modelerror": "--target amount --prediction 'x / 10 - 5'",
    "change": "--target metric --test \"arm = 'new'\" --control \"arm = 'old'\"",
}
TABLE = make_planted_table()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_parquet("t.parquet")
    return lambda command: run_cli(shlex.split(command), monkeypatch, capsys)


@pytest.mark.parametrize("kind", TARGETS)
def test_mine_equals_discover(cli, kind):
    options = "--columns kind,level --columns noise --no-prune --min-size 10% --top 4 --depth 2 --format json"
    arguments = TARGET_ARGUMENTS.get(kind) or f"--target {TARGETS[kind].expression} --kind {kind}"
    status, stdout, _ = cli(f"mine t.parquet {arguments} {options}")
    expected = sqlsd.discover(TABLE, TARGETS[kind], columns=DESCRIPTORS, prune=False, min_size=0.1, top=4, depth=2)
    assert status == 0
    pd.testing.assert_frame_equal(
        pd.DataFrame(json.loads(stdout)).astype(expected.subgroups.dtypes), expected.subgroups
    )


def test_show_query_and_evaluate_read_stored_run(cli):
    _, table, notes = cli("mine t.parquet --target arm --out r.duckdb --name first --show-sql")
    assert 'Note: The target is arm = "' in notes
    assert "SELECT" in notes
    assert "Note" not in table
    assert cli("show r.duckdb --name first")[1] == table
    sizes = pd.read_csv(io.StringIO(cli("query r.duckdb 'FROM sqlsd.subgroups' --format csv")[1]))["size"]
    evaluated = json.loads(cli("evaluate t.parquet --results r.duckdb --format json")[1])
    assert [row["size"] for row in evaluated] == sizes.tolist()
    assert cli("query r.duckdb 'DROP TABLE sqlsd.runs'")[0] == 2


def test_evaluate_columns_and_compare_print_results(cli):
    (evaluated,) = json.loads(cli("evaluate t.parquet 'level > 9' --target hit --measure 2*size --format json")[1])
    assert evaluated["quality"] == 2 * (TABLE.level > 9).sum()
    assert "excluded" in cli("columns t.parquet --exclude noise")[1]
    study = "compare t.parquet --target hit --columns level,noise --strategies lbca,lbfb --bins 2-3,5 --depths 1"
    assert [row["bins"] for row in json.loads(cli(f"{study} --format json")[1])] == [2, 3, 5, None]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mine t.parqet --target hit", 'Did you mean "t.parquet"'),
        ("mine t.parquet --target hti", 'Did you mean "hit"'),
        ("mine t.parquet", "Name a target"),
        ("mine t.parquet --target hit --ranking a,b", "--target cannot go with --ranking"),
        ("mine t.parquet --target x --test 'level > 1'", "both --test and --control"),
        ("mine t.parquet --correlation x", "two columns"),
        ("mine t.parquet --target hit --top many", "must be an integer"),
        ("compare t.parquet --target hit --bins few", "takes integers"),
        ("evaluate t.parquet --target hit", "Give either"),
        ("show r.duckdb", "No file"),
    ],
)
def test_invalid_command_prints_one_error_line(cli, command, message):
    status, stdout, stderr = cli(command)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert message in stderr


def test_help_imports_no_database_or_dataframe_library():
    command = [sys.executable, "-X", "importtime", "-m", "sqlsd", "mine", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "--min-size" in process.stdout
    assert "click" in imported
    assert not imported & {"duckdb", "pandas", "pyarrow", "pyspark", "scipy", "altair"}
