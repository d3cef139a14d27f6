"""Ranking targets against de Sá and others (2018), brute force and SciPy."""

import math
from itertools import combinations, groupby, product

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

import sqlsd
from sqlsd.targets.ranking import consensus as preferences
from tests.reference.cases import (
    MEASURES,
    SearchCase,
    make_hypothesis_settings,
    make_random_ranks,
    make_rank_columns,
    make_ranking_target_case,
    make_rng,
)
from tests.reference.miner import Miner
from tests.reference.targets import (
    compute_consensus_ranks,
    compute_preference_matrix,
    make_ranking_quality,
)
from tests.support.assertions import assert_same_subgroups, fetch_selected_values
from tests.support.datasets import DATA_DIRECTORY
from tests.support.environment import requires_datasets
from tests.support.tables import make_simple_columns

WORKED_RANKS = [(4, 3, 1, 2), (3, 2, 1, 4), (1, 4, 2, 3), (1, 3, 2, 4)]
WORKED_QUALITIES = {
    "rwnorm": 0.75,
    "lwnorm": 0.530330,
    "pwmax": 0.353553,
    "rwcov": -0.235702,
    "rwnorm_mode": 0.707107,
}
PAPER_OPTIONS = {"strategy": "lbca", "bins": 8, "min_size": 10, "prune": False}


def make_ranking_case(rng, ranks, measure, **options):
    return SearchCase(*make_simple_columns(rng, len(ranks)), make_ranking_target_case(ranks, measure), **options)


def discover_halves(rankings, target=None, **options):
    """Mine a table whose only descriptor separates its halves. Return the result and the second half."""
    table = pa.table(rankings)
    target = target or sqlsd.Ranking(table.column_names)
    table = table.append_column("last", pa.array(np.arange(len(table)) >= len(table) / 2))
    result = sqlsd.discover(table, target, min_size=1, prune=False, **options)
    (half,) = (subgroup for subgroup in result if result.data.filter(subgroup.predicate).df()["last"].all())
    return result, half


def fetch_preferences(result, subgroup):
    return result.sql(f"FROM sqlsd.preferences WHERE rank = {subgroup.rank} ORDER BY label, other_label")


@pytest.mark.parametrize(("measure", "quality"), WORKED_QUALITIES.items())
def test_measure_matches_worked_example(measure, quality):
    _, half = discover_halves(make_rank_columns(WORKED_RANKS), measure=measure)
    assert half.quality == pytest.approx(quality, abs=1e-6)
    assert make_ranking_quality(WORKED_RANKS, measure)([2, 3]) == pytest.approx(quality, abs=1e-6)


def test_matrices_match_worked_example():
    result, half = discover_halves(make_rank_columns(WORKED_RANKS))
    assert fetch_preferences(result, half).table_entry.tolist() == [0, 0, 0.5, -1, 0, 1]
    assert fetch_preferences(result, half).subgroup_entry.tolist() == [1, 1, 1, -1, 0, 1]
    assert fetch_preferences(result, half).difference.tolist() == [1, 1, 0.5, 0, 0, 0]
    assert half.finding == "label_0 ranks higher"
    assert half.table_consensus == "label_2 > label_0 > label_1 > label_3"


def load_paper_table(name):
    """Return the descriptor columns and the rank columns."""
    table = duckdb.read_parquet(str(DATA_DIRECTORY / f"{name}.parquet")).df().drop(columns="ranking")
    ranks = table.filter(like="rank_")
    return table.drop(columns=ranks.columns), ranks


def discover_paper_table(name, **options):
    descriptors, ranks = load_paper_table(name)
    table = descriptors.join(ranks).assign(row=range(len(ranks)))
    return sqlsd.discover(table, sqlsd.Ranking(list(ranks)), exclude=["row"], **PAPER_OPTIONS | options)


