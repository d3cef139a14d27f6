"""Every layout of a ranking gives the result of a column of ranks per label, or one error."""

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.targets.ranking import consensus as preferences
from tests.support.cli import run_cli

LABELS = ["Design", "Price", "Speed", "Support"]
PHRASES = ["Design, look and feel", "Price < 5 = cheap", "Speed > all", "Support's hours"]
POSITIONS = ["Rank1", "Rank2", "Rank3", "Rank4"]
ROW_COUNT = 240
AGES = np.random.default_rng(0).integers(18, 60, ROW_COUNT)
_COSTS = np.random.default_rng(1).normal([2, 0, 0.5, 1], size=(ROW_COUNT, 4))
RANKS = (_COSTS - np.outer(AGES <= 30, [3, 0, 0, 0])).argsort().argsort() + 1


def build_orders(labels=LABELS, length=4):
    return np.array(labels)[RANKS.argsort()][:, :length].tolist()


def build_table(values, names):
    return pd.DataFrame(values, columns=names).assign(age=AGES)


def discover_ranking(values, names, **arguments):
    return sqlsd.discover(build_table(values, names), sqlsd.Ranking(names, **arguments), depth=1)


def assert_matches_ranks(result, labels=LABELS, length=4):
    expected = discover_ranking(np.where(length >= RANKS, RANKS, np.nan), labels)
    assert (result[0].description, result[0].finding) == ("age <= 30", f"{labels[0]} ranks higher")
    for name in ("subgroups", "preferences"):
        pd.testing.assert_frame_equal(result._tables.frames[name], expected._tables.frames[name])


@pytest.mark.parametrize("names", [POSITIONS, ["best", "next", "later", "worst"]])
def test_ranking_reads_position_columns(names):
    result = discover_ranking(build_orders(PHRASES), names)
    assert_matches_ranks(result, PHRASES)
    assert any("as positions" in note for note in result.notes)


@pytest.mark.parametrize("blank", [None, " "])
def test_ranking_skips_empty_positions(blank):
    orders = [[*order, blank] for order in build_orders(length=3)]
    assert_matches_ranks(discover_ranking(orders, POSITIONS), length=3)


def test_ranking_orders_positions_by_name():
    table = build_table(build_orders(), POSITIONS)
    assert_matches_ranks(sqlsd.discover(table, sqlsd.Ranking(POSITIONS[::-1]), depth=1))


@pytest.mark.parametrize(
    ("serialize", "labels"),
    [
        *((delimiter.join, LABELS) for delimiter in [",", " ", "|", "\n", " -> "]),
        (lambda order: ";".join(order) + ";", PHRASES),
        (", ".join, ["Design work", "Low price", "Speed of work", "Support"]),
        (" > ".join, ["Design, look", "Price; tax", "Speed", "Support"]),
        (str, LABELS),
    ],
)
def test_ranking_reads_delimited_lists(serialize, labels):
    assert_matches_ranks(discover_ranking(list(map(serialize, build_orders(labels))), ["order"]), labels)


@pytest.mark.parametrize(
    "ordinals",
    [
        ["1st choice", "2nd choice", "3rd choice", "4th choice"],
        ["First", "2nd", "Rank 3", "#4"],
        ["1 (best)", "2", " 3 ", "10"],
    ],
)
def test_ranking_reads_ordinals(ordinals):
    assert_matches_ranks(discover_ranking(np.array(ordinals)[RANKS - 1], LABELS))


@pytest.mark.parametrize(
    ("values", "names", "message"),
    [
        ([["a", "b"], ["b", "b"]], ["x", "y"], '"b, b" in x, y is malformed'),
        ([["1st", "2nd"], ["1st", "skipped"]], ["x", "y"], 'one is "skipped"'),
        ([["Choice 1", "Choice 2"], ["Choice 2", "Choice 1"]], POSITIONS[:2], "named like positions"),
        (["a;b;c", "c;a;b", "b,a"], ["order"], "second delimiter"),
        (["a;b;c", "c;a;b", "b=a;c"], ["order"], "seems to be a tie"),
        (["a;b;c", "a;c", "b"], ["order"], "multiple-choice"),
        (["New York Rome Oslo", "Oslo Rome New York"], ["order"], '"New York" seems to be one label'),
        (["[[a, b], [c]]", "[[c], [a, b]]"], ["order"], "nested list"),
        (["a < b", "b < a"], ["order"], "malformed"),
    ],
)
def test_ranking_rejects_ambiguous_values(values, names, message):
    with pytest.raises(sqlsd.TargetError, match=message):
        discover_ranking((values * ROW_COUNT)[:ROW_COUNT], names)


