"""Complete, best-first and cover-based search against the reference miner, and early termination."""

import math
import signal
from collections import Counter
from dataclasses import replace
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.refinement.batch import RefinementBatch
from sqlsd.mining import SEARCHES
from sqlsd.search import exhaustive
from sqlsd.search.monitor import RunMonitor
from sqlsd.settings import Settings
from tests.reference.cases import (
    MEASURES,
    STRATEGIES_AND_KINDS,
    STRATEGY_CODES,
    SearchCase,
    choose_measure,
    make_hypothesis_settings,
    make_random_target_case,
    make_rng,
)
from tests.support.assertions import assert_same_subgroups
from tests.support.cost_models import use_cost_model
from tests.support.environment import mark_thorough
from tests.support.tables import make_random_columns, make_simple_columns

# (strategy, kind) pairs that cover every strategy and every kind of target. They get the deeper searches.
COVERING_PAIRS = [(code, "Numeric" if code == "lxfb" else kind) for code, kind in zip(STRATEGY_CODES, cycle(MEASURES))]


def make_random_case(rng, strategy, kind, depth):
    row_count = int(rng.integers(30, 50))
    table, columns = make_random_columns(rng, row_count, 3, cardinalities=(3, 5) if strategy == "lbfa" else (3, 8))
    target_case = make_random_target_case(rng, row_count, kind, choose_measure(strategy, kind))
    return SearchCase.with_random_options(rng, table, columns, target_case, strategy, depth)


def make_simple_case(**options):
    rng = make_rng("plain")
    table, columns = make_simple_columns(rng, 60)
    return SearchCase(table, columns, make_random_target_case(rng, 60, "Binary", "wracc"), depth=3, **options)


def disable_subtree_bounds(monkeypatch):
    monkeypatch.setattr(exhaustive, "compute_subtree_bounds", lambda _, parents, *sizes: [math.inf] * len(parents))


def spy_on_batches(monkeypatch, callback):
    """Call `callback` with each batch of parents that a search is about to refine."""
    initialize = RefinementBatch.__init__

    def spy(self, config, parents, *arguments):
        callback(parents)
        initialize(self, config, parents, *arguments)

    monkeypatch.setattr(RefinementBatch, "__init__", spy)


@pytest.mark.parametrize(
    ("strategy", "kind"), [pair if pair in COVERING_PAIRS else mark_thorough(*pair) for pair in STRATEGIES_AND_KINDS]
)
def test_exhaustive_searches_match_reference(strategy, kind, monkeypatch):
    case = make_random_case(make_rng(strategy, kind), strategy, kind, 3 if (strategy, kind) in COVERING_PAIRS else 2)
    expected = case.compute_expected("complete")
    results = [case.discover(search="complete"), case.discover(search="best-first")]
    disable_subtree_bounds(monkeypatch)
    results.append(case.discover(search="complete"))
    for result in results:
        assert result.finished
        assert_same_subgroups(result, expected)


@pytest.mark.parametrize("search", ["best-first", "complete"])
@make_hypothesis_settings(2)
@given(seed=st.integers(0, 10**6), uses_bounds=st.booleans())
def test_exhaustive_result_is_independent_of_batch_size(search, seed, uses_bounds):
    """With small batches, a description is often reached at a greater depth before it is reached at a lesser one."""
    rng = make_rng(seed)
    target_case = make_random_target_case(rng, 30, "Numeric", "z")
    case = SearchCase(*make_simple_columns(rng, 30), target_case, bins=3, depth=4, top=25, min_size=6)
    with use_cost_model(parents_per_batch=10), pytest.MonkeyPatch.context() as monkeypatch:
        if not uses_bounds:
            disable_subtree_bounds(monkeypatch)
        case.assert_matches_reference(search)