@requires_datasets
@pytest.mark.parametrize(
    ("name", "options", "rows", "size", "quality"),
    [
        ("german-elections-2005", {"measure": "pwmax", "depth": 1}, "region = 'East'", 87, 0.345203),
        ("german-elections-2009", {"measure": "pwmax", "depth": 1}, "region = 'East'", 87, 0.343741),
        ("german-elections-2009", {"measure": "lwnorm", "depth": 2}, "region = 'East'", 86, 0.577905),
        (
            "german-elections-2009",
            {"measure": "lwnorm", "depth": 2, "prune": True},
            "region = 'East'",
            87,
            0.577532,
        ),
        ("algae", {"measure": "lwnorm", "depth": 2, "width": 30}, "cl <= 11.867 AND po4 <= 59", 90, 0.393747),
        ("cpu-small", {"measure": "rwnorm_mode", "depth": 1}, "A4 >= -0.223541", 4099, 2.000732),
    ],
)
def test_ranking_reproduces_published_findings(name, options, rows, size, quality):
    result = discover_paper_table(name, **options)
    assert (result[0].size, result[0].quality) == (size, pytest.approx(quality, abs=1e-6))
    assert set(fetch_selected_values(result, result[0].predicate)) <= set(fetch_selected_values(result, rows))
    if (name, options["measure"]) == ("german-elections-2005", "pwmax"):
        assert result[0].finding == "rank_left gains on rank_fdp"


@requires_datasets
def test_wide_beam_exceeds_published_algae_quality():
    descriptors, ranks = load_paper_table("algae")
    columns = [descriptors[name].tolist() for name in descriptors]
    expected = Miner(columns, make_ranking_quality(ranks, "lwnorm"), "lbca", 10, 284).run_search(2, 100, 3)
    result = discover_paper_table("algae", measure="lwnorm", depth=2, top=3)
    assert_same_subgroups(result, expected)
    assert (result[0].description, result[0].size) == ("po4 <= 61.5 AND chla <= 4", 99)
    assert result[0].quality == pytest.approx(0.395785, abs=1e-6)
    assert result[2].description == "cl <= 11.867 AND po4 <= 59"


@pytest.mark.parametrize(
    ("ties", "gaps", "labels"), [(False, False, 4), (True, False, 2), (False, True, 3), (True, True, 5)]
)
@pytest.mark.parametrize("measure", MEASURES["Ranking"])
def test_ranking_measure_matches_reference(measure, ties, gaps, labels, monkeypatch):
    # With few blocks, a bound that is too low loses a subgroup.
    monkeypatch.setattr("sqlsd.engine.cost_model.CostModel.choose_block_count", lambda *_: 5)
    rng = make_rng(measure, ties, gaps)
    make_ranking_case(rng, make_random_ranks(rng, 50, labels, ties, gaps), measure).assert_matches_reference()


@make_hypothesis_settings(15)
@given(
    st.lists(
        st.lists(st.sampled_from([1, 2, 3, math.nan]), min_size=3, max_size=3).filter(np.nansum),
        min_size=4,
        max_size=9,
    ),
    st.sampled_from(MEASURES["Ranking"]),
)
def test_ranking_matches_reference_on_tiny_tables(ranks, measure):
    assume(len({format_ranking(row) for row in ranks}) > 1 and any(len(list_tie_groups(row)) > 1 for row in ranks))
    case = make_ranking_case(make_rng(), ranks, measure, strategy="lbfa", depth=1, top=100, min_size=1)
    case.assert_matches_reference()


@pytest.mark.parametrize("strategy", ["lbca", "lbcb", "lnca", "gbfa", "gnca"])
def test_equal_width_binning_matches_reference(strategy):
    rng = make_rng(strategy)
    lists = {"skewed": rng.exponential(size=70).tolist(), "integer": (rng.integers(0, 9, 70) ** 2).tolist()}
    lists["skewed"][:5] = [None] * 5
    target_case = make_ranking_target_case(make_random_ranks(rng, 70, 3), "rwnorm")
    case = SearchCase(pa.table(lists), list(lists.values()), target_case, strategy, binning="width", top=30)
    case.assert_matches_reference()


def list_tie_groups(row):
    """Return a ranking as lists of tied labels, best first."""
    ranked = sorted((rank, f"label_{index}") for index, rank in enumerate(row) if not math.isnan(rank))
    return [[label for _, label in tie_group] for _, tie_group in groupby(ranked, key=lambda pair: pair[0])]


def format_ranking(row):
    return " > ".join(" = ".join(tie_group) for tie_group in list_tie_groups(row))


