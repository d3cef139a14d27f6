"""The ModelError target and breakdowns, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import sqlsd
from tests.support.cli import run_cli
from tests.support.cost_models import use_cost_model
from tests.support.simulation import select_rows
from tests.support.tables import TARGETS, make_planted_table

# By metric: the label, the prediction and the reference implementation.
CASES = {
    "error_rate": ("y", "p", lambda y, p: 1 - metrics.accuracy_score(y, p >= 0.5)),
    "false_positive_rate": ("y", "p", lambda y, p: 1 - metrics.recall_score(y, p >= 0.5, pos_label=0)),
    "false_negative_rate": ("y", "p", lambda y, p: 1 - metrics.recall_score(y, p >= 0.5)),
    "precision": ("y", "p", lambda y, p: metrics.precision_score(y, p >= 0.5)),
    "log_loss": ("y", "p", metrics.log_loss),
    "brier": ("y", "p", metrics.brier_score_loss),
    "calibration": ("y", "p", lambda y, p: p.mean() - y.mean()),
    "auc": ("y", "p", metrics.roc_auc_score),
    "mae": ("amount", "estimate", metrics.mean_absolute_error),
    "mse": ("amount", "estimate", metrics.mean_squared_error),
    "bias": ("amount", "estimate", lambda y, p: (p - y).mean()),
}


def make_predictions(seed, row_count=4000, is_broken=True):
    """Return predictions that are unrelated to the labels where site = 'c', if `is_broken`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"site": rng.choice(list("abcde"), row_count), "sex": rng.choice(["f", "m"], row_count)})
    signal, other = rng.normal(size=(2, row_count))
    seen = np.where((table.site == "c") & is_broken, other, signal)
    return table.assign(
        age=rng.integers(18, 80, row_count),
        y=1 * (rng.random(row_count) < stats.logistic.cdf(2.5 * signal - 1)),
        p=stats.logistic.cdf(2.5 * seen - 1).clip(0.01, 0.99).round(2),
        amount=signal + rng.normal(0, 0.3, row_count),
        estimate=seen,
    )


@pytest.mark.parametrize("metric", CASES)
def test_metric_equals_scikit_learn(metric):
    table, (label, prediction, compute_metric) = make_predictions(0, 600), CASES[metric]
    groups = sqlsd.breakdown(table, sqlsd.ModelError(label, prediction, metric), by=["site", "sex"])
    expected = [compute_metric(rows[label], rows[prediction]) for _, rows in table.groupby(["site", "sex"])]
    assert groups[metric].tolist() == pytest.approx(expected, rel=1e-8)
    assert groups[f"table_{metric}"][0] == pytest.approx(compute_metric(table[label], table[prediction]), rel=1e-8)
    assert ((groups.ci_low <= groups[metric] + 1e-9) & (groups[metric] <= groups.ci_high + 1e-9)).all()


@pytest.mark.parametrize("metric", sorted(CASES.keys() - {"calibration", "bias"}))
def test_broken_site_is_found(metric):
    label, prediction, compute_metric = CASES[metric]
    table = make_predictions(1)[["site", "sex", "age", label, prediction]]
    (finding,) = sqlsd.discover(table, sqlsd.ModelError(label, prediction, metric)).subgroups.to_dict("records")
    rows = table[table.site == "c"]
    assert (finding["description"], finding["significant"]) == ("site = 'c'", True)
    assert finding[metric] == pytest.approx(compute_metric(rows[label], rows[prediction]), rel=1e-8)


def test_auc_is_independent_of_the_sort_buckets():
    table, target = make_predictions(0, 600), sqlsd.ModelError("y", "estimate", "auc")
    with use_cost_model(max_unbucketed_row_count=0):
        bucketed = sqlsd.breakdown(table, target, by="site")
    pd.testing.assert_frame_equal(bucketed, sqlsd.breakdown(table, target, by="site"))


