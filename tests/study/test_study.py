"""The strategy study against separate runs and SciPy."""

import json
import math
import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import sqlsd
from sqlsd.study import runner, statistics
from sqlsd.study.checkpoint import StudyCheckpoint
from tests.reference.cases import STRATEGY_CODES, make_hypothesis_settings, make_rng

OPTIONS = {"width": 3, "min_size": 5}
GRID = {"strategies": ["lbfb", "lbca", "gnca"], "bins": [2, 4], "depths": [1, 2], **OPTIONS}


def make_table(seed):
    rng = make_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    return frame.assign(y=frame.a * frame.b + rng.normal(size=60))


TASKS = {"numeric": (make_table(0), "y"), "binary": (make_table(1), "y > 0")}


@pytest.fixture(scope="module")
def stored_study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.duckdb"
    return sqlsd.compare(TASKS, out=path, **GRID), path


def drop_seconds(frame):
    return frame.drop(columns="seconds", errors="ignore")


def assert_equals_separate_runs(results, tasks):
    for row in results.itertuples():
        bins = None if pd.isna(row.bins) else row.bins
        options = {"search": row.search, "strategy": row.strategy, "bins": bins, "depth": row.depth}
        result = sqlsd.discover(*tasks[row.task], prune=False, **options, **OPTIONS)
        qualities = result.subgroups.quality
        assert json.loads(row.qualities) == pytest.approx(qualities.tolist())
        assert (row.top1, row.top10) == pytest.approx((qualities[0], qualities.mean()))
        assert row.entropy == pytest.approx(result._tables.run["joint_entropy"])


def test_beam_results_equal_separate_runs(stored_study):
    results = stored_study[0].results
    assert len(results) == 2 * (1 + 2 + 2) * 2
    assert_equals_separate_runs(results[results.task == "binary"], TASKS)


def test_other_searches_equal_separate_runs():
    searches = ["beam", "best-first", "complete", "cbss"]
    grid = {"strategies": "gbfa", "bins": 3, "depths": [3, 1], "searches": searches}
    results = sqlsd.compare(*TASKS["numeric"], **grid, **OPTIONS).results
    assert len(results) == 8
    assert_equals_separate_runs(results, {"table": TASKS["numeric"]})


def test_compare_defaults_to_all_supported_strategies():
    results = sqlsd.compare(make_table(0), sqlsd.Distribution("round(y)"), bins=3, depths=1).results
    assert [name[-4:] for name in results.strategy] == [code for code in STRATEGY_CODES if code != "lxfb"]


def test_best_bins_breaks_ties_by_bin_count():
    results = pd.DataFrame({"bins": [5, 2, 3, 4], "top1": [0.1 + 0.2, math.nan, 0.2, 0.3]})
    results = results.assign(task="t", search="beam", depth=1, strategy="3-lbca")
    assert statistics.select_best_bins(results).bins.tolist() == [4]


def test_mann_whitney_matches_scipy(stored_study):
    study, _ = stored_study
    top_qualities = study.best_bins.set_index(["task", "depth", "strategy"]).qualities.map(json.loads)
    assert len(study.mann_whitney) == 2 * 2 * 6
    for row in study.mann_whitney.itertuples():
        one, other = (
            np.round(top_qualities[row.task, row.depth, name], 9) for name in (row.strategy, row.other_strategy)
        )
        assert row.u == sum((a > b) + (a == b) / 2 for a in one for b in other)
        assert row.p_value == pytest.approx(stats.mannwhitneyu(one, other).pvalue)


def compute_ranks_and_test(qualities):
    rows = [(task, strategy, top1) for (task, strategy), top1 in np.ndenumerate(qualities)]
    best = pd.DataFrame(rows, columns=["task", "strategy", "top1"]).astype({"strategy": str})
    ranks, tests = statistics.rank_strategies(best.assign(search="beam", depth=1), 0.05)
    return ranks.sort_values("strategy").mean_rank.tolist(), tests.iloc[0]


@make_hypothesis_settings(15)
@given(arrays(int, st.tuples(st.integers(2, 7), st.integers(3, 6)), elements=st.integers(0, 5)))
def test_mean_ranks_and_friedman_match_scipy(qualities):
    assume(len(np.unique(stats.rankdata(qualities, axis=1), axis=0)) > 1)
    (tasks, strategies), (ranks, test) = qualities.shape, compute_ranks_and_test(qualities)
    assert ranks == pytest.approx(stats.rankdata(-qualities, axis=1).mean(axis=0))
    chi2 = stats.friedmanchisquare(*qualities.T).statistic
    f = (tasks - 1) * chi2 / (tasks * (strategies - 1) - chi2)
    p_value = stats.f.sf(f, strategies - 1, (strategies - 1) * (tasks - 1))
    assert (test.chi2, test.f, test.p_value) == pytest.approx((chi2, f, p_value))


