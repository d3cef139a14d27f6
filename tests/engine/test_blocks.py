"""For any distribution of keys, the blocks follow the order of the keys and have about equal frequencies."""

import math

import numpy as np
import pytest

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.encoding.blocks import build_equal_frequency_blocks
from sqlsd.engine.encoding.quantiles import QUANTILES_PER_BLOCK
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.interval_lookup import GridLookup

ROW_COUNT, BLOCK_COUNT = 2000, 30


def make_key_columns(rng):
    return {
        "uniform": rng.random(ROW_COUNT),
        "skewed": rng.lognormal(0, 4, ROW_COUNT),
        "integers": rng.integers(-5, 200, ROW_COUNT).astype(float),
        "mostly_zero": rng.normal(size=ROW_COUNT) * (rng.random(ROW_COUNT) < 0.3),
        # Adjacent DOUBLE values lie many grid slots apart.
        "coarse": 1e17 + 16 * rng.integers(0, 5, ROW_COUNT),
    }


@pytest.mark.parametrize("seed", range(3))
def test_shared_grid_lookup_gives_ordered_equal_frequency_blocks(seed):
    columns, grid_lookup = make_key_columns(np.random.default_rng(seed)), GridLookup()
    probabilities = np.linspace(0, 1, BLOCK_COUNT * QUANTILES_PER_BLOCK + 1)
    blocks = {}
    for name, keys in columns.items():
        quantiles = np.quantile(keys, probabilities, method="lower").tolist()
        blocks[name] = build_equal_frequency_blocks(grid_lookup, name, quantiles)
    sorted_columns = {name: [-math.inf, *sorted(keys.tolist()), math.inf] for name, keys in columns.items()}
    rows = render_values_table({"row_index": range(ROW_COUNT + 2), **sorted_columns})
    select_list = ", ".join(column_blocks.index_sql for column_blocks in blocks.values())
    with DuckDBBackend() as backend:
        query = f"SELECT {select_list} FROM {rows} CROSS JOIN {grid_lookup.render_relation()} ORDER BY row_index"
        index_columns = backend.fetch_columns(query)
    for (name, keys), indexes in zip(columns.items(), index_columns, strict=True):
        assert (np.diff(indexes) >= 0).all() and indexes[0] >= 0 and indexes[-1] < blocks[name].count, name
        max_key_count = np.unique_counts(keys).counts.max()
        assert np.bincount(indexes[1:-1]).max() <= max(max_key_count, 3 * ROW_COUNT / BLOCK_COUNT), name
