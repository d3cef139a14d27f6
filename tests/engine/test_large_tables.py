"""Behavior specific to large tables: the search at percentiles, and spilling beyond the memory limit."""

import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlsd
from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.backends.duckdb.conversion import translate_errors
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.synthetic import write_synthetic_table
from tests.support.tables import COLUMN_TYPES, DISTRIBUTIONS, make_random_columns


@pytest.fixture(scope="module")
def large_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: generate(rng, 12_000) for name, generate in DISTRIBUTIONS.items()})
    table["y"] = (table.normal >= 0.4321) + rng.normal(0, 0.02, 12_000) + 0.5 * (table["heavy tail"] <= 3)
    return table.assign(n=rng.integers(1, 3, 12_000))


def test_cut_tuning_finds_cut_point_between_percentiles(large_table):
    result = sqlsd.discover(large_table, "y", exclude=["n"], direction="high")
    assert set(result[0].rows().y) == set(large_table.y[large_table.normal >= 0.4321])


@pytest.mark.parametrize("min_size", [5, 10])
def test_small_min_size_finds_subgroup_below_one_percent(min_size):
    x = np.arange(20_000)
    table = pd.DataFrame({"x": x / 10, "y": (x % 20 == 0) | ((x >= 19_960) & (x % 3 == 0))})
    subgroup = sqlsd.discover(table, "y", min_size=min_size, depth=1)[0]
    assert subgroup.significant
    assert 30 <= subgroup.size <= 50


def test_percentiles_are_independent_of_weights_threads_and_row_order(large_table):
    # Cut points are not tuned for a custom measure, so these are the percentiles themselves.
    options = {"measure": sqlsd.Measure("sqrt(size) * (mean - table_mean)"), "depth": 2, "width": 12}
    weighted = sqlsd.discover(large_table, "y", weight="n", threads=1, **options)
    repeated_rows = large_table.loc[large_table.index.repeat(large_table.n)].sample(frac=1, random_state=0)
    unweighted = sqlsd.discover(repeated_rows, "y", exclude=["n"], threads=4, **options)
    pd.testing.assert_frame_equal(weighted.subgroups, unweighted.subgroups)
    assert_predicates_match_sizes(unweighted)


@pytest.mark.parametrize("seed", range(6))
def test_percentile_predicates_match_sizes_for_ordered_types(seed):
    rng = np.random.default_rng(seed)
    names = [name for name in COLUMN_TYPES if name not in ("flag", "text", "dictionary")]
    table, _ = make_random_columns(rng, 1500, 5, names, cardinalities=(130,))
    table = table.append_column("y", pa.array(rng.normal(size=1500)))
    result = sqlsd.discover(table, "y", measure=sqlsd.Measure("z"), depth=2)
    assert len(result) == 10
    assert_predicates_match_sizes(result)


@pytest.fixture
def spill_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def test_memory_limit_spills_without_changing_result_or_leaving_files(tmp_path, spill_directory, monkeypatch):
    spill_databases, close = [], DuckDBBackend.close

    def list_files_and_close(backend):
        spill_databases.extend(spill_directory.rglob("*.duckdb"))
        close(backend)

    path, result_path = write_synthetic_table(tmp_path / "t.parquet", 500_000, 10), tmp_path / "r.duckdb"
    expected = sqlsd.discover(path, "y", depth=2, width=6, out=result_path)
    monkeypatch.setattr(DuckDBBackend, "close", list_files_and_close)
    actual = sqlsd.discover(path, "y", depth=2, width=6, memory_limit="170MB", threads=2)
    assert len(spill_databases) == 1
    pd.testing.assert_frame_equal(actual.subgroups, expected.subgroups)
    with pytest.raises(sqlsd.Error, match="Raise memory_limit"):
        sqlsd.discover(path, "y", memory_limit="8MB", out=result_path)
    pd.testing.assert_frame_equal(sqlsd.load(result_path).subgroups, expected.subgroups)
    assert not list(spill_directory.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_error_names_cause():
    with pytest.raises(sqlsd.Error, match="The disk is full"), translate_errors():
        duckdb.sql("COPY (FROM range(100000)) TO '/dev/full' (FORMAT csv, USE_TMP_FILE false)")


def test_out_accepts_existing_empty_file(tmp_path, large_table):
    (tmp_path / "r.duckdb").touch()
    result = sqlsd.discover(large_table.head(200), "y", depth=1, out=tmp_path / "r.duckdb")
    pd.testing.assert_frame_equal(sqlsd.load(tmp_path / "r.duckdb").subgroups, result.subgroups)