def test_ranking_layouts_give_equal_results():
    rng = make_rng("forms")
    ranks = make_random_ranks(rng, 50, 4)
    case, labels = make_ranking_case(rng, ranks, "lwnorm"), list(make_rank_columns(ranks))
    first = case.assert_matches_reference()
    with_nulls = {name: pa.array(values, from_pandas=True) for name, values in make_rank_columns(ranks).items()}
    for case.target_case.columns, case.target_case.target in [
        (with_nulls, sqlsd.Ranking(labels)),
        (make_rank_columns(np.nan_to_num(ranks).astype(int)), sqlsd.Ranking(labels, unranked=0)),
        (make_rank_columns(1 / ranks - 0.5), sqlsd.Ranking(labels, best="high")),
        ({"order": [format_ranking(row).replace(" ", "") for row in ranks]}, sqlsd.Ranking("order")),
        ({"order": [format_ranking(row) for row in ranks]}, sqlsd.Ranking(["order"])),
        ({"order": [list_tie_groups(row) for row in ranks]}, sqlsd.Ranking("order")),
    ]:
        other = case.discover()
        for table in ("subgroups", "preferences"):
            pd.testing.assert_frame_equal(other._tables.frames[table], first._tables.frames[table])


@pytest.mark.parametrize(("measure", "list_length"), [("lwnorm", 3), ("pwmax", 2)], ids=["top 3", "single pairs"])
def test_partial_list_leaves_other_labels_unranked(measure, list_length):
    rng = make_rng(list_length)
    ranks = make_random_ranks(rng, 60, 5, ties=False, gaps=False)
    ranks[ranks > list_length] = np.nan
    case = make_ranking_case(rng, ranks, measure)
    case.target_case.columns = {"liked": [[label for (label,) in list_tie_groups(row)] for row in ranks]}
    case.target_case.target = sqlsd.Ranking("liked")
    case.assert_matches_reference()


@pytest.mark.parametrize(
    ("rankings", "consensus"),
    [
        (["it's>x y", None, " ", "x y>it's"], "x y > it's"),
        ([[1, 2], None, [], [2, 1]], "2 > 1"),
    ],
)
def test_ranking_drops_empty_rows(rankings, consensus):
    result, half = discover_halves({"order": rankings})
    assert (half.size, half.consensus) == (1, consensus)
    assert "Dropped 2 rows with a missing target." in result.notes


@pytest.mark.parametrize(
    ("rankings", "message"),
    [
        *(
            ({"order": ["a>b", text]}, f'"{text}" in order is malformed')
            for text in ["a>>b", "a>b>", "a>b=a", "a<b", "a>=b"]
        ),
        ({"order": [["a", "b"], ["b", "b"]]}, '"[b, b]" in order is malformed'),
        ({"order": [["a", "b"], ["b", None]]}, '"[b, NULL]" in order is malformed'),
        ({"order": ["a+b", "b+a"]}, '"a+b"'),
        ({"a": [1, None], "b": [1, 2]}, "prefers one label to another"),
        ({"order": ["a", "a"]}, "from 2 to 100 labels"),
        ({"order": ["a>b", ">".join(f"x{index}" for index in range(99))]}, "from 2 to 100 labels"),
        ({"order": ["a>b", "a > b"]}, "same order"),
        ({"order": [1.5, 2.5]}, "one column per label"),
        ({"a": [1, 2], "b": ["2", "best"]}, '"best"'),
    ],
)
def test_ranking_error_shows_malformed_value(rankings, message):
    with pytest.raises(sqlsd.TargetError) as caught:
        discover_halves(rankings)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": []}, "from 2 to 100 labels"),
        ({"columns": ["a", "a"]}, "each column once"),
        ({"columns": ["a", "b"], "best": "hi"}, "high"),
        ({"columns": ["a", "b"], "unranked": "none"}, "must be a number"),
        ({"columns": "order", "best": "high"}, "one column per label"),
    ],
)
def test_ranking_rejects_invalid_arguments(arguments, message):
    with pytest.raises(sqlsd.TargetError, match=message):
        sqlsd.Ranking(**arguments)


@pytest.mark.parametrize("options", [{"direction": "high"}, {"strategy": "lxfb"}])
def test_ranking_rejects_inapplicable_options(options):
    with pytest.raises(sqlsd.OptionError, match=next(iter(options))):
        discover_halves(make_rank_columns(WORKED_RANKS), **options)


