"""Result files written by sqlsd 0.1.0, which has format version 1, load completely.

format_1.sql is a dump of such a file. It holds one run per entry of TARGETS on `make_planted_table(300)`, and a study.
"""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import sqlsd
from sqlsd.results.storage.querying import query_file
from tests.support.environment import REPOSITORY_ROOT, skip_or_fail
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TABLE = make_planted_table(300)
# The fixture spells one column differently.
STORED_TABLE = TABLE.rename(columns={"color": "colour"})


@pytest.fixture
def fixture_path(tmp_path):
    path = tmp_path / "format_1.duckdb"
    with duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}) as connection:
        connection.execute(Path(__file__).with_name("format_1.sql").read_text("utf-8")).fetchall()
    return path


def load_and_compare_all_runs(path):
    """Assert that each run has every stored value of every table, and return the results."""
    results = [sqlsd.load(path, name) for name in query_file(path, "SELECT run FROM sqlsd.runs").run]
    tables = query_file(path, "SELECT table_name FROM duckdb_tables() WHERE table_name NOT LIKE 'study%'").table_name
    for table in tables:
        stored = query_file(path, f"FROM sqlsd.{table}")
        for result in results:
            expected = stored[stored.run == result.name].dropna(axis=1, how="all").reset_index(drop=True)
            if len(expected):
                actual = result.sql(f"FROM sqlsd.{table}").dropna(axis=1, how="all")
                pd.testing.assert_frame_equal(actual, expected, check_dtype=False, check_like=True, check_exact=True)
    for result in results:
        assert len(result) and str(result) and result._repr_html_()
    return results


def test_fixture_loads_completely(fixture_path):
    results = load_and_compare_all_runs(fixture_path)
    assert len(results) == 8
    for result in results:
        assert result.name in TARGETS
        evaluated = result.evaluate(STORED_TABLE)
        assert evaluated["size"].tolist() == result.subgroups["size"].tolist()
        assert evaluated.quality.tolist() == pytest.approx(result.subgroups.quality.tolist())


def test_fixture_accepts_new_run_and_resumes_study(fixture_path):
    stored = query_file(fixture_path, "FROM sqlsd.study_results")
    assert sqlsd.discover(TABLE, "hit", columns=DESCRIPTORS, depth=1, out=fixture_path).name == "run_9"
    study = sqlsd.compare(TABLE, "hit", columns=DESCRIPTORS, strategies="lbca", bins=2, depths=1, out=fixture_path)
    assert study.results.seconds.tolist() == stored.seconds.tolist()


def test_released_file_loads_completely(data_directory, tmp_path):
    released_path = data_directory.parent / "releases" / "format-1.duckdb"
    if not released_path.exists():
        skip_or_fail(f"{released_path} does not exist")
    results = load_and_compare_all_runs(shutil.copy(released_path, tmp_path))
    assert len(results) == 8
    for result in results:
        source = REPOSITORY_ROOT / result.sql("SELECT source FROM sqlsd.runs").source[0]
        assert len(result[0].rows(source)) == result[0].size
        assert result.plot().svg()