def test_subtree_bounds_reduce_refined_parent_count(monkeypatch):
    case, refined_parents = make_simple_case(top=1), []
    spy_on_batches(monkeypatch, refined_parents.extend)
    case.assert_matches_reference("complete")
    count_with_bounds = len(refined_parents)
    refined_parents.clear()
    disable_subtree_bounds(monkeypatch)
    case.assert_matches_reference("complete")
    assert count_with_bounds < len(refined_parents)


def test_best_first_refines_highest_quality_parents_first(monkeypatch):
    case, batches = make_simple_case(), []
    spy_on_batches(monkeypatch, batches.append)
    with use_cost_model(parents_per_batch=3):
        case.discover(search="best-first", depth=2)
    expected = replace(case, depth=1, top=3).compute_expected()
    assert [parent.quality for parent in batches[1]] == pytest.approx([subgroup.quality for subgroup in expected])


@pytest.mark.parametrize(("strategy", "kind"), COVERING_PAIRS)
def test_cbss_matches_greedy_selection(strategy, kind):
    make_random_case(make_rng("cbss", strategy), strategy, kind, 3).assert_matches_reference("cbss")


def test_cbss_result_is_independent_of_batch_size():
    with use_cost_model(row_classes_per_batch=25, max_inline_edge_count=4):
        make_simple_case().assert_matches_reference("cbss")


def test_cbss_ranks_negative_qualities_last():
    target_case = make_random_target_case(make_rng(0), 60, "Ranking", "rwcov")
    case = replace(make_simple_case(top=12), depth=1, target_case=target_case)
    assert case.assert_matches_reference("cbss")[-1].quality < 0


@pytest.mark.parametrize(("search", "top"), [("beam", 1), ("beam", 15), ("cbss", 10)])
def test_joint_entropy_uses_top_ten_subgroups(search, top):
    case = make_simple_case(top=top)
    top_ten = case.compute_expected(search)[:10]
    pattern_counts = Counter(tuple(row in subgroup.rows for subgroup in top_ten) for row in range(60))
    (entropy,) = case.discover(search=search).sql("SELECT joint_entropy FROM sqlsd.runs").joint_entropy
    assert entropy == pytest.approx(stats.entropy(list(pattern_counts.values()), base=2))


def assert_stopped_early(result, cause, expected):
    assert not result.finished
    assert f"The run is unfinished: {cause} stopped it." in result.notes
    assert "unfinished" in str(result).lower()
    assert_same_subgroups(result, expected)


@pytest.mark.parametrize("search", SEARCHES)
def test_time_limit_returns_partial_result(search):
    case = make_simple_case()
    result = case.discover(search=search, time_limit=0)
    assert_stopped_early(result, "the time limit", replace(case, depth=1).compute_expected(search))


def test_unreached_time_limit_has_no_effect():
    case = make_simple_case()
    result = case.discover(search="best-first", time_limit=3600)
    assert result.finished
    assert_same_subgroups(result, case.compute_expected("complete"))


def test_time_limit_interrupts_running_query():
    def run_endless_query(backend):
        yield 0.0
        backend.fetch(f"SELECT max(hash(range)) FROM range({10**15})")

    with DuckDBBackend(threads=1) as backend, RunMonitor(Settings(time_limit=0.2)) as monitor:
        assert not monitor.run_stage("Searching", run_endless_query(backend), backend)
        assert monitor.stopped_by == "the time limit"
        assert backend.fetch("SELECT 1") == [(1,)]


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("search", SEARCHES)
def test_sigint_returns_partial_result(search, monkeypatch):
    spy_on_batches(monkeypatch, lambda parents: parents[0].depth and signal.raise_signal(signal.SIGINT))
    case = make_simple_case()
    assert_stopped_early(case.discover(search=search), "Ctrl-C", replace(case, depth=1).compute_expected(search))


def test_queue_overflow_returns_partial_result(monkeypatch):
    monkeypatch.setattr(exhaustive, "MAX_QUEUE_SIZE", 5)
    case = make_simple_case()
    result = case.discover(search="best-first")
    assert_stopped_early(result, "the limit of 5 waiting subgroups", replace(case, depth=1).compute_expected())
