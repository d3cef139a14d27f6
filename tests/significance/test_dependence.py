"""Significance on noise, and on rows that are not independent."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.engine.encoding.permutation import Permuter
from tests.support.cli import run_cli
from tests.support.environment import mark_thorough
from tests.support.simulation import NOISES, TARGETS, has_false_positive, make_noise_table

DEPENDENCE_NOTES = {
    "users": 'Rows are not independent if they have the same "user_id".',
    "duplicates": "Rows are not independent if they are duplicates.",
    "autocorrelated": 'Rows are not independent if they are close in "day".',
}


def iterate_noise_cases():
    """By default, each noise runs with a numeric target and with one other kind."""
    other_kinds = {
        "normal": "ranking",
        "binary": "change",
        "pareto": "distribution",
        "skewed": "regression",
        "mostly_zero": "correlation",
        "unequal_variance": "change",
        "autocorrelated": "binary",
        "users": "binary",
        "duplicates": "ranking",
    }
    for name, kind in itertools.product(NOISES, TARGETS):
        # These targets rightly find a subgroup whose variance differs.
        if name == "unequal_variance" and kind in ("distribution", "correlation"):
            continue
        yield (name, kind) if kind in ("numeric", other_kinds[name]) else mark_thorough(name, kind)


@pytest.mark.parametrize(("noise_name", "kind"), list(iterate_noise_cases()))
def test_noise_is_not_significant(noise_name, kind):
    assert not has_false_positive(1, noise_name, kind)


@pytest.mark.parametrize("noise_name", DEPENDENCE_NOTES)
def test_dependence_is_detected_unless_unit_is_false(noise_name):
    table = make_noise_table(2, noise_name, "numeric")
    result = sqlsd.discover(table, "y")
    assert not result.subgroups.significant.any()
    assert any(note.startswith(DEPENDENCE_NOTES[noise_name]) for note in result.notes)
    independent = sqlsd.discover(table, "y", unit=False, top=1)
    assert independent[0].significant
    assert not any("not independent" in note for note in independent.notes)


def test_units_without_identifier_are_detected_by_their_measurements():
    result = sqlsd.discover(make_noise_table(2, "users", "numeric").drop(columns="user_id"), "y")
    assert not result.subgroups.significant.any()
    assert any('have the same "number_' in note for note in result.notes)


@pytest.fixture(scope="module")
def clinics():
    """The 20 clinics differ by chance. They are too few to be taken for units, and `region` is one per clinic."""
    rng = np.random.default_rng(0)
    clinic = np.arange(1000) // 50
    y = rng.normal(size=20)[clinic] + rng.normal(size=1000)
    return pd.DataFrame({"clinic": clinic, "region": rng.choice(list("nesw"), 20)[clinic], "y": y})


def test_declared_unit_removes_false_positive(clinics):
    assert sqlsd.discover(clinics, "y", exclude="clinic", top=1)[0].significant
    result = sqlsd.discover(clinics, "y", exclude="clinic", unit="clinic")
    assert not result.subgroups.significant.any()
    assert any('have the same "clinic"' in note for note in result.notes)


def test_unit_rejects_unknown_column(clinics):
    with pytest.raises(sqlsd.OptionError, match='Did you mean "clinic"'):
        sqlsd.discover(clinics, "y", unit="clinik")


@pytest.mark.parametrize(("name", "unit", "is_significant"), [("clinic", "clinic", False), ("user_id", "none", True)])
def test_cli_accepts_unit(clinics, name, unit, is_significant, tmp_path, monkeypatch, capsys):
    clinics.rename(columns={"clinic": name}).to_csv(path := tmp_path / "t.csv", index=False)
    arguments = ["mine", str(path), *f"--target y --exclude {name} --unit {unit} --top 1 --format json".split()]
    status, output, _ = run_cli(arguments, monkeypatch, capsys)
    assert (status, json.loads(output)[0]["significant"]) == (0, is_significant)


def test_evaluate_widens_interval_by_design_effect(clinics):
    independent, clustered = (
        sqlsd.evaluate(clinics, "y", "clinic < 10", unit=unit).iloc[0] for unit in (False, "clinic")
    )
    clinic_means = clinics.groupby("clinic").y.transform("mean")
    correlation = (clinic_means.var() - (clinics.y - clinic_means).var() / 49) / clinics.y.var()
    width_ratio = (clustered.ci_high - clustered.ci_low) / (independent.ci_high - independent.ci_low)
    assert width_ratio == pytest.approx(np.sqrt(1 + 49 * correlation), rel=0.15)
    assert clustered.p_value > independent.p_value


@pytest.mark.parametrize("error_rate", [0, 0.001])
def test_only_failing_host_is_significant(error_rate):
    hosts = np.arange(6000) // 40
    is_failed = (hosts == 7) | (np.random.default_rng(0).random(6000) < error_rate)
    result = sqlsd.discover(pd.DataFrame({"host": [f"h{host}" for host in hosts], "y": is_failed}), "y")
    assert result.subgroups[["description", "significant"]].to_numpy().tolist() == [["host = 'h7'", True]]


def test_weights_declare_independent_rows():
    table = make_noise_table(2, "duplicates", "numeric").assign(n=2)
    assert not any("duplicates" in note for note in sqlsd.discover(table, "y", weight="n", top=1).notes)


def test_permutations_keep_units_together(monkeypatch):
    """Each user has a single target value, and still has a single one in each replicate."""
    rng, materialize, replicate_rows = np.random.default_rng(0), Permuter.materialize_replicates, []
    users = np.repeat(np.arange(60), rng.choice([3, 5], 60))
    table = pd.DataFrame({"group": users, "x": rng.random(len(users)), "y": rng.normal(size=60)[users]})

    def spy(self, session, seeds):
        replicates = materialize(self, session, seeds)
        replicate_rows.extend(session.fetch(f"SELECT replicate_id, v0, {self.sums[1]} FROM {replicates.relation}"))
        return replicates

    monkeypatch.setattr(Permuter, "materialize_replicates", spy)
    sqlsd.discover(table, "y", unit="group", permutations=4, depth=1, threads=1)
    rows = pd.DataFrame(replicate_rows, columns=["replicate_id", "group", "y"])
    assert len(rows) == 4 * len(table)
    assert set(rows.groupby(["replicate_id", "group"]).y.nunique()) == {1}
    assert rows.groupby("group").y.nunique().mean() > 3


@pytest.mark.parametrize("noise_name", ["users", "autocorrelated"])
def test_permutations_allow_for_detected_dependence(noise_name):
    table, options = make_noise_table(2, noise_name, "numeric"), {"permutations": 19, "depth": 1, "top": 1}
    assert sqlsd.discover(table, "y", unit=False, **options)[0].significant
    assert not sqlsd.discover(table, "y", **options)[0].significant


def test_permutations_compare_small_subgroup_by_merit():
    """By wracc, most replicates have a broad subgroup that outdoes the flag."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 50, (20_000, 3)), columns=["a", "b", "c"])
    table["flag"] = rng.random(20_000) < 0.011
    table["y"] = rng.random(20_000) < np.where(table.flag, 0.3, 0.1)
    result = sqlsd.discover(table, "y", permutations=19)
    assert result.subgroups[["size", "p_value"]].to_numpy().tolist() == [[table.flag.sum(), 0.05]]
