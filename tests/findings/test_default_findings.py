"""Inputs that other tools mishandle. The tests use the default options, unless they are about an option."""

import math
import re
import uuid
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlsd
from sqlsd.results.display import format_csv
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.simulation import SCENARIOS, fetch_condition_columns, make_planted_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fetch_skip_reasons(result):
    return dict(result.sql('SELECT "column", reason FROM sqlsd.columns WHERE reason IS NOT NULL').to_numpy())


def fetch_column_sets(result):
    return [set(columns) for columns in fetch_condition_columns(result)]


def test_missing_target_rows_are_dropped_with_note(rng):
    x = rng.normal(size=3000)
    y = [*[None] * 41, *[math.nan] * 41, *(rng.normal(size=2918) + (x[82:] > 1))]
    result = sqlsd.discover(pa.table({"x": x, "y": pa.array(y, from_pandas=False)}), "y")
    assert "Dropped 82 rows with a missing target." in result.notes
    assert result.sql("SELECT rows FROM sqlsd.runs").rows.item() == len(result.data) == 2918
    assert result[0].table_mean == pytest.approx(np.mean(y[82:]))
    assert result[0].mean == pytest.approx(result[0].rows().y.mean())


def test_missing_descriptor_satisfies_no_comparison():
    table = pa.table({"x": [1.0, 2, 3, 4, 5, 6, *[math.nan] * 4], "y": [0, 0, 0, 0, 0, 1, 1, 1, 1, 0]})
    unpruned = sqlsd.discover(table, "y", strategy="lbfa", depth=1, min_size=1, top=None, prune=False)
    assert dict(zip(unpruned.subgroups.description, unpruned.subgroups["size"], strict=True))["x >= 6"] == 1
    assert_predicates_match_sizes(unpruned)
    default = sqlsd.discover(table, "y", min_size=1)
    assert (default[0].description, default[0].size) == ("x IS NULL", 4)
    assert_predicates_match_sizes(default)


def test_unusual_columns_are_mined_or_skipped_with_reason(rng):
    number = rng.normal(size=600)
    unusual_columns = {
        "infinite": np.where(number > 0.5, np.inf, -np.inf),
        "nullable": pd.array(np.where(number > 0.5, None, 1), dtype="Int64"),
        "category": pd.Categorical(np.where(number > 0.5, "high", "low")),
        "cut": pd.cut(number, [-9, 0, 0.5, 9]),
    }
    skipped_columns = {"nothing": np.nan, "same": 7, "listed": [[1, 2]] * 600, "struct": [{"a": 1}] * 600}
    for name, values in unusual_columns.items():
        result = sqlsd.discover(pd.DataFrame({name: values, **skipped_columns, "y": number > 0.5}), "y")
        assert (result[0].size, result[0].rate) == ((number > 0.5).sum(), 1)
        assert_predicates_match_sizes(result)
    skipped = {"nothing": "empty", "same": "constant", "listed": "nested", "struct": "nested"}
    assert skipped.items() <= fetch_skip_reasons(result).items()


@pytest.mark.parametrize("prune", [True, False])
@pytest.mark.parametrize(
    "x",
    [
        pa.array(1_700_000_000 + np.arange(100)),
        pa.array(2**53 + 1 + np.arange(100)),
        pa.array(np.float32(2.976137e-06) * (1 + np.arange(100, dtype="float32") / 2**20)),
        pa.array(1_700_000_000 * 10**9 + np.arange(100), pa.timestamp("ns")),
        pa.array(np.linspace(0, 0.004, 100)),
    ],
    ids=["seconds", "bigint", "float", "nanoseconds", "tiny"],
)
def test_cut_point_separates_adjacent_values(x, prune):
    result = sqlsd.discover(pa.table({"x": x, "y": np.arange(100) >= 50}), "y", columns=["x"], prune=prune)
    assert (result[0].size, result[0].rate) == (50, 1)
    assert_predicates_match_sizes(result)


def test_description_selects_counted_rows(rng):
    x = rng.uniform(0, 0.004, 500)
    table = pd.DataFrame({"x": x, "y": x > 0.0012345})
    (subgroup,) = sqlsd.discover(table, "y")
    assert table.query(subgroup.description).index.tolist() == table.index[table.y].tolist()
    assert (subgroup.size, subgroup.rate) == (table.y.sum(), 1)


@pytest.mark.parametrize("outlier", [False, True])
def test_quality_keeps_precision_with_large_offset_or_outlier(rng, outlier):
    x = rng.integers(0, 50, 2000)
    y = rng.normal(size=2000) + (x > 30) + (0 if outlier else 1e9)
    y[0] = 1e12 if outlier else y[0]
    exact = [Fraction(value) for value in y]
    mean = sum(exact) / 2000
    sigma = math.sqrt(sum((value - mean) ** 2 for value in exact) / 2000)
    result = sqlsd.discover(pd.DataFrame({"x": x, "y": y}), "y", measure="z", prune=False)
    assert len(result) == 10
    for subgroup in result:
        values = [Fraction(value) for value in subgroup.rows().y]
        z = math.sqrt(len(values)) * abs(sum(values) / len(values) - mean) / sigma
        assert subgroup.quality == pytest.approx(z, rel=1e-6)


