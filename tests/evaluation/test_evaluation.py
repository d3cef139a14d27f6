"""rows, refine, explain and evaluate, on new and on loaded results."""

import json
from itertools import permutations

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sqlsd
from sqlsd.engine.cost_model import ACTIVE_COST_MODEL, CostModel
from sqlsd.utils.untrusted import UntrustedSql
from tests.support.cli import run_cli
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TABLE = make_planted_table(2000)


@pytest.fixture
def stored_path(tmp_path):
    sqlsd.discover(TABLE, "hit", columns=DESCRIPTORS, where="noise < 4", out=tmp_path / "r.duckdb")
    return tmp_path / "r.duckdb"


def test_rows_and_refine_apply_predicate_and_where():
    table = TABLE.assign(**{"is included": TABLE.noise < 4})
    subgroup = sqlsd.discover(table, "hit", columns=DESCRIPTORS, where="is included", depth=1)[0]
    inside = table[table["is included"] & (table.kind == "b")]
    assert subgroup.description == "kind = 'b'"
    pd.testing.assert_frame_equal(subgroup.rows(), inside, check_dtype=False)
    expected = sqlsd.discover(inside, "hit", columns=DESCRIPTORS, depth=2)
    pd.testing.assert_frame_equal(subgroup.refine(depth=2).subgroups, expected.subgroups)


def test_explain_gives_shapley_values():
    table = TABLE.assign(amount=TABLE.amount + TABLE.noise, level=TABLE.level.where(TABLE.index % 9 > 0))
    result = sqlsd.discover(table, "amount", columns=DESCRIPTORS, measure="deviation", direction="high", prune=False)
    explained = result[0].explain()
    masks = [table.eval(condition.replace(" = ", " == ")) for condition in explained.condition]

    def select_amounts(indices):
        return table.amount[np.all([table.noise >= 0, *(masks[index] for index in indices)], 0)]

    def compute_deviation(indices):
        return select_amounts(indices).mean() - table.amount.mean()

    orders = list(permutations(range(3)))
    for index, row in explained.iterrows():
        prefixes = [order[: order.index(index)] for order in orders]
        gains = [compute_deviation([*prefix, index]) - compute_deviation(prefix) for prefix in prefixes]
        others = {0, 1, 2} - {index}
        assert row.shapley == pytest.approx(np.mean(gains))
        assert row.deviation_without == pytest.approx(compute_deviation(others))
        assert row.size_without == len(select_amounts(others))
    assert explained.share.sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", TARGETS)
def test_holds_is_true_only_with_effect(kind):
    result = sqlsd.discover(TABLE, TARGETS[kind], columns=DESCRIPTORS, top=1)
    evaluated = result.evaluate(TABLE)
    shared = result.subgroups.columns.drop(["p_value", "alias", "explained", "within", "is_leak"])
    shared = shared.drop(
        ["adjusted_change", "table_adjusted_change", "test_share", "control_share", "rate_effect", "mix_effect"],
        errors="ignore",
    )
    pd.testing.assert_frame_equal(evaluated[shared], result.subgroups[shared])
    assert result.evaluate(make_planted_table(2000, seed=1)).holds.tolist() == [True]
    assert result.evaluate(TABLE.assign(kind=TABLE.kind[::-1].to_numpy(), level=12)).holds.tolist() == [False]
    assert result[0].explain().share.sum() == pytest.approx(1)


# The columns that reverse each target's effect in the planted subgroup.
REVERSED_COLUMNS = {
    "binary": {"hit": ~TABLE.hit},
    "numeric": {"amount": -TABLE.amount},
    "ranking": {"first": TABLE.third, "third": TABLE["first"]},
    "distribution": {"amount": -TABLE.amount},
    "categorical": {"color": np.where(TABLE.color == "red", np.where(TABLE.index % 2, "tan", "blue"), "red")},
    "correlation": {"y": -TABLE.y},
    "regression": {"y": -TABLE.y},
    "ratio": {"amount": -TABLE.amount},
    "modelerror": {"amount": -TABLE.amount},
    "change": {"arm": TABLE.arm.map({"new": "old", "old": "new"})},
}


