"""The options of `discover`: their effects, compared with the reference miner, and their validation."""

import datetime as dt
import math

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlsd
from sqlsd import OptionError, SourceError, TargetError
from tests.reference.miner import Miner, select_by_cover, select_top
from tests.reference.targets import make_binary_quality
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.simulation import fetch_condition_columns

BASE_OPTIONS = {"strategy": "lbca", "prune": False, "width": 10, "top": 30}


@pytest.fixture
def table():
    """The target depends on a and b, but not on c. Its misspelled name tests the suggestions in error messages."""
    rng = np.random.default_rng(0)
    descriptors = pd.DataFrame(rng.integers(0, 30, (400, 3)), columns=["a", "b", "c"])
    return descriptors.assign(Survivd=(rng.random(400) < (descriptors.a + descriptors.b) / 60).astype(int))


def mine_reference(
    table,
    *,
    columns="abc",
    measure="wracc",
    direction="high",
    strategy="lbca",
    min_size=10,
    max_size=360,
    depth=3,
    width=10,
    top=30,
    select=select_top,
    **binning_options,
):
    """Run the reference miner. The defaults are those of `discover` on `table` with BASE_OPTIONS."""
    quality = make_binary_quality(table.Survivd, measure, direction)
    miner = Miner([table[name].tolist() for name in columns], quality, strategy, min_size, max_size, **binning_options)
    return miner.run_search(depth, width, top, select)


def assert_same_sizes_and_qualities(result, expected):
    assert len(expected) > 0
    assert result.subgroups["size"].tolist() == [subgroup.size for subgroup in expected]
    assert result.subgroups.quality.tolist() == pytest.approx([subgroup.quality for subgroup in expected])


def discover_with_option(table, option):
    """Return the result with `option`, after checking that it differs from the result without it."""
    default, result = (sqlsd.discover(table, "Survivd", **BASE_OPTIONS | extra) for extra in ({}, option))
    assert not result.subgroups.equals(default.subgroups)
    return result


@pytest.mark.parametrize(
    ("option", "reference_option"),
    [
        ({"columns": ["a"]}, {"columns": "a"}),
        ({"exclude": ["a"]}, {"columns": "bc"}),
        ({"measure": "lift"}, None),
        ({"direction": "low"}, None),
        ({"strategy": "gnca"}, None),
        ({"bins": 3}, None),
        ({"binning": "width"}, None),
        ({"search": "cbss"}, {"select": select_by_cover}),
        ({"depth": 1}, None),
        ({"width": 1}, None),
        ({"top": 3}, None),
        ({"min_size": "60%"}, {"min_size": 240}),
        ({"max_size": 50}, None),
        ({"time_limit": 0}, {"depth": 1}),
    ],
    ids=lambda option: next(iter(option or [""])),
)
def test_search_option_matches_reference(table, option, reference_option):
    expected = mine_reference(table, **reference_option or option)
    assert_same_sizes_and_qualities(discover_with_option(table, option), expected)


def test_where_mines_matching_rows_only(table):
    rows = table[table.c > 5]
    expected = mine_reference(rows, max_size=int(0.9 * len(rows)))
    assert_same_sizes_and_qualities(discover_with_option(table, {"where": "c > 5"}), expected)


def test_weight_equals_repeated_rows(table):
    rows = table.loc[table.index.repeat(table.c)]
    expected = mine_reference(rows, columns="ab", min_size=math.ceil(len(rows) / 100), max_size=int(0.9 * len(rows)))
    assert_same_sizes_and_qualities(discover_with_option(table, {"weight": "c"}), expected)


def test_min_quality_drops_lower_qualities(table):
    expected = [subgroup for subgroup in mine_reference(table) if subgroup.quality >= 0.078]
    assert_same_sizes_and_qualities(discover_with_option(table, {"min_quality": 0.078}), expected)


def test_prune_keeps_planted_columns_only(table):
    result = discover_with_option(table, {"prune": True})
    assert {column for columns in fetch_condition_columns(result) for column in columns} == {"a", "b"}
    assert len(result) <= 2


@pytest.mark.parametrize("option", [{"permutations": 3}, {"alpha": 1e-12}], ids=["permutations", "alpha"])
def test_significance_option_changes_test_but_not_subgroups(table, option):
    result = discover_with_option(table, option)
    assert_same_sizes_and_qualities(result, mine_reference(table))
    subgroups = result.subgroups
    assert subgroups.significant.tolist() == (subgroups.p_value <= option.get("alpha", 0.05)).tolist()
    if "permutations" in option:
        assert set(subgroups.p_value) == {1 / 4}


EXTREME_OPTIONS = [{"top": 50, "width": 2}, {"depth": 100, "width": 5}, {"min_size": 1}]