def test_timestamp_column_yields_ranges_and_date_parts(rng):
    instants = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.choice(730 * 86400, 2339, replace=False), "s")
    at = pd.Series(rng.choice(instants, 12_000))
    causes = {
        "at >= 2024-09-": at >= "2024-09-15",
        "weekday(at) = 'Sunday'": at.dt.day_of_week == 6,
        "hour(at) <= 3": at.dt.hour <= 3,
        "month(at) = 'March'": at.dt.month == 3,
    }
    result = sqlsd.discover(pd.DataFrame({"at": at, "y": rng.normal(size=12_000) + sum(causes.values())}), "y")
    for prefix in causes:
        assert result.subgroups.description.str.startswith(prefix).sum() == 1
    assert_predicates_match_sizes(result)


def test_identifiers_and_free_text_are_skipped(rng):
    row_count = 400
    table = pd.DataFrame(
        {
            "n": rng.permutation(row_count),
            "customerID": rng.choice(10**9, row_count, replace=False),
            "token": [uuid.UUID(int=int(number)) for number in rng.integers(2**62, size=row_count)],
            "name": [f"Person {index}" for index in range(row_count)],
            "comment": [f"A long remark that someone typed, about case {index % 300}." for index in range(row_count)],
            "height": rng.normal(size=row_count),
            "paid": rng.choice(10**7, row_count, replace=False),
            "y": np.arange(row_count) < 100,
        }
    )
    result = sqlsd.discover(table, "y")
    identifiers = dict.fromkeys(["n", "customerID", "token", "name"], "identifier")
    assert fetch_skip_reasons(result) == {**identifiers, "comment": "free text", "y": "target"}
    assert 'Skipped "n", "customerID", "token", "name": identifier.' in result.notes
    pd.testing.assert_frame_equal(sqlsd.columns(table, "y"), result._tables.frames["columns"])
    assert "n" not in fetch_skip_reasons(sqlsd.discover(table, "y", columns=["n"]))


def test_rare_categories_do_not_inflate_queries():
    users = duckdb.sql("""
        SELECT 'u' || CASE WHEN i % 20 = 0 THEN 0 ELSE i // 2 END AS user, 'N' || hash(i) % 1694 AS tail
            , i % 20 = 0 AS y FROM range(1000000) AS r(i)""")
    result = sqlsd.discover(users, "y", columns=["user", "tail"])
    assert result.subgroups.description.tolist() == ["user = 'u0'"]
    assert sum(map(len, result.queries)) < 200_000


@pytest.mark.parametrize("numeric", [False, True])
def test_target_leakage_is_flagged(rng, numeric):
    y = rng.normal(size=2000) if numeric else rng.random(2000) < 0.3
    recoded = np.exp(y) if numeric else np.where(y, "gone", "active")
    table = pd.DataFrame({"recoded": recoded, "related": y + rng.normal(size=2000), "y": y})
    result = sqlsd.discover(table, "y")
    assert fetch_skip_reasons(result) == {"recoded": "gives the target away", "y": "target"}
    assert any('"recoded" gives the target away' in note for note in result.notes)


def test_equivalent_descriptions_merge_into_alias(rng):
    table = pd.DataFrame(rng.integers(0, 100, (5000, 4)), columns=["a", "b", "c", "d"])
    table["y"] = rng.random(5000) < np.where(table.a >= 70, 0.6, 0.1)
    assert sqlsd.discover(table, "y").subgroups.description.tolist() == ["a >= 70"]
    copied = sqlsd.discover(table.assign(twice=2 * table.a), "y").subgroups
    assert copied[["description", "alias"]].to_numpy().tolist() == [["a >= 70", "twice >= 140"]]


def test_alias_survives_cut_tuning():
    rng = np.random.default_rng(0)
    loans = np.maximum(rng.integers(-3, 4, 4000), 0)
    table = pd.DataFrame({"borrows": np.where(loans > 0, "yes", "no"), "loans": loans})
    table["y"] = rng.random(4000) < np.array([0.1, 0.7, 0.9, 0.9])[loans]
    subgroups = sqlsd.discover(table, "y").subgroups
    assert subgroups.description.tolist() == ["borrows = 'yes'", "loans >= 2"]
    assert subgroups.alias.dropna().to_dict() == {0: "loans >= 1"}


@pytest.mark.parametrize("seed", [5, 6])
def test_tuned_subgroup_is_not_dropped_as_near_duplicate(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"g": rng.choice(list("abcd"), 2000), "x": rng.normal(size=2000), "k": rng.integers(0, 100, 2000)}
    )
    table["y"] = rng.random(2000) < 0.05 + 0.4 * ((table.g == "a") & (table.x > 0)) + 0.4 * (table.k > 80)
    assert sorted(map(sorted, fetch_column_sets(sqlsd.discover(table, "y")))) == [["g", "x"], ["k"]]


