"""The permutation test: each replicate against the reference miner, and the p-values that follow from them."""

import math
import signal
import threading
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations, count, cycle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlsd
from sqlsd.engine.encoding.permutation import Permuter
from sqlsd.mining import SEARCHES
from tests.reference.cases import MEASURES, SearchCase, make_random_target_case, make_rng
from tests.support.assertions import assert_same_subgroups
from tests.support.cost_models import use_cost_model
from tests.support.tables import make_simple_columns

ROW_COUNT = 36


def make_noise_case(kind="Numeric", measure="z", seed=0, **options):
    rng = make_rng(kind, seed)
    table, columns = make_simple_columns(rng, ROW_COUNT)
    return SearchCase(table, columns, make_random_target_case(rng, ROW_COUNT, kind, measure), **options)


def make_effect_table(row_count=200):
    rng = make_rng("planted")
    frame = pd.DataFrame({"a": rng.integers(0, 5, row_count), "b": rng.normal(size=row_count)})
    return frame.assign(y=rng.normal(size=row_count) + 3 * (frame.a == 0))


def fetch_null_maxima(result):
    return result.sql("SELECT quality FROM sqlsd.null_distribution ORDER BY copy").quality.to_numpy()


def spy_on_replicate_batches(monkeypatch, callback):
    """Call `callback` with the session and the seeds of each batch of replicates, before it is materialized."""
    materialize = Permuter.materialize_replicates

    def spy(self, session, seeds):
        callback(session, seeds)
        return materialize(self, session, seeds)

    monkeypatch.setattr(Permuter, "materialize_replicates", spy)


@pytest.fixture
def recorded_permutations(monkeypatch):
    """Collect, per replicate, which row's target each row got. Rows are indexed in the order of the first column.

    The replicates are in order only if the run has one thread.
    """
    permutations = []

    class RecordingPermuter(Permuter):
        def __init__(self, table, sums, *arguments):
            super().__init__(table, sums, *arguments)
            self.select = f"SELECT {', '.join(sums)}"
            self.original_targets = table.backend.fetch(f"{self.select} FROM {table.relation} ORDER BY v0")

        def materialize_replicates(self, session, seeds):
            replicates = super().materialize_replicates(session, seeds)
            for replicate_id in range(len(seeds)):
                query = f"{self.select} FROM {replicates.relation} WHERE replicate_id = {replicate_id} ORDER BY v0"
                targets = session.fetch(query)
                assert Counter(targets) == Counter(self.original_targets)
                indexes_by_target = defaultdict(list)
                for index, target in enumerate(self.original_targets):
                    indexes_by_target[target].append(index)
                permutations.append([indexes_by_target[target].pop() for target in targets])
            return replicates

    monkeypatch.setattr("sqlsd.mining.Permuter", RecordingPermuter)
    return permutations


def compute_reference_maxima(case, permutations, search="beam"):
    """Return the reference miner's best quality under each of `permutations`."""
    first_column, quality = np.array(case.columns[0]), case.target_case.quality

    def compute_maximum(row_permutation):
        source_rows = first_column.argsort()[np.array(row_permutation)[first_column]]
        target_case = replace(case.target_case, quality=lambda rows: quality(source_rows[rows].tolist()))
        return replace(case, target_case=target_case).compute_expected(search)[0].quality

    return list(map(compute_maximum, permutations))


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("kind", MEASURES)
def test_replicate_maxima_match_reference(kind, search, recorded_permutations):
    index = list(SEARCHES).index(search)
    measure, strategy = MEASURES[kind][index % len(MEASURES[kind])], ["lbfb", "gbfa", "lnca", "lbca"][index]
    case = make_noise_case(kind, measure, strategy=strategy, width=2, top=3, min_size=6)
    result = case.discover(search=search, permutations=3, threads=1)
    assert_same_subgroups(result, case.compute_expected(search))
    assert len(recorded_permutations) == 3
    assert fetch_null_maxima(result) == pytest.approx(compute_reference_maxima(case, recorded_permutations, search))


@pytest.mark.parametrize("search", SEARCHES)
def test_replicate_maxima_match_reference_across_batches(search, recorded_permutations):
    case = make_noise_case(depth=3, width=3, bins=3)
    with use_cost_model(replicate_rows_per_batch=2 * ROW_COUNT):
        result = case.discover(search=search, permutations=3, threads=1)
    assert fetch_null_maxima(result) == pytest.approx(compute_reference_maxima(case, recorded_permutations, search))


def test_p_values_follow_from_null_distribution():
    """A binary target has few possible qualities, so some replicates tie with the subgroups."""
    result = make_noise_case("Binary", "wracc", depth=1, top=20).discover(permutations=60, alpha=0.5)
    subgroups, maxima = result.subgroups, fetch_null_maxima(result)
    assert len(maxima) == 60
    assert np.isclose(maxima, subgroups.quality[0]).any()
    exceeding_counts = (maxima.round(9) >= subgroups.quality.round(9).to_numpy()[:, None]).sum(axis=1)
    assert subgroups.p_value.tolist() == pytest.approx((1 + exceeding_counts) / 61)
    expected_p_dfd = stats.norm.sf(subgroups.quality, maxima.mean(), maxima.std(ddof=1))
    assert subgroups.p_dfd.tolist() == pytest.approx(expected_p_dfd)
    assert subgroups.significant.tolist() == (subgroups.p_value <= 0.5).tolist()