@pytest.mark.parametrize("kind", TARGETS)
def test_holds_is_false_for_reversed_column(kind):
    result = sqlsd.discover(TABLE, TARGETS[kind], columns=DESCRIPTORS, top=1)
    evaluated = result.evaluate(TABLE.assign(**REVERSED_COLUMNS[kind]), direction="both")
    assert (evaluated.significant.tolist(), evaluated.holds.tolist()) == ([True], [False])


def test_evaluate_keeps_order_and_matches_fisher_test():
    predicates = [f"level = {index % 25} AND noise <= {index // 25}" for index in range(125)]
    evaluated = sqlsd.evaluate(TABLE, "hit", predicates)
    assert evaluated.predicate.tolist() == predicates
    for index, row in enumerate(evaluated.itertuples()):
        hits = TABLE.hit[(TABLE.level == index % 25) & (TABLE.noise <= index // 25)]
        tail = stats.hypergeom.sf(hits.sum() - 1, len(TABLE), TABLE.hit.sum(), len(hits))
        assert (row.size, row.positives) == (len(hits), hits.sum())
        assert row.p_value == pytest.approx(min(1, 125 * tail))
    assert sqlsd.evaluate(TABLE, "hit", []).columns.equals(evaluated.columns)


@pytest.mark.parametrize(
    ("predicates", "options", "message"),
    [
        (["levl > 1"], {}, 'Did you mean "level"'),
        (["level"], {}, "must be a condition"),
        (["x > 1"], {"depth": 2}, "No option"),
    ],
)
def test_evaluate_rejects_invalid_arguments(predicates, options, message):
    with pytest.raises(sqlsd.OptionError, match=message):
        sqlsd.evaluate(TABLE, "hit", predicates, **options)


def test_loaded_result_requires_source(stored_path):
    with pytest.raises(sqlsd.SourceError, match="`source`"):
        sqlsd.load(stored_path)[0].rows()
    loaded = sqlsd.load(stored_path, source=TABLE)
    assert len(loaded[0].rows()) == len(sqlsd.load(stored_path)[0].rows(TABLE)) == loaded[0].size
    assert len(loaded[0].refine().data) == loaded[0].size


def test_format_options_apply_only_to_same_format(tmp_path):
    with duckdb.connect(tmp_path / "two.duckdb") as connection:
        connection.from_df(TABLE).create("visits")
        connection.execute("CREATE TABLE other AS SELECT 1 AS a")
    result = sqlsd.discover(tmp_path / "two.duckdb", "hit", table="visits", columns=DESCRIPTORS)
    pd.testing.assert_frame_equal(result.evaluate(tmp_path / "two.duckdb"), result.evaluate(TABLE))


def test_stored_query_is_never_run(tmp_path):
    query = "SELECT kind, level, hit FROM source WHERE noise = 0"
    result = sqlsd.discover(TABLE, "hit", query=query, out=tmp_path / "r.duckdb")
    with pytest.raises(sqlsd.OptionError, match="never run"):
        sqlsd.load(tmp_path / "r.duckdb")[0].rows(TABLE)
    assert len(sqlsd.load(tmp_path / "r.duckdb", source=TABLE, query=query)[0].rows()) == result[0].size


def update_stored_value(path, table, column, change):
    with duckdb.connect(path) as connection:
        old = connection.execute(f"SELECT {column} FROM sqlsd.{table}").fetchall()[0][0]
        new = json.dumps(json.loads(old) | change) if isinstance(change, dict) else change
        connection.execute(f"UPDATE sqlsd.{table} SET {column} = ?", [new]).fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "(SELECT count(*) FROM read_text('secret.txt')) > 0",
        "EXISTS (FROM 'secret.csv')",
        "level IN (DESCRIBE source)",
        "current_setting('threads') > 0",
        "'threads'.current_setting() > 0",
        "\"getvariable\"('a') IS NULL",
        "sum(level) OVER () > 0",
        "level > 0; COPY source TO 'leak.csv'",
    ],
)
@pytest.mark.parametrize("field", ["predicate", "where", "weight", "measure", "target"])
def test_stored_expression_reads_only_current_row(stored_path, field, sql):
    changes = {
        "predicate": ("subgroups", "predicate", sql),
        "measure": ("runs", "settings", {"measure": {"sql": sql}}),
        "target": ("runs", "target_definition", {"expression": sql}),
    }
    update_stored_value(stored_path, *changes.get(field, ("runs", "settings", {field: sql})))
    loaded = sqlsd.load(stored_path, source=TABLE)
    assert "kind = 'b'" in str(loaded)
    for follow_up in (lambda: loaded.evaluate(TABLE), loaded[0].refine):
        with pytest.raises(sqlsd.Error, match="only its own row|one SQL expression|nor valid SQL"):
            follow_up()