def test_effect_is_found_in_zero_inflated_target(rng):
    table = pd.DataFrame({"segment": rng.choice(list("abcdefghij"), 6000), "age": rng.integers(18, 80, 6000)})
    table["y"] = (rng.random(6000) < 0.2) * rng.lognormal(3, 1, 6000) * np.where(table.segment == "a", 3, 1)
    result = sqlsd.discover(table, "y")
    assert result.subgroups[["description", "significant"]].to_numpy().tolist() == [["segment = 'a'", True]]


def test_outlier_does_not_reverse_effect_sign():
    row = np.arange(2000)
    clean = pd.DataFrame({"g": np.array(list("abcd"))[row % 4], "y": (row % 5 < 2) * (1.0 + (row % 4 == 0))})
    result = sqlsd.discover(clean.assign(y=clean.y.mask(row == 1, 1e6)), "y", direction="high")
    assert (result[0].description, result[0].capped_mean) == ("g = 'a'", pytest.approx(0.8))
    assert result.evaluate(clean).holds.tolist() == [True]


def test_target_case_variants_add_note(rng):
    table = pd.DataFrame({"x": rng.integers(0, 9, 200), "y": rng.choice(["Yes", "yes ", "no", ""], 200)})
    for target in ("y", sqlsd.Binary("y", "Yes")):
        notes = " ".join(sqlsd.discover(table, target).notes)
        assert "lower(trim(y))" in notes
        assert "empty text counts as a value" in notes


def test_large_conjunction_is_not_split_into_complements(rng):
    table = pd.DataFrame(rng.integers(0, 100, (8000, 3)), columns=["a", "b", "c"])
    table["y"] = rng.normal(size=8000) + ((table.a >= 30) & (table.b >= 30))
    assert sqlsd.discover(table, "y").subgroups.description.tolist() == ["a >= 30 AND b >= 30"]


def test_small_subgroup_is_found_with_main_effects(rng):
    table = pd.DataFrame(rng.integers(0, 100, (8000, 6)), columns=list("abcdef"))
    is_in_subgroup = (table.e < 22) & (table.f < 23)
    table["y"] = is_in_subgroup | (rng.random(8000) < 0.05 + 0.3 * (table.a > 50) + 0.25 * (table.b > 50))
    result = sqlsd.discover(table, "y")
    assert result[fetch_column_sets(result).index({"e", "f"})].rate > 0.95


def test_outlier_switches_measure_to_rank_z():
    table, _ = make_planted_table(0, SCENARIOS["three_causes"], "numeric")
    table.loc[0, "y"] = 1e12
    result = sqlsd.discover(table, "y")
    assert sorted(map(sorted, fetch_column_sets(result))) == [["income"], ["plan", "u"], ["signup"]]
    assert any("rank_z" in note for note in result.notes)
    inside = table.y.rank()[table.income.isna()]
    percentile = f"{100 * (inside.mean() - 0.5) / len(table):.1f}"
    assert re.search(rf"{len(inside):,} +{percentile} +[\d.]+ to [\d.]+ +50\.0", str(result))


def test_output_starts_with_warning_if_nothing_is_significant(rng):
    result = sqlsd.discover(pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "y"]), "y")
    assert len(result) > 0
    assert str(result).startswith("Nothing is significant")


def test_quality_is_finite_on_degenerate_subgroups(rng):
    x = np.arange(60) // 3
    table = pd.DataFrame({"x": x, "all_inside": x > 14, "flat": np.where(x > 14, 5, rng.normal(size=60))})
    ranks = table.assign(a=1 + (x > 9), b=2 - (x > 9), nobody=np.nan)
    targets_and_measures = [
        *(("all_inside", measure) for measure in sqlsd.Binary.measures),
        *(("flat", measure) for measure in sqlsd.Numeric.measures),
        *((sqlsd.Ranking(["a", "b", "nobody"]), measure) for measure in sqlsd.Ranking.measures),
    ]
    for target, measure in targets_and_measures:
        subgroups = sqlsd.discover(ranks, target, columns=["x"], measure=measure, depth=1, prune=False).subgroups
        assert len(subgroups) > 0
        assert np.isfinite(subgroups.quality).all()
        assert subgroups.quality.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("name", "value"),
    [("table", "O'Brien"), ('a"b', "<script>"), ("x; DROP TABLE t", "[bold]"), ("=1+1", "\x1b[2J{x}")],
)
def test_special_characters_are_escaped_in_sql_and_output(name, value, tmp_path):
    table = pd.DataFrame({name: [value, "plain", "plain"] * 20, f"{name} y": [value, "no", "no"] * 20})
    sqlsd.discover(table, f"{name} y", out=tmp_path / "r.duckdb")
    result = sqlsd.load(tmp_path / "r.duckdb", source=table)
    assert result[0].rows()[name].tolist() == [value] * 20
    assert result[0].explain().share.tolist() == [1]
    assert "<script>" not in result._repr_html_()
    assert "\x1b" not in str(result)
    assert value.replace("'", "''").replace("\x1b", r"\x1b") in str(result)
    assert ",=" not in format_csv(result.subgroups)
