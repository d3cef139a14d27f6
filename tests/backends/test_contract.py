"""Behavior that the engine needs from every backend. Each test runs on DuckDB and on Spark."""

import numpy as np
import pyarrow as pa
import pytest

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.encoding.packing import Packing
from sqlsd.engine.encoding.quantiles import compute_deterministic_quantiles
from sqlsd.errors import QueryError
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import render_template
from tests.support.packing import fetch_round_trip_totals
from tests.support.spark import read_as_spark_frame
from tests.support.tables import DISTRIBUTIONS

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.mark.parametrize("bucket_count", [1, 16])
def test_row_numbers_are_consecutive_within_each_replicate(backend, bucket_count):
    columns = {"replicate_id": [i % 2 for i in range(200)], "sort_key": [i % 70 for i in range(200)]}
    rows = backend.materialize("rows", f"SELECT * FROM {render_values_table(columns)} AS input_rows")
    keys = {"sort_keys": ["sort_key"], "bucket_keys": ["sort_key"]}
    query = render_template("permutation/row_numbers", rows=rows, bucket_count=bucket_count, **keys)
    actual = backend.fetch(f"SELECT replicate_id, row_id FROM ({query}\n) AS numbered")
    assert sorted(actual) == [(replicate_id, row_id) for replicate_id in (0, 1) for row_id in range(1, 101)]


def test_deterministic_quantiles_are_within_one_percent_of_numpy(backend, request):
    columns = [generate(np.random.default_rng(0), 20_000) for generate in DISTRIBUTIONS.values()]
    keys = [f"x{index}" for index in range(len(columns))]
    frame = pa.table({**dict(zip(keys, columns, strict=True)), "weight": np.ones(20_000, int)})
    if not isinstance(backend, DuckDBBackend):
        frame = read_as_spark_frame(request.getfixturevalue("spark"), frame)
    probabilities = np.linspace(0, 1, 401)
    quantiles = compute_deterministic_quantiles(backend, backend.register("numbers", frame), keys, 100, probabilities)
    for name, values, actual in zip(DISTRIBUTIONS, columns, quantiles, strict=True):
        low, high = (
            np.quantile(values[np.isfinite(values)], (probabilities + offset).clip(0, 1), method="inverted_cdf")
            for offset in (-1e-4, 0.011)
        )
        assert ((low <= actual) & (actual <= high)).all(), name


def test_packing_round_trips_extreme_totals(backend):
    totals = {"size": 100_000, "sum_0": -100_000, "sum_1": 100_000, "sum_2": -1, "sum_3": -100_000}
    packing = Packing.from_limits(dict.fromkeys(totals, 1), 100_000)
    assert fetch_round_trip_totals(backend, packing, totals) == totals


def test_failed_query_raises_query_error_and_keeps_session_usable(backend):
    with pytest.raises(QueryError, match="missing_column") as error_info:
        backend.fetch("SELECT missing_column")
    assert "missing_column" in error_info.value.sql
    assert backend.fetch("SELECT 1") == [(1,)]