def test_explain_checks_stored_conditions(stored_path):
    update_stored_value(stored_path, "conditions", "predicate", "level IN (SELECT 1)")
    with pytest.raises(sqlsd.OptionError, match="only its own row"):
        sqlsd.load(stored_path, source=TABLE)[0].explain()


def test_refine_keeps_stored_expressions_untrusted(stored_path):
    update_stored_value(stored_path, "runs", "settings", {"weight": "noise + 1"})
    refined = sqlsd.load(stored_path, source=TABLE)[0].refine(prune=False, depth=1)
    for result in (refined, refined[0].refine()):
        run_spec = result._run_spec
        expressions = [run_spec.settings.where, run_spec.settings.weight, *run_spec.target.get_expressions()]
        assert list(map(type, expressions)) == [UntrustedSql] * 3
        run = result.sql("FROM sqlsd.runs").iloc[0]
        assert json.loads(run.settings)["weight"] == "noise + 1"
        assert "noise < 4" in json.loads(run.settings)["where"]
        assert json.loads(run.target_definition)["expression"] == "hit"


def test_refine_trusts_where_of_unsaved_result():
    result = sqlsd.discover(TABLE, "hit", columns=DESCRIPTORS, where="noise IN (SELECT 1)", depth=1)
    assert len(result[0].refine().data) == result[0].size


def test_stored_out_option_is_ignored(stored_path, tmp_path):
    update_stored_value(stored_path, "runs", "settings", {"out": str(tmp_path / "elsewhere.duckdb")})
    assert sqlsd.load(stored_path, source=TABLE)[0].refine().name is None
    assert [path.name for path in tmp_path.iterdir()] == ["r.duckdb"]


@pytest.mark.parametrize(
    "index",
    [
        TABLE.index,
        pd.Index(TABLE.index % 7),
        pd.Index(TABLE.index.map("id {}".format), name="id"),
        pd.MultiIndex.from_arrays([TABLE.noise, TABLE.index, TABLE.index % 3], names=["noise", "id", None]),
    ],
    ids=["unnamed", "duplicate", "named", "multilevel"],
)
def test_rows_keep_pandas_index(index):
    table = TABLE.assign(amount=TABLE.amount.where(TABLE.index % 5 > 0)).set_axis(index)
    table = table.sample(frac=1, random_state=0)
    subgroup = sqlsd.discover(table, "amount", columns=["kind"], where="noise < 4", depth=1)[0]
    expected = table[(table.kind == "b") & (table.noise < 4) & table.amount.notna()]
    pd.testing.assert_frame_equal(subgroup.rows(), expected, check_dtype=False)
    refined = subgroup.refine(columns=["level"], direction="high")[0]
    pd.testing.assert_index_equal(refined.rows().index, expected.query(refined.description).index)


