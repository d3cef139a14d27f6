"""The other targets, weights and custom measures, against SciPy and direct calculations."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlsd
from tests.support.assertions import assert_predicates_match_sizes
from tests.support.tables import DESCRIPTORS, KIND_MEASURE_PAIRS, TARGETS, make_planted_table


def compute_wkl(subgroup, rest):
    table = pd.concat([subgroup, rest]).color.value_counts()
    counts = subgroup.color.value_counts().reindex(table.index, fill_value=0)
    return len(subgroup) / table.sum() * stats.entropy(counts, table, base=2)


def compute_chi2(subgroup, rest):
    counts = pd.DataFrame([rows.color.value_counts() for rows in (subgroup, rest)]).fillna(0)
    return stats.chi2_contingency(counts, correction=False).statistic


def compute_fisher_z(subgroup, rest):
    a, b = (math.atanh(stats.pearsonr(rows.x, rows.y).statistic) for rows in (subgroup, rest))
    return (a - b) / math.sqrt(1 / (len(subgroup) - 3) + 1 / (len(rest) - 3))


def compute_difference(subgroup, rest):
    return stats.pearsonr(subgroup.x, subgroup.y).statistic - stats.pearsonr(rest.x, rest.y).statistic


def compute_slope_t(subgroup, rest):
    a, b = (stats.linregress(rows.x, rows.y) for rows in (subgroup, rest))
    return (a.slope - b.slope) / math.hypot(a.stderr, b.stderr)


def compute_z(subgroup, rest):
    arms = [rows.metric[rows.arm == arm] for rows in (subgroup, rest) for arm in ("new", "old")]
    difference = np.dot([arm.mean() for arm in arms], [1, -1, -1, 1])
    return difference / math.sqrt(sum(arm.var() / len(arm) for arm in arms))


def compute_contribution(subgroup, rest):
    sums, table = (rows.groupby("arm").metric.sum() for rows in (subgroup, pd.concat([subgroup, rest])))
    return sums["new"] - sums["old"] * table["new"] / table["old"]


FORMULAS = [
    ("categorical", compute_wkl), ("categorical", compute_chi2), ("correlation", compute_fisher_z),
    ("correlation", compute_difference), ("regression", compute_slope_t),
    ("change", compute_z), ("change", compute_contribution),
]  # fmt: skip


@pytest.mark.parametrize("offset", [0, 2**30])
@pytest.mark.parametrize(("kind", "formula"), FORMULAS)
def test_measure_matches_direct_calculation(kind, formula, offset):
    table = make_planted_table()
    shifted = table.assign(**{name: table[name] + offset for name in ("x", "y", "metric")})
    # Only a contribution depends on the offset. For the others, subtracting it again is exact.
    exact = shifted if formula is compute_contribution else shifted.assign(**shifted[["x", "y", "metric"]] - offset)
    options = {"columns": DESCRIPTORS, "depth": 2, "min_size": 30, "prune": False}
    result = sqlsd.discover(shifted, TARGETS[kind], measure=formula.__name__.removeprefix("compute_"), **options)
    assert len(result) == 10
    for subgroup in result:
        is_covered = exact.eval(subgroup.description.replace(" AND ", " and ").replace(" = ", " == "))
        assert subgroup.quality == pytest.approx(abs(formula(exact[is_covered], exact[~is_covered])), rel=1e-7)


@pytest.mark.parametrize(("kind", "measure"), [*((kind, None) for kind in TARGETS), ("change", "contribution")])
def test_defaults_find_only_planted_subgroup(kind, measure):
    # In fewer rows, a contribution cannot tell the cut point 12 from the rounder 10.
    table = make_planted_table(16_000 if measure else 4000)
    result = sqlsd.discover(table, TARGETS[kind], columns=DESCRIPTORS, measure=measure)
    subgroups = result.subgroups
    assert subgroups.description.tolist() == ["kind = 'b' AND level >= 12"]
    assert subgroups.significant.all()


@pytest.fixture
def segments():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"segment": rng.choice(list("abcdefghij"), 4000), "age": rng.integers(18, 80, 4000)})
    return table.assign(arm=rng.random(4000) < 0.5, x=rng.uniform(0, 100, 4000), error=rng.normal(0, 10, 4000))


@pytest.mark.parametrize(
    ("y", "target", "expected"),
    [
        ("x + 2 * x * (segment == 'a') + error", sqlsd.Regression("y", "x"), "segment = 'a'"),
        ("x + 2 * x * (age > 66) + error", sqlsd.Regression("y", "x"), "age >= 67"),
        ("(segment == 'a') * (400 + 20 * arm) + error", sqlsd.Change("y", "arm", "NOT arm"), "segment = 'a'"),
        ("(age <= 30) * 2 + arm", sqlsd.Categorical("y"), "age <= 30"),
    ],
)
def test_defaults_find_effect_beyond_ranks_and_coarse_cut_points(segments, y, target, expected):
    result = sqlsd.discover(segments.assign(y=segments.eval(y)), target, columns=["segment", "age"])
    assert result.subgroups[["description", "significant"]].to_numpy().tolist() == [[expected, True]]


def test_change_with_constant_metric_counts_rows(segments):
    table = segments[segments.arm | (segments.segment != "a") | (segments.x < 30)]
    target = sqlsd.Change("1", "arm", "NOT arm")
    first = sqlsd.discover(table, target, measure="contribution", columns=["segment", "age"])[0]
    sizes, table_sizes = table[table.segment == "a"].arm.value_counts(), table.arm.value_counts()
    assert (first.description, first.test_sum, first.control_sum) == ("segment = 'a'", sizes[True], sizes[False])
    assert first.contribution == pytest.approx(sizes[True] - sizes[False] * table_sizes[True] / table_sizes[False])
    with pytest.raises(sqlsd.TargetError, match="contribution"):
        sqlsd.discover(table, target)


def test_capped_z_equals_z_on_winsorized_values():
    table = make_planted_table().assign(amount=lambda rows: np.exp(rows.amount + rows.index / 1e4))
    table["capped"] = np.asarray(stats.mstats.winsorize(table.amount, (0.01, 0.01)))
    options = {"columns": DESCRIPTORS, "depth": 2, "prune": False}
    capped = sqlsd.discover(table, "amount", measure="capped_z", **options).subgroups
    expected = sqlsd.discover(table, "capped", measure="z", **options).subgroups
    assert capped.predicate.tolist() == expected.predicate.tolist()
    assert capped.quality.tolist() == pytest.approx(expected.quality.tolist())


@pytest.mark.parametrize("kind", TARGETS)
def test_independent_target_is_not_significant(kind):
    table = make_planted_table(1500).assign(**make_planted_table(1500, seed=2)[DESCRIPTORS])
    assert not sqlsd.discover(table, TARGETS[kind], columns=DESCRIPTORS).subgroups.significant.any()


@pytest.mark.parametrize("kind", TARGETS)
def test_target_supports_every_search_and_output(kind, tmp_path):
    table, options = make_planted_table(200), {"columns": DESCRIPTORS, "depth": 2, "width": 6, "bins": 3}
    pairs = [("beam", "lxfb"), ("best-first", "gbfa"), ("complete", "lncb"), ("cbss", "lbfb")]
    for (search, strategy), min_size in zip(pairs, [10, 10, 200, 10], strict=True):
        run_options = {"search": search, "strategy": strategy, "min_size": min_size, **options}
        if strategy == "lxfb" and kind not in ("binary", "numeric"):
            with pytest.raises(sqlsd.OptionError, match="binary and numeric targets only"):
                sqlsd.discover(table, TARGETS[kind], **run_options)
            continue
        result = sqlsd.discover(table, TARGETS[kind], out=tmp_path / "r.duckdb", **run_options)
        loaded = sqlsd.load(tmp_path / "r.duckdb")
        pd.testing.assert_frame_equal(result.subgroups, loaded.subgroups)
        assert (str(result), result._repr_html_()) == (str(loaded), loaded._repr_html_())
        assert loaded.evaluate(table)["size"].tolist() == result.subgroups["size"].tolist()
        assert result.subgroups.empty == (min_size == 200)


@pytest.mark.parametrize(("kind", "measure"), KIND_MEASURE_PAIRS)
def test_weighted_table_equals_expanded_rows(kind, measure):
    table = make_planted_table(250).assign(n=np.random.default_rng(1).integers(0, 5, 250))
    expanded = table.loc[table.index.repeat(table.n)]
    prune = measure == next(iter(TARGETS[kind].measures))
    options = {"columns": DESCRIPTORS, "measure": measure, "depth": 2, "width": 10, "prune": prune}
    weighted = sqlsd.discover(table, TARGETS[kind], weight="n", **options)
    expected = sqlsd.discover(expanded, TARGETS[kind], **options)
    assert len(expected) > 0
    for name in ("subgroups", "distributions", "overlaps"):
        pd.testing.assert_frame_equal(weighted._tables.frames[name], expected._tables.frames[name], rtol=1e-9)


def test_weighted_table_has_no_identifier_columns():
    counts = pd.DataFrame({"region": [f"r{index}" for index in range(30)], "y": np.arange(30) < 1, "n": 10**9})
    result = sqlsd.discover(counts, "y", weight="n")
    assert (result[0].description, result[0].size, result[0].significant) == ("region = 'r0'", 10**9, True)


@pytest.mark.parametrize(
    ("weight", "message"),
    [(-1, "negative in 1"), (0.5, "not a whole number in 1"), (None, "missing in 1"), (math.inf, "above")],
)
def test_discover_rejects_invalid_weights(weight, message):
    with pytest.raises(sqlsd.OptionError, match=message):
        sqlsd.discover(make_planted_table(50).assign(n=[weight, *[1] * 49]), "hit", weight="n")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (sqlsd.Change("metric", "level > 5", "level < 9"), "meet both test and control"),
        (sqlsd.Change("metric", "arm = 'New'", "arm = 'old'"), "Fewer than two rows with a metric meet test"),
        (sqlsd.Change("metric", "arm", "arm = 'old'"), "test must be a condition"),
        (sqlsd.Correlation("x", "color"), "must be a number"),
        (sqlsd.Regression("y", "1 + 0 * x"), "in every row"),
        (sqlsd.Categorical("x + y * 100"), "more than 250 different values"),
    ],
)
def test_discover_rejects_invalid_targets(target, message):
    with pytest.raises(sqlsd.TargetError, match=message):
        sqlsd.discover(make_planted_table(), target)


def test_multiclass_text_is_inferred_as_categorical():
    result = sqlsd.discover(make_planted_table(), "color", columns=DESCRIPTORS)
    shares = result[0].rows().color.value_counts(normalize=True)
    assert (result[0].top_class, result[0].share) == ("red", pytest.approx(shares["red"]))
    stored = result.sql("SELECT class, share FROM sqlsd.classes WHERE rank = 1")
    assert dict(stored.to_numpy()) == pytest.approx(shares.to_dict())


@pytest.mark.parametrize(
    ("kind", "sql", "measure"),
    [
        ("binary", "size / table_size * (Rate - table_rate)", "wracc"),
        ("numeric", "abs(sqrt(size) * (mean - table_mean) / std)", "t"),
        ("correlation", "abs(correlation - rest_correlation)", "difference"),
        ("change", "abs(test_sum - control_sum * table_test_sum / table_control_sum)", "contribution"),
        ("ranking", "rwnorm", "rwnorm"),
        ("categorical", "CASE WHEN size > 0 THEN wkl END", "wkl"),
    ],
)
def test_custom_measure_equals_built_in_measure(kind, sql, measure):
    options = {"columns": DESCRIPTORS, "depth": 2, "prune": False}
    custom, built_in = (
        sqlsd.discover(make_planted_table(), TARGETS[kind], measure=argument, **options)
        for argument in (sqlsd.Measure(sql), measure)
    )
    assert custom.subgroups.predicate.tolist() == built_in.subgroups.predicate.tolist()
    assert custom.subgroups.quality.tolist() == pytest.approx(built_in.subgroups.quality.tolist())
    assert custom.subgroups.p_value.isna().all()
    assert any("permutations" in note for note in custom.notes)


def test_custom_measure_supports_pruning_and_permutations():
    measure = sqlsd.Measure("log2(size) * (rate - rest_rate)")
    result = sqlsd.discover(make_planted_table(), "hit", columns=DESCRIPTORS, measure=measure, permutations=19, width=9)
    assert result[0].significant
    assert result[0].description.startswith("kind = 'b' AND level >=")
    assert_predicates_match_sizes(result)


@pytest.mark.parametrize(
    ("sql", "message"),
    [("rat * 2", 'Did you mean "rate"'), ("(SELECT 1)", "its own row"), ("'high'", "must be a number")],
)
def test_discover_rejects_invalid_custom_measures(sql, message):
    with pytest.raises(sqlsd.OptionError, match=message):
        sqlsd.discover(make_planted_table(), "hit", measure=sqlsd.Measure(sql))