@pytest.mark.parametrize("options", EXTREME_OPTIONS)
def test_extreme_options_match_reference_without_pruning(table, options):
    result = sqlsd.discover(table, "Survivd", prune=False, **options)
    expected = mine_reference(table, **{"strategy": "lbfb", "width": 100, "top": 10} | options)
    assert_same_sizes_and_qualities(result, expected)
    assert_predicates_match_sizes(result)


@pytest.mark.parametrize("options", EXTREME_OPTIONS)
def test_extreme_options_find_strongest_cause_with_pruning(table, options):
    result = sqlsd.discover(table, "Survivd", **options)
    assert (result[0].description, result[0].size) == ("a >= 20", (table.a >= 20).sum())
    assert all("c" not in columns for columns in fetch_condition_columns(result))
    assert result.subgroups.significant.all()
    assert_predicates_match_sizes(result)


def test_float_min_size_is_fraction_of_rows(table):
    assert sqlsd.discover(table, "Survivd", min_size=1.0).subgroups.empty


@pytest.mark.parametrize(("option", "value"), [("min_size", 399), ("max_size", 2), ("min_quality", 5.0)])
def test_empty_result_names_limiting_option(table, option, value):
    result = sqlsd.discover(table, "survivd", **{option: value})
    assert result.subgroups.empty
    assert any(f"{option} = {value:g}" in note for note in result.notes)
    assert "No subgroups" in str(result)


def assert_discover_raises(error_type, pattern, *arguments, **options):
    with pytest.raises(sqlsd.Error, match=pattern) as error_info:
        sqlsd.discover(*arguments, **options)
    assert error_info.type is error_type
    # One line, optionally followed by a hint, and no excerpt of a generated query.
    assert len(str(error_info.value).splitlines()) <= 2
    assert "SELECT" not in str(error_info.value)


@pytest.mark.parametrize(
    ("y", "error_type", "pattern"),
    [
        ([2.5] * 30, TargetError, "in every row"),
        (["yes"] * 30, TargetError, "in every row"),
        ([True], TargetError, "Only one row"),
        ([None] * 30, TargetError, "No row has a target"),
        ([], SourceError, "no rows"),
        ([1.5, math.inf] * 15, TargetError, "infinite"),
        ([dt.date(2020, 1, 1), dt.date(2021, 1, 1)] * 15, TargetError, "has the type DATE"),
    ],
)
def test_degenerate_target_raises_specific_error(y, error_type, pattern):
    assert_discover_raises(error_type, pattern, pd.DataFrame({"x": np.arange(len(y)) % 5, "y": y}), "y")


@pytest.mark.parametrize(
    ("target", "options", "error_type", "pattern"),
    [
        ("a", {"exclude": ["survived"]}, OptionError, 'No column "survived". Did you mean "Survivd"'),
        ("survived", {}, TargetError, 'Did you mean "Survivd"'),
        ("survived = 1", {}, TargetError, 'Did you mean "Survivd"'),
        (sqlsd.Binary("Survivd", "yes"), {}, TargetError, 'never "yes". Its values are "[01]", "[01]"'),
        ("a", {"dept": 2}, OptionError, 'No option "dept". Did you mean "depth"'),
        ("a", {"measure": "wracc"}, OptionError, "No numeric measure"),
        ("a", {"strategy": "lbcx"}, OptionError, "Did you mean"),
        ("a", {"depth": 0}, OptionError, "at least 1"),
        ("a", {"top": 10**6}, OptionError, "at most 100,000"),
        ("a", {"min_size": 1.5}, OptionError, "whole number of rows"),
        ("a", {"where": "b"}, OptionError, "must be a condition"),
        ("a", {"where": "b > 99"}, SourceError, "No row meets"),
        ("a", {"memory_limit": "lots"}, OptionError, "4GB"),
        ("a >", {}, TargetError, "neither a column nor valid SQL"),
        ("max(a)", {}, TargetError, "its own row"),
        ("a; DROP TABLE t", {}, TargetError, "one SQL expression"),
    ],
)
def test_invalid_argument_raises_specific_error(table, target, options, error_type, pattern):
    assert_discover_raises(error_type, pattern, table, target, **options)


def test_too_many_columns_raise_source_error():
    wide_table = pa.table({f"c{index}": [0, 1] for index in range(5002)})
    with pytest.raises(SourceError, match="up to 5,000 columns"):
        sqlsd.discover(wide_table, "c0")


def test_discover_does_not_modify_frame_or_connection(table):
    original, connection = table.copy(), duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT * FROM original")

    def fetch_state():
        contents = "SELECT (SELECT list(t) FROM t), (SELECT list(value ORDER BY name) FROM duckdb_settings())"
        return connection.sql(contents).fetchall(), connection.sql("SHOW ALL TABLES").fetchall()

    state_before = fetch_state()
    from_frame, from_connection = (sqlsd.discover(source, "Survivd", threads=1) for source in (table, connection))
    pd.testing.assert_frame_equal(from_frame.subgroups, from_connection.subgroups)
    pd.testing.assert_frame_equal(table, original)
    assert fetch_state() == state_before