def test_columns_that_restate_the_prediction_or_the_label_are_skipped(tmp_path):
    table = make_predictions(2, is_broken=False).drop(columns=["amount", "estimate"])
    table = table.assign(score=(100 * table.p).round(), outcome=table.y.map({0: "stayed", 1: "left"}))
    result = sqlsd.discover(table, sqlsd.ModelError("y", "p"), out=tmp_path / "runs.duckdb")
    assert not result.subgroups.significant.any()
    assert {'Skipped "score": determines the prediction.', 'Skipped "outcome": restates the label.'} <= set(
        result.notes
    )
    loaded = sqlsd.load(tmp_path / "runs.duckdb")
    assert loaded.evaluate(table).log_loss.tolist() == pytest.approx(result.subgroups.log_loss.tolist())
    loaded.report(tmp_path / "report.html")
    assert "log loss" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("labels", "predictions", "metric", "expected"),
    [
        (["cat", "dog", "fox", "dog"], ["cat", "fox", "fox", "dog"], "error_rate", 0.25),
        ([1, 2, 3, 3], [1, 2, 2, 2], "error_rate", 0.5),
        (["no", "yes", "yes", "yes"], [False, True, False, True], "error_rate", 0.25),
        (["no", "yes", "yes", "yes"], [0.5, 0.5, 1, 1], "log_loss", np.log(2) / 2),
        ([1.5, 2, 3, 4], [1, 2, 3, 5.5], "mae", 0.5),
    ],
)
def test_default_metric_follows_the_inputs(labels, predictions, metric, expected):
    table = pd.DataFrame({"y": labels, "p": predictions})
    assert sqlsd.evaluate(table, sqlsd.ModelError("y", "p"), "true")[metric][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("y", "100 * p"), "a probability from 0 to 1, but runs from 1 to 99"),
        (("site", "sex", "precision"), "needs two classes"),
        (("site", "sex", "mae"), "must be a number"),
        (("y", "p", "f1"), "No metric"),
    ],
)
def test_invalid_input_has_one_clear_message(arguments, message):
    with pytest.raises(sqlsd.TargetError, match=message):
        sqlsd.discover(make_predictions(0, 500), sqlsd.ModelError(*arguments))


def test_breakdown_lists_every_group_with_missing_values_last():
    table = pd.DataFrame({"x": [2.5, 1, np.nan, 1, 2.5, 10], "name": list("a'aaab"), "y": [1, 0, 1, 1, 0, 0]})
    groups = sqlsd.breakdown(table, "y", by="X")
    assert groups.description.tolist() == ["x = 1", "x = 2.5", "x = 10", "x IS NULL"]
    assert [select_rows(table, predicate).sum() for predicate in groups.predicate] == groups["size"].tolist()
    assert groups.ci_high[0] == pytest.approx(stats.binomtest(1, 2).proportion_ci(method="wilson").high)
    assert sqlsd.breakdown(table, "y", by="name")["size"].tolist() == [1, 4, 1]


@pytest.mark.parametrize(
    ("by", "message"), [([], "at least one"), ("sit", "site"), ("amount", "more than 1,000 groups")]
)
def test_breakdown_rejects_invalid_groups(by, message):
    with pytest.raises(sqlsd.OptionError, match=message):
        sqlsd.breakdown(make_predictions(0, 1100), "y", by=by)


def test_breakdown_command_prints_and_draws_the_groups(tmp_path, monkeypatch, capsys):
    make_predictions(0, 500).to_parquet(path := tmp_path / "predictions.parquet")
    target = ["--target", "y", "--prediction", "p", "--metric", "false_negative_rate"]
    arguments = ["breakdown", str(path), *target, "--by", "sex,site", "--plot", str(tmp_path / "groups.svg")]
    status, output, _ = run_cli(arguments, monkeypatch, capsys)
    assert (status, output.count(" AND ")) == (0, 10)
    assert "false negative rate" in (tmp_path / "groups.svg").read_text()


@pytest.mark.parametrize("kind", TARGETS)
def test_breakdown_and_its_chart_work_for_every_target(kind, tmp_path):
    table = make_planted_table(200)
    groups = sqlsd.breakdown(table, TARGETS[kind], by="kind", plot=tmp_path / "groups.svg")
    assert groups["size"].tolist() == table.groupby("kind").size().tolist()
    assert "kind = 'b'" in (tmp_path / "groups.svg").read_text()