@pytest.mark.parametrize("measure", ["lwnorm", "pwmax", "rwnorm_mode"])
def test_ranking_details_match_reference(measure):
    rng = make_rng(measure)
    ranks, by_mode = make_random_ranks(rng, 40, 4), measure == "rwnorm_mode"
    case = make_ranking_case(rng, ranks, measure, min_size=2, top=20)
    result, table, upper_triangle = case.discover(), compute_preference_matrix(ranks, by_mode), np.triu_indices(4, 1)
    for subgroup, expected in zip(result, case.compute_expected(), strict=True):
        subgroup_ranks = ranks[list(expected.rows)]
        subgroup_matrix, stored = (
            compute_preference_matrix(subgroup_ranks, by_mode),
            fetch_preferences(result, subgroup),
        )
        assert list(zip(stored.label, stored.other_label, strict=True)) == list(
            combinations(make_rank_columns(ranks), 2)
        )
        for column, matrix in {
            "subgroup_entry": subgroup_matrix,
            "table_entry": table,
            "difference": subgroup_matrix - table,
        }.items():
            np.testing.assert_allclose(stored[column], matrix[upper_triangle], atol=1e-12)

        consensus, table_consensus = compute_consensus_ranks(subgroup_ranks), compute_consensus_ranks(ranks)
        assert (subgroup.consensus, subgroup.table_consensus) == (
            format_ranking(consensus),
            format_ranking(table_consensus),
        )
        assert subgroup.tau == pytest.approx(stats.kendalltau(consensus, table_consensus).statistic, nan_ok=True)

        differences, label = np.nan_to_num(subgroup_matrix - table), int(subgroup.label[-1])
        if measure == "pwmax":
            assert differences[label, int(subgroup.other_label[-1])] == pytest.approx(differences.max())
            assert subgroup.finding == f"{subgroup.label} gains on {subgroup.other_label}"
        else:
            differences = np.nan_to_num(
                compute_preference_matrix(subgroup_ranks, False) - compute_preference_matrix(ranks, False)
            )
            assert abs(differences[label].sum()) == pytest.approx(np.abs(differences.sum(axis=1)).max())
            phrases = {1: "ranks higher", -1: "ranks lower", 0: "changes places"}
            assert subgroup.finding == f"{subgroup.label} {phrases[np.sign(differences[label].sum().round(9))]}"


def test_details_report_changes_that_cancel_for_every_label():
    differences = preferences.build_preference_matrix([0.1, 0.2, -0.3, 0, 0.1, 0.2], 4)
    values = np.concatenate([differences[np.triu_indices(4, 1)]] * 2 + [np.zeros(6)] * 2)
    assert preferences.build_details([values], "abcd", by_pair=False).columns["finding"] == ["a changes places"]


def test_consensus_of_complete_rankings_orders_by_mean_rank():
    ranks = make_random_ranks(make_rng("mean"), 40, 6, gaps=False)
    _, half = discover_halves(make_rank_columns(ranks))
    assert half.consensus == format_ranking(stats.rankdata(ranks[20:], axis=1).mean(axis=0))


@make_hypothesis_settings(100)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=8))
def test_kendall_tau_matches_scipy(pairs):
    first, second = np.array(pairs).T
    expected = stats.kendalltau(first, second, variant="b").statistic
    assert preferences.compute_kendall_tau(first, second) == pytest.approx(expected, nan_ok=True)


def test_run_reports_distinct_ranking_share():
    """The first two rows are the same ranking with different numbers."""
    result, _ = discover_halves(make_rank_columns([(1, 2, 3), (10, 20, 25), (1, 1, 2), (1, 2, np.nan)]))
    (run,) = result.sql("FROM sqlsd.runs").itertuples()
    assert run.distinct_rankings == 3 / 4
    draws = [len(set(draw)) / 4 for draw in product(range(6), repeat=4)]
    assert run.expected_distinct_rankings == pytest.approx(np.mean(draws))
    assert any("75.0% of the rankings are distinct" in note for note in result.notes)


def test_weighted_rankings_equal_expanded_rows():
    rng = make_rng("weights")
    frame = pd.DataFrame(make_rank_columns(make_random_ranks(rng, 30, 3)))
    target, options = sqlsd.Ranking(list(frame)), {"depth": 1, "min_size": 3, "prune": False}
    frame, counts = frame.assign(x=rng.integers(0, 9, 30)), rng.integers(1, 5, 30)
    pd.testing.assert_frame_equal(
        sqlsd.discover(frame.assign(count=counts), target, weight="count", **options).subgroups,
        sqlsd.discover(frame.loc[frame.index.repeat(counts)], target, **options).subgroups,
    )


def test_ranking_rejects_concatenated_letters_unless_label():
    table = pd.DataFrame({"x": [1, 2] * 20, "tied": ["a>b>c", "ac>b"] * 20, "blood": ["A>AB>B", "B>A"] * 20})
    with pytest.raises(sqlsd.TargetError, match="Write it as a=c"):
        sqlsd.discover(table, sqlsd.Ranking("tied"), columns=["x"])
    assert "AB" in sqlsd.discover(table, sqlsd.Ranking("blood"), columns=["x"])[0].consensus