@pytest.mark.parametrize(("permutation_count", "is_sufficient"), [(18, False), (19, True)])
def test_too_few_permutations_add_note(permutation_count, is_sufficient):
    result = sqlsd.discover(make_effect_table(), "y", depth=1, permutations=permutation_count)
    assert (result[0].p_value, result[0].significant) == (1 / (permutation_count + 1), is_sufficient)
    notes = [note for note in result.notes if "permutations" in note]
    expected_note = "With 18 permutations no p-value can reach alpha = 0.05. That takes at least 19."
    assert notes == ([] if is_sufficient else [expected_note])


def test_seed_determines_maxima_regardless_of_threads_and_row_order():
    def compute_maxima(frame, **options):
        return fetch_null_maxima(sqlsd.discover(frame, "y", depth=1, permutations=30, **options)).tolist()

    expected = compute_maxima(make_effect_table(), seed=1, threads=1)
    assert len(set(expected)) == 30
    assert compute_maxima(make_effect_table()[::-1], seed=1, threads=2) == expected
    assert not set(compute_maxima(make_effect_table(), seed=2)) & set(expected)


def test_weighted_rows_are_permuted_as_repeated_rows():
    rows = make_effect_table().assign(b=lambda frame: frame.b > 0, y=lambda frame: frame.y > 1)
    options = {"depth": 1, "permutations": 10, "prune": False}
    weighted = sqlsd.discover(rows.value_counts().reset_index(), "y", weight="count", **options)
    assert fetch_null_maxima(weighted) == pytest.approx(fetch_null_maxima(sqlsd.discover(rows, "y", **options)))


def test_replicate_without_subgroups_counts_as_lower_quality():
    """The measure t is undefined in every replicate in which both halves are constant."""
    frame = pd.DataFrame({"half": list("aabb"), "y": [1, 5, 1, 5]})
    result = sqlsd.discover(frame, sqlsd.Numeric("y"), measure="t", min_size=2, prune=False, permutations=20)
    finite_count = np.isfinite(fetch_null_maxima(result)).sum()
    assert 0 < finite_count < 20
    assert result[0].p_value == (1 + finite_count) / 21
    assert math.isnan(result[0].p_dfd)


def test_parallel_sessions_give_same_maxima(monkeypatch):
    options, sessions = {"depth": 2, "permutations": 7}, set()
    expected = sqlsd.discover(make_effect_table(), "y", threads=1, **options)
    spy_on_replicate_batches(monkeypatch, lambda session, _: sessions.add(session))
    actual = sqlsd.discover(make_effect_table(), "y", threads=3, memory_limit="4GB", **options)
    assert len(sessions) == 3
    assert fetch_null_maxima(actual).tolist() == fetch_null_maxima(expected).tolist()


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("threads", [1, 2])
def test_interrupted_run_uses_completed_replicates(monkeypatch, threads):
    batch_numbers = count(1)

    def interrupt_sixth_batch(*_):
        if next(batch_numbers) == 6:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    spy_on_replicate_batches(monkeypatch, interrupt_sixth_batch)
    result = sqlsd.discover(make_effect_table(), "y", depth=1, permutations=1000, threads=threads)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("sqlsd")]
    completed_count = len(fetch_null_maxima(result))
    assert not result.finished
    assert result[0].p_value == 1 / (completed_count + 1)
    assert f"The run is unfinished: Ctrl-C stopped it after {completed_count} of 1000 permutations." in result.notes


def test_permutations_are_uniformly_distributed():
    """The targets are powers of 2, so the quality of the first half identifies which three of them it has."""
    y = 2 ** np.arange(6)
    frame = pd.DataFrame({"x": list("aaabcd"), "y": y})
    options = {"measure": "deviation", "direction": "high", "depth": 1}
    result = sqlsd.discover(frame, "y", min_size=3, permutations=300, prune=False, **options)
    counts = Counter(np.round((fetch_null_maxima(result) + y.mean()) * 3))
    assert set(counts) == set(map(sum, combinations(y, 3)))
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_false_positive_rate_equals_alpha(recorded_permutations):
    """On noise, the best subgroup's p-value is uniform over 0.1, 0.2, ..., 1. Odd seeds run without pruning."""
    kinds_and_measures = cycle([("Numeric", "z"), ("Ranking", "lwnorm"), ("Numeric", "t")])
    run_count, alpha, p_values = 30, 0.2, []
    for seed in range(run_count):
        case, prune = make_noise_case(*next(kinds_and_measures), seed, depth=1), seed % 2 == 0
        recorded_permutations.clear()
        result = case.discover(permutations=9, alpha=alpha, seed=seed, prune=prune, threads=1)
        maxima = fetch_null_maxima(result) if prune else compute_reference_maxima(case, recorded_permutations)
        expected_p_value = (1 + sum(maximum >= result[0].quality - 1e-9 for maximum in maxima)) / 10
        assert result[0].p_value == pytest.approx(expected_p_value)
        assert result.subgroups.significant.any() == (expected_p_value <= alpha)
        p_values.append(expected_p_value)
    assert stats.binomtest(sum(p_value <= alpha for p_value in p_values), run_count, alpha).pvalue > 0.01
    assert stats.ttest_1samp(p_values, 0.55).pvalue > 0.01
