"""The columns and notes that describe the list of findings, and the options that limit it."""

import json
import signal
import threading
from itertools import count

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.findings import rounds
from sqlsd.results.formatting import LEAK_MARK
from tests.support.cli import run_cli
from tests.support.simulation import select_rows

ROW_COUNT = 3000


@pytest.fixture(scope="module")
def table():
    """The second cause lies within the first, and the third is small."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 10, (ROW_COUNT, 3)), columns=["a", "b", "c"])
    table["plan"] = rng.choice(["basic", "plus", "trial"], ROW_COUNT, p=[0.5, 0.49, 0.01])
    effects = 2 * (table.a >= 6) + 1.5 * ((table.a >= 6) & (table.b <= 2)) - 4 * (table.plan == "trial")
    return table.assign(y=(effects + rng.uniform(-2, 2, ROW_COUNT)).round().clip(-4, 5))


@pytest.fixture(scope="module")
def result(table):
    return sqlsd.discover(table, "y")


def compute_explained_shares(table, predicates, y):
    design = np.column_stack([np.ones(len(table)), *(select_rows(table, predicate) for predicate in predicates)])
    errors = [np.linalg.lstsq(design[:, : length + 2], y)[1].item() for length in range(len(predicates))]
    return 1 - np.array(errors) / (len(y) * y.var())


def list_limit_notes(result):
    return [note for note in result.notes if any(f"{name} = " in note for name in ("top", "depth", "min_size"))]


def test_explained_equals_least_squares_r_squared(table, result):
    expected = compute_explained_shares(table, result.subgroups.predicate, table.y.to_numpy())
    assert result.subgroups.explained.tolist() == pytest.approx(expected, rel=1e-6)


def test_explained_of_binary_target_equals_least_squares_r_squared(table):
    subgroups = sqlsd.discover(table, "y >= 2").subgroups
    assert len(subgroups) >= 2
    expected = compute_explained_shares(table, subgroups.predicate, (table.y >= 2).to_numpy(float))
    assert subgroups.explained.tolist() == pytest.approx(expected, rel=1e-6)


def test_within_is_rank_of_containing_subgroup(result):
    within = dict(zip(result.subgroups.description, result.subgroups.within.fillna(0), strict=True))
    assert within == {"a >= 6": 0, "a >= 6 AND b <= 2": 1, "plan = 'trial'": 0}


def test_new_columns_survive_storage(result, tmp_path):
    result.save(tmp_path / "r.duckdb")
    loaded = sqlsd.load(tmp_path / "r.duckdb")
    assert {"ci_low", "ci_high", "explained", "within", "is_leak"} <= set(loaded.subgroups)
    pd.testing.assert_frame_equal(loaded.subgroups, result.subgroups)
    assert str(loaded) == str(result)


def test_no_limit_is_named_if_none_binds(result):
    assert list_limit_notes(result) == []


def test_binding_top_is_named(table):
    result = sqlsd.discover(table, "y", top=1)
    assert len(result) == 1
    assert list_limit_notes(result) == ["The list is full at top = 1. There may be more findings."]


def test_binding_depth_is_named(table):
    result = sqlsd.discover(table.assign(y=table.c + 20 * ((table.a >= 6) & (table.b <= 2))), "y", depth=1, exclude="c")
    assert set(result.subgroups.depth) == {1}
    assert [note.split(" probably")[0] for note in list_limit_notes(result)] == ["depth = 1"]


def test_binding_min_size_is_named(table):
    result = sqlsd.discover(table, "y", min_size=100)
    assert result.subgroups["size"].min() >= 100
    assert [note.split(" probably")[0] for note in list_limit_notes(result)] == ["min_size = 100"]


@pytest.mark.parametrize(
    ("options", "constraint"),
    [
        ({"max_size": 500}, "size <= 500"),
        ({"direction": "low"}, "mean < table_mean"),
        ({"direction": "high"}, "mean > table_mean"),
        ({"min_quality": 15}, "quality >= 15"),
    ],
)
def test_findings_obey_option(table, result, options, constraint):
    assert not select_rows(result.subgroups, constraint).all()
    subgroups = sqlsd.discover(table, "y", **options).subgroups
    assert subgroups.significant.any()
    assert select_rows(subgroups, constraint).all()


def test_time_limit_returns_first_level(table):
    result = sqlsd.discover(table, "y", time_limit=0)
    assert not result.finished
    assert set(result.subgroups.depth) == {1}
    assert result[0].description in ("a >= 6", "a <= 5")
    assert "The run is unfinished: the time limit stopped it." in result.notes


@pytest.mark.usefixtures("default_sigint_handler")
def test_interrupt_keeps_findings_of_earlier_rounds(table, monkeypatch):
    round_numbers, search_table = count(1), rounds._search_table

    def interrupt_second_round(*arguments):
        if next(round_numbers) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return search_table(*arguments)

    monkeypatch.setattr(rounds, "_search_table", interrupt_second_round)
    result = sqlsd.discover(table, "y")
    assert (result.finished, result[0].description, result[0].significant) == (False, "a >= 6", True)
    assert "The run is unfinished: Ctrl-C stopped it." in result.notes


def test_leak_is_marked_and_other_findings_are_mined_without_it(table, tmp_path):
    result = sqlsd.discover(table.assign(status=np.where(table.y >= 2, "gone", "active")), "y >= 2")
    expected = sqlsd.discover(table, "y >= 2").subgroups
    assert result.subgroups.description.tolist() == ["status = 'gone'", *expected.description]
    assert result.subgroups.is_leak.tolist() == [True, *[False] * len(expected)]
    assert result.subgroups.explained.tolist() == pytest.approx([1, *expected.explained])
    (marked_line,) = (line for line in str(result).splitlines() if LEAK_MARK in line)
    assert "status = 'gone'" in marked_line
    result.report(tmp_path / "report.html")
    # Once in the summary, and once in the table.
    assert (tmp_path / "report.html").read_text("utf-8").count(f'<span class="tag">{LEAK_MARK}</span>') == 2


def test_strong_predictor_is_no_leak(table):
    result = sqlsd.discover(table.assign(price=3 * table.a + table.y), "price", columns=["a"], top=1)
    assert result.subgroups.is_leak.tolist() == [False]


@pytest.fixture(scope="module")
def coded_table():
    rng = np.random.default_rng(0)
    codes = rng.integers(1, 13, 1500)
    return pd.DataFrame({"lane": codes, "y": rng.random(1500) < 0.1 + 0.5 * np.isin(codes, [3, 4])})


@pytest.mark.parametrize(
    ("name", "categorical", "expected"),
    [
        ("lane", None, "3 <= lane <= 4"),
        ("lane", ["lane"], "lane IN (3, 4)"),
        ("store_id", None, "store_id IN (3, 4)"),
        ("store_id", [], "3 <= store_id <= 4"),
    ],
)
def test_categorical_decides_between_labels_and_ranges(coded_table, name, categorical, expected):
    result = sqlsd.discover(coded_table.rename(columns={"lane": name}), "y", categorical=categorical)
    assert result.subgroups.description.tolist() == [expected]


def test_categorical_rejects_unknown_column(coded_table):
    with pytest.raises(sqlsd.OptionError, match='Did you mean "lane"'):
        sqlsd.discover(coded_table, "y", categorical=["lame"])


def test_cli_accepts_categorical(coded_table, tmp_path, monkeypatch, capsys):
    coded_table.to_csv(path := tmp_path / "t.csv", index=False)
    arguments = ["mine", str(path), "--target", "y", "--categorical", "lane", "--format", "json"]
    status, output, _ = run_cli(arguments, monkeypatch, capsys)
    assert (status, [row["description"] for row in json.loads(output)]) == (0, ["lane IN (3, 4)"])