def test_ranking_rejects_ordinals_as_scores():
    with pytest.raises(sqlsd.TargetError, match="is for scores"):
        discover_ranking(np.array(["1st", "2nd", "3rd", "4th"])[RANKS - 1], LABELS, best="high")


def test_ranking_notes_numbers_in_position_columns():
    assert any("concat_ws" in note for note in discover_ranking(RANKS, POSITIONS).notes)
    target = sqlsd.Ranking(f"concat_ws('>', {', '.join(POSITIONS)})")
    result = sqlsd.discover(build_table(RANKS.argsort() + 1, POSITIONS), target, depth=1)
    assert_matches_ranks(result, ["1", "2", "3", "4"])


@pytest.mark.parametrize("names", [POSITIONS, ["order"]])
def test_ranking_layout_survives_storage(names, tmp_path):
    def build_source(orders):
        if names == POSITIONS:
            return build_table([(order + [None])[:4] for order in orders], names)
        return build_table(list(map(";".join, orders)), names)

    table = build_source(build_orders())
    sqlsd.discover(table, sqlsd.Ranking(names), depth=1, out=tmp_path / "result.duckdb")
    loaded = sqlsd.load(tmp_path / "result.duckdb", source=table)
    assert len(loaded[0].rows()) == (AGES <= 30).sum()
    assert loaded[0].explain().condition.tolist() == ["age <= 30"]
    without_label = [[label for label in order if label != "Price"] for order in build_orders()]
    assert loaded.evaluate(build_source(without_label)).holds[0]
    results = [
        sqlsd.discover(source, sqlsd.Distribution(sqlsd.Ranking(columns)), depth=1).subgroups
        for source, columns in [(table, names), (build_table(RANKS, LABELS), LABELS)]
    ]
    pd.testing.assert_frame_equal(*results)


def test_cli_reads_position_columns(tmp_path, monkeypatch, capsys):
    build_table(build_orders(), POSITIONS).to_csv(path := tmp_path / "survey.csv", index=False)
    monkeypatch.setenv("COLUMNS", "200")
    status, output, _ = run_cli(["mine", str(path), "--ranking", ",".join(POSITIONS)], monkeypatch, capsys)
    assert status == 0
    assert "Design ranks higher" in output


@pytest.mark.parametrize(
    ("sentinel", "length"), [(0, 2), (0, 1), (-99, 2), (-1, 3), (0, np.arange(ROW_COUNT)[:, None] % 2 + 3)]
)
def test_ranking_rejects_undeclared_sentinel(sentinel, length):
    with pytest.raises(sqlsd.TargetError, match=f"unranked={sentinel}"):
        discover_ranking(np.where(length >= RANKS, RANKS, sentinel), LABELS)


@pytest.mark.parametrize(
    ("values", "arguments"),
    [
        (RANKS - 1, {}),
        (RANKS - 2, {}),
        (np.where(RANKS == 2, 0, RANKS - 1), {}),
        ((RANKS - 1) // 2, {}),
        (np.maximum(RANKS - 2, 0), {"unranked": -1}),
        (np.maximum(3 - RANKS, 0), {"best": "high"}),
    ],
)
def test_ranking_accepts_values_below_one(values, arguments):
    assert discover_ranking(values, LABELS, **arguments)[0].finding == "Design ranks higher"


def test_details_name_label_with_largest_rank_change():
    """The changes of label a are the largest, but almost cancel."""
    differences = [0.5, -0.45, 0, 0, 0.1, 0.2]
    values = np.array([[*differences, *differences, *np.zeros(12)]])
    assert preferences.build_details(values, "abcd", by_pair=False).columns["finding"] == ["c ranks higher"]