def test_friedman_handles_degenerate_inputs():
    assert compute_ranks_and_test([[1, 2, 3], [4, 5, 6]])[1].f == math.inf
    assert math.isnan(compute_ranks_and_test([[1, 1, 1], [2, 2, 2]])[1].p_value)
    assert math.isnan(compute_ranks_and_test([[1, 2, 3]])[1].critical_difference)


def test_strategy_without_subgroup_ranks_last():
    assert compute_ranks_and_test([[math.nan, -1, 2], [math.nan, 5, 4]])[0] == [3, 1.5, 1.5]


@pytest.mark.parametrize(("strategies", "tasks", "expected"), [(10, 6, 5.531), (9, 7, 4.541)])
def test_critical_difference_matches_published_value(strategies, tasks, expected):
    assert round(statistics.compute_critical_difference(strategies, tasks), 3) == expected


def test_compare_stores_all_tables(stored_study):
    study, path = stored_study
    for name in ("results", "best_bins", "mean_ranks", "friedman", "mann_whitney"):
        query, expected = f"SELECT * EXCLUDE (run) FROM sqlsd.study_{name}", getattr(study, name)
        with duckdb.connect(str(path), read_only=True) as connection:
            pd.testing.assert_frame_equal(connection.sql(query).df(), expected, check_dtype=False)
        pd.testing.assert_frame_equal(study.sql(query), expected, check_dtype=False)
    assert "Friedman" in str(study)


def test_compare_resumes_after_interrupt(stored_study, tmp_path, monkeypatch):
    add, added = StudyCheckpoint.add_result, []

    def add_until_interrupted(checkpoint, row):
        add(checkpoint, row)
        added.append(row)
        if len(added) == 13:
            raise KeyboardInterrupt

    monkeypatch.setattr(StudyCheckpoint, "add_result", add_until_interrupted)
    first = sqlsd.compare(TASKS, out=tmp_path / "study.duckdb", **GRID)
    assert (first.finished, len(first.results)) == (False, 13)
    assert "Unfinished" in str(first)
    second = sqlsd.compare(TASKS, out=tmp_path / "study.duckdb", **GRID)
    assert (second.finished, len(added)) == (True, 20)
    pd.testing.assert_frame_equal(second.results[:13], first.results)
    pd.testing.assert_frame_equal(drop_seconds(second.results), drop_seconds(stored_study[0].results))


def test_compare_writes_checkpoints(tmp_path, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(runner, "WRITE_INTERVAL_SECONDS", 0)
    monkeypatch.setitem(runner.SEARCHES, "complete", raise_memory_error)
    with pytest.raises(MemoryError):
        sqlsd.compare(TASKS, out=tmp_path / "s.duckdb", strategies="lbfb", searches=["beam", "complete"])
    assert StudyCheckpoint(tmp_path / "s.duckdb", "study").build_results_frame().depth.tolist() == [1, 2, 3]


@pytest.mark.parametrize("searches", ["beam", "complete"])
def test_time_limit_marks_study_unfinished(searches):
    study = sqlsd.compare(TASKS, time_limit=0, searches=searches, **GRID | {"depths": 2})
    assert not study.finished
    assert "Unfinished" in str(study)


@pytest.mark.parametrize(
    ("tasks", "options"),
    [
        ({"numeric": (make_table(2), "y")}, {}),
        ({"numeric": (make_table(0).eval("y = y * 2"), "y")}, {}),
        ({"numeric": (make_table(0), "-y")}, {}),
        (TASKS, {"width": 4}),
    ],
)
def test_compare_rejects_resume_with_other_data_or_settings(stored_study, tmp_path, tasks, options):
    path = shutil.copy(stored_study[1], tmp_path)
    with pytest.raises(sqlsd.StorageError, match="other data or settings"):
        sqlsd.compare(tasks, out=path, **GRID | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 2}, "depths"),
        ({"prune": True}, "do not apply"),
        ({"strategies": []}, "at least one"),
        ({"strategies": ["lbcx"]}, "lbcx"),
        ({"bins": [1, 2]}, "at least 2"),
        ({"target": ["y", "y"]}, "one for each"),
    ],
)
def test_compare_rejects_invalid_options(options, message):
    with pytest.raises(sqlsd.OptionError, match=message):
        sqlsd.compare(make_table(0), **{"target": "y"} | options)


def test_plot_of_empty_study_raises_option_error():
    study = sqlsd.compare([], "hit")
    with pytest.raises(sqlsd.OptionError, match="no results to plot"):
        study.plot()