def make_effect_table(sign):
    """Every target deviates in the group "a", in the direction of `sign`."""
    rng = np.random.default_rng(sign + 1)
    effect = np.repeat([sign, 0], [300, 700])
    x, noise, is_test = rng.normal(size=1000), rng.normal(size=1000), rng.random(1000) < 0.5
    is_hit = rng.random(1000) < 0.5 + 0.4 * effect
    scores = rng.normal(size=(1000, 3)) + np.outer(0.7 + effect, [1, 0, -1])
    return pd.DataFrame(
        {
            "group": np.where(effect, "a", "b"),
            "hit": is_hit,
            "amount": noise + effect,
            "spread": np.tile([1, -1], 500) * np.abs(noise[::2]).repeat(2) * 4.0**effect,
            "color": np.where(is_hit, "red", rng.choice(["tan", "blue"], 1000)),
            "x": x,
            "y": noise + effect * x,
            "arm": np.where(is_test, "new", "old"),
            "metric": 5 + noise + 2 * effect * is_test,
            **dict(zip(["first", "second", "third"], scores.T, strict=True)),
        }
    )


@pytest.mark.parametrize(
    "target",
    [*TARGETS.values(), sqlsd.Distribution("spread"), sqlsd.Distribution(TARGETS["ranking"])],
    ids=[*TARGETS, "distribution_spread", "distribution_ranking"],
)
def test_holds_is_false_for_reversed_effect(target):
    signed = isinstance(target, sqlsd.Binary | sqlsd.Numeric | sqlsd.ModelError)
    options = {"direction": "both"} if signed else {}
    result = sqlsd.discover(make_effect_table(1), target, columns=["group"], depth=1, top=1, **options)
    assert result.evaluate(make_effect_table(1)).holds.tolist() == [True]
    evaluated = result.evaluate(make_effect_table(-1))
    assert (evaluated.significant.tolist(), evaluated.holds.tolist()) == ([True], [False])


@pytest.mark.parametrize("bytes_per_value", [32, 2**50], ids=["in_memory", "spilled"])
def test_evaluate_batches_may_differ_in_materialization(monkeypatch, bytes_per_value):
    monkeypatch.setattr("sqlsd.backends.duckdb.tuning._BYTES_PER_VALUE", bytes_per_value)
    with ACTIVE_COST_MODEL.set(CostModel(max_copied_value_count=10 * len(TABLE))):
        evaluated = sqlsd.evaluate(TABLE, "hit", ["level = 0"] * 100 + ["level > 3"])
    assert evaluated["size"].tolist() == [(TABLE.level == 0).sum()] * 100 + [(TABLE.level > 3).sum()]


def test_evaluate_and_columns_report_reading_notes(tmp_path, monkeypatch, capsys):
    path = str(tmp_path / "source.csv")
    TABLE[["kind", "hit"]].replace({"kind": {"a": "Paris"}}).assign(
        kind=lambda table: table.kind.mask(table.index % 9 == 0, "PARIS")
    ).to_csv(path, index=False)
    result = sqlsd.discover(path, "hit", depth=1)
    for frame in (sqlsd.columns(path), sqlsd.evaluate(path, "hit", "kind = 'b'"), result.evaluate(path)):
        assert frame.attrs["notes"] and set(frame.attrs["notes"]) <= set(result.notes)
    for arguments in (["columns", path], ["evaluate", path, "kind = 'b'", "--target", "hit"]):
        assert f"Note: {frame.attrs['notes'][0]}" in run_cli(arguments, monkeypatch, capsys)[2]


def test_evaluate_accepts_boolean_literals():
    assert sqlsd.evaluate(TABLE, "hit", ["true", "FALSE"], where="true")["size"].tolist() == [len(TABLE), 0]


@pytest.mark.parametrize("target", [3, np.int64(3), "3", sqlsd.Binary(3)])
def test_target_may_be_integer_column_name(target):
    table = TABLE[[*DESCRIPTORS, "hit"]].set_axis(range(4), axis=1)
    assert len(sqlsd.discover(table, target, depth=1)[0].rows()) == (TABLE.kind == "b").sum()
    assert sqlsd.columns(table, target).reason.iloc[3] == "target"
