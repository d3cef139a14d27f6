"""Packed sums against Python's integers."""

from hypothesis import given, settings
from hypothesis import strategies as st

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.encoding.packing import Packing
from tests.support.packing import fetch_round_trip_totals


@st.composite
def generate_packing_and_totals(draw):
    """Draw totals anywhere within their limits, and often at them."""
    size = draw(st.sampled_from([2, 255, 256, 100_000, 2**29 - 1, 2**29, 10**13]))
    terms = draw(st.lists(st.sampled_from([1, 1, 3, 4096]), max_size=12))
    max_abs_terms = {"size": 1} | {f"sum_{index}": term for index, term in enumerate(terms)}
    totals = {
        name: draw(st.sampled_from([-term * size, term * size]) | st.integers(-term * size, term * size))
        for name, term in max_abs_terms.items()
    }
    return Packing.from_limits(max_abs_terms, size), totals


@settings(max_examples=60, deadline=None, derandomize=True)
@given(generate_packing_and_totals())
def test_packing_round_trips_totals(case):
    packing, totals = case
    with DuckDBBackend() as backend:
        assert fetch_round_trip_totals(backend, packing, totals) == totals


def test_packing_fits_three_counts_of_100_000_rows_in_one_column():
    max_abs_terms = {"size": 1} | {f"net_{index}": 1 for index in range(190)}
    assert len(Packing.from_limits(max_abs_terms, 100_000).get_columns(max_abs_terms)) == 64
