"""Beam search against the reference miner, on tables with ties, NULL, NaN, infinities and every column type."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlsd
from tests.reference.cases import MEASURES, STRATEGY_CODES, SearchCase, make_random_target_case, make_rng
from tests.support.cost_models import use_block_count
from tests.support.environment import mark_thorough
from tests.support.tables import COLUMN_TYPES, make_random_columns


def assert_beam_matches_reference(rng, table, columns, strategy, kind, measure, depth=3):
    target_case = make_random_target_case(rng, len(table), kind, measure)
    SearchCase.with_random_options(rng, table, columns, target_case, strategy, depth).assert_matches_reference()


@pytest.mark.parametrize(
    ("strategy", "kind", "measure"),
    [
        (strategy, kind, measure)
        if strategy in ("lbfb", "lbca") or measure == measures[0]
        else mark_thorough(strategy, kind, measure)
        for kind, measures in MEASURES.items()
        for measure in measures
        for strategy in (STRATEGY_CODES if kind in ("Binary", "Numeric") else ["lbfb", "lbca", "gnca"])
    ],
)
def test_beam_matches_reference(strategy, kind, measure):
    rng = make_rng(strategy, kind, measure)
    table, columns = make_random_columns(rng, int(rng.integers(30, 90)), 3)
    assert_beam_matches_reference(rng, table, columns, strategy, kind, measure)


@pytest.mark.parametrize("name", COLUMN_TYPES)
def test_beam_matches_reference_for_column_type(name):
    rng = np.random.default_rng(len(name))
    table, columns = make_random_columns(rng, 80, 1, [name], cardinalities=[40])
    assert_beam_matches_reference(rng, table, columns, "lbfa", "Numeric", "z", depth=2)


@pytest.mark.parametrize("strategy", ["lbca", "lbcb", "lnca", "gbfa"])
def test_equal_width_bins_match_reference(strategy):
    """With few blocks, a column's extremes and the bin edges all lie inside multi-key blocks."""
    rng = make_rng(strategy)
    domains = {
        "with_infinities": [-np.inf, np.inf, None, *rng.normal(size=20)],
        "mostly_zero": [*[0.0] * 30, *rng.exponential(size=20)],
        "integers": list(map(float, range(13))),
        "never_finite": [-np.inf, np.inf, None],
    }
    columns = {name: [domain[i] for i in rng.integers(len(domain), size=120)] for name, domain in domains.items()}
    target_case = make_random_target_case(rng, 120, "Numeric", "z")
    case = SearchCase(pa.table(columns), [*columns.values()], target_case, strategy, binning="width", depth=3, top=60)
    with use_block_count(4):
        case.assert_matches_reference()


@pytest.mark.parametrize("strategy", STRATEGY_CODES)
def test_result_is_independent_of_block_count(strategy):
    """With a block per value, no block is expanded or excluded by a bound. With two, nearly all are expanded."""
    rng = np.random.default_rng(1)
    row_count = 400 if strategy == "lxfb" else 6000
    frame = pd.DataFrame(
        {"a": rng.normal(size=row_count), "b": rng.pareto(0.7, row_count), "c": rng.integers(0, 90, row_count)}
    )
    frame["d"] = np.where(rng.random(row_count) < 0.7, 0, rng.random(row_count))
    frame["y"] = rng.normal(size=row_count) + (frame.a > 0.5) * (frame.c < 40)
    results = []
    for block_count in (2, 30, row_count):
        with use_block_count(block_count):
            results.append(sqlsd.discover(frame, "y", strategy=strategy, width=8, top=30, prune=False).subgroups)
    pd.testing.assert_frame_equal(results[0], results[1], check_exact=True)
    pd.testing.assert_frame_equal(results[0], results[2], check_exact=True)


@pytest.mark.parametrize(("target", "measure"), [("y", "z"), ("y", "t"), ("y", "rank_z"), ("y > 1", "lift")])
def test_result_is_independent_of_threads_and_row_order(target, measure):
    rng = np.random.default_rng(2)
    table, _ = make_random_columns(rng, 30_000, 4, ["float64", "text", "decimal38", "date32"], cardinalities=[300])
    table = table.append_column("y", pa.array(rng.lognormal(size=len(table))))
    runs = [(table, 1), (table, 2), (table, 4), (table.take(rng.permutation(len(table))), 2)]
    expected, *other_results = (
        sqlsd.discover(source, target, measure=measure, threads=threads, width=10).subgroups for source, threads in runs
    )
    assert len(expected) > 0
    for actual in other_results:
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
