"""Charts of results, subgroups and studies."""

import math
import re
import struct
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.errors import OptionError, StorageError
from sqlsd.plots.critical_difference import find_insignificant_groups, plot_critical_difference
from sqlsd.plots.dispatch import plot_result, plot_subgroup
from sqlsd.plots.text import format_percent, wrap_text
from tests.support.plots import (
    CLASS,
    FLAG,
    GROUP,
    LABELS,
    MARKUP_TARGETS,
    PLANTED_VALUE,
    X,
    Y,
    discover_cached,
    extract_chart_text,
    extract_svg_text,
    make_markup_table,
    replace_subgroups,
    select_planted_rows,
)

# The names that a subgroup's chart must show, if not Y.
EXPECTED_NAMES = {
    "binary": [FLAG],
    "ranking": LABELS,
    "consensus_tau": ["tau"],
    "categorical": [CLASS, *LABELS],
    "correlation": [X, Y],
    "regression": [X, Y],
}


def extract_chart_data(chart, field):
    """Return the chart's data rows that have `field`."""
    datasets = chart.altair.to_dict(validate=False)["datasets"].values()
    return pd.DataFrame([row for rows in datasets for row in rows if field in row])


@pytest.mark.parametrize("kind", MARKUP_TARGETS)
def test_plots_render_markup_as_text(kind):
    result = discover_cached(kind)
    assert PLANTED_VALUE in result[0].description
    overview, subgroup = extract_chart_text(result.plot()), extract_chart_text(result[0].plot())
    for text in (overview, subgroup):
        assert GROUP in text
        assert PLANTED_VALUE in text
        assert "100 rows (25%)" in text
    assert "Whole table" in subgroup
    for name in EXPECTED_NAMES.get(kind, [Y]):
        assert name in subgroup


def test_overview_shows_rates():
    result = discover_cached("binary")
    dots = extract_chart_data(result.plot(), "subgroup").drop_duplicates("middle").sort_values("middle")
    assert dots.subgroup.tolist() == result.subgroups.rate.tolist()
    assert f"whole table: {make_markup_table()[FLAG].mean():.1%}" in extract_chart_text(result.plot())


def test_histogram_matches_source_shares():
    bars = extract_chart_data(discover_cached("numeric")[0].plot(), "start")
    for scope, rows in {"Subgroup": select_planted_rows(), "Whole table": make_markup_table()}.items():
        scope_bars = bars[bars.scope == scope]
        centers = ((scope_bars.start + scope_bars.end) / 2).to_numpy()
        nearest = np.abs(rows[Y].to_numpy()[:, None] - centers).argmin(axis=1)
        assert scope_bars.share.tolist() == pytest.approx(np.bincount(nearest) / len(rows))


def test_position_histogram_matches_source_positions():
    chart = discover_cached("ranking")[0].plot(label=LABELS[1].upper())
    positions = select_planted_rows()[LABELS].rank(axis=1)[LABELS[1]]
    bars = extract_chart_data(chart, "start").query("scope == 'Subgroup'")
    assert dict(zip(bars.start.round(), bars.share, strict=True)) == pytest.approx(
        positions.value_counts(normalize=True).to_dict()
    )
    assert f"is {positions.mean():.1f} here" in extract_chart_text(chart)


def test_matrices_match_pairwise_preferences():
    chart = discover_cached("ranking")[0].plot()
    order = extract_chart_data(chart, "name").name.tolist()
    expected = [
        np.sign(rows[column] - rows[row]).mean()
        for rows in (make_markup_table(), select_planted_rows())
        for row in order
        for column in order
        if row != column
    ]
    table_entries, entries = np.split(np.array(expected), 2)
    assert extract_chart_data(chart, "entry").entry.tolist() == pytest.approx(
        [*table_entries, *entries, *(entries - table_entries)]
    )


def test_ranking_plots_accept_unranked_labels():
    rows = pd.DataFrame({"group": ["x", "y"] * 30, "order": ["a>b", "b>c>a"] * 30})
    result = sqlsd.discover(rows, sqlsd.Ranking("order"), prune=False)
    (without_c,) = (subgroup for subgroup in result if "'x'" in subgroup.description)
    assert "Subgroup less table" in extract_chart_text(without_c.plot())
    assert "Nobody in the subgroup ranks c" in extract_chart_text(without_c.plot(label="c"))


def test_roc_plot_shows_true_and_false_positive_rates():
    chart = discover_cached("binary").plot("ROC")
    is_covered, positive = make_markup_table()[GROUP] == PLANTED_VALUE, make_markup_table()[FLAG]
    best = extract_chart_data(chart, "rank").iloc[0]
    assert (best.x, best.y) == pytest.approx((is_covered[~positive].mean(), is_covered[positive].mean()))
    assert "true positive rate" in extract_chart_text(chart)


@pytest.mark.parametrize("replicate_count", [1, 39])
def test_dfd_plot_shows_replicates_and_critical_quality(replicate_count):
    result = discover_cached("binary", permutations=replicate_count, top=5)
    chart = result.plot("dfd")
    assert extract_chart_data(chart, "replicate_count").replicate_count.sum() == replicate_count
    assert extract_chart_data(chart, "rank").quality.tolist() == result.subgroups.quality.tolist()
    assert ("p = 0.05" in extract_chart_text(chart)) == (replicate_count == 39)
    if replicate_count == 39:
        # One replicate of 39 may reach a significant subgroup's quality.
        second_best = result._tables.frames["null_distribution"].quality.nlargest(2).iloc[-1]
        assert extract_chart_data(chart, "text").quality.tolist() == [second_best]


def test_plots_report_empty_or_insignificant_result():
    empty = discover_cached("binary", min_quality=9)
    assert "No subgroups were found." in extract_chart_text(empty.plot())
    assert "No subgroups were found." in extract_chart_text(empty.plot("roc"))
    insignificant = discover_cached("binary", columns=("noise",))
    assert extract_chart_text(insignificant.plot()).count("Nothing is significant") == 1
    assert "not significant" in extract_chart_text(insignificant[0].plot())


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        (lambda: discover_cached("numeric").plot("roc"), 'is for binary targets. Choose from "overview".'),
        (lambda: discover_cached("binary").plot("dfd"), '`permutations`. Choose from "overview", "roc".'),
        (lambda: discover_cached("binary").plot("pie"), 'no plot "pie". Choose from "overview", "roc".'),
        (lambda: discover_cached("numeric")[0].plot("matrices"), 'Choose from "distribution".'),
        (lambda: discover_cached("ranking")[0].plot("roc"), 'Choose from "matrices", "distribution".'),
        (lambda: discover_cached("ranking")[0].plot("matrices", LABELS[0]), "`label` does not apply"),
        (lambda: discover_cached("ranking")[0].plot(label="constructer"), 'Did you mean "constructor"?'),
        (lambda: discover_cached("binary")[0].plot(label="a"), "`label` is for ranking targets."),
        (lambda: discover_cached("numeric", top=21, strategy="lbfa")[20].plot(), "first 20 subgroups only"),
    ],
)
def test_plot_rejects_inapplicable_arguments(plot, message):
    with pytest.raises(OptionError, match=re.escape(message)):
        plot()


def test_loaded_result_has_same_plots(tmp_path):
    for kind in ("ranking", "categorical"):
        discover_cached(kind).save(tmp_path / "runs.duckdb")
        loaded = sqlsd.load(tmp_path / "runs.duckdb")
        assert extract_chart_text(loaded[0].plot()) == extract_chart_text(discover_cached(kind)[0].plot())


def test_chart_renders_png_svg_and_altair(tmp_path):
    chart = discover_cached("binary").plot()
    chart.save(tmp_path / "plot.PNG")
    chart.save(str(tmp_path / "plot.svg"))
    png, svg = (tmp_path / "plot.PNG").read_bytes(), (tmp_path / "plot.svg").read_text(encoding="utf-8")
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">I", png[16:20])[0] == 2 * int(ElementTree.fromstring(svg).get("width"))
    assert extract_svg_text(chart._repr_svg_()) == extract_svg_text(svg)
    assert chart.altair.to_dict(validate=True)["title"]["text"]


def test_chart_save_rejects_invalid_path_without_writing(tmp_path):
    chart = discover_cached("binary").plot()
    with pytest.raises(OptionError, match=r"\.png or \.svg"):
        chart.save(tmp_path / "plot.pdf")
    with pytest.raises(OptionError, match="needs a file name"):
        chart.save(None)
    with pytest.raises(StorageError, match="Cannot write"):
        chart.save(tmp_path / "missing" / "plot.png")
    assert not list(tmp_path.iterdir())


def test_missing_plot_extra_error_has_install_command(tmp_path):
    discover_cached("binary").save(tmp_path / "run.duckdb")
    script = """
import sys
sys.modules.update(altair=None, vl_convert=None)
import sqlsd, sqlsd.plots.dispatch, sqlsd.report.page
result = sqlsd.load("run.duckdb")
for feature in (result.plot, result[0].plot, lambda: result.report("report.html")):
    try:
        feature()
    except sqlsd.Error as error:
        print(error)
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert process.stdout.count('pip install ".[plot]"') == 3


def test_long_description_does_not_widen_chart():
    result = discover_cached("binary")
    tables = replace_subgroups(result, result.subgroups.assign(description=" AND ".join(["x" * 300 + " = 1"] * 30)))
    for chart in (plot_result(tables), plot_subgroup(tables, 1)):
        assert int(ElementTree.fromstring(chart.svg()).get("width")) < 800


def test_wrap_text_breaks_between_conditions():
    assert wrap_text("age <= 30 AND plan = 'basic' AND x = 1", 20, 3) == [
        "age <= 30",
        "AND plan = 'basic'",
        "AND x = 1",
    ]
    assert wrap_text("one two three four", 7, 2) == ["one two", "three…"]


def test_format_percent_never_rounds_to_0_or_100():
    assert [format_percent(share) for share in (0, 1e-6, 0.1234, 1 - 1e-6, 1)] == [
        "0%",
        "<0.1%",
        "12.3%",
        ">99.9%",
        "100%",
    ]


def test_find_insignificant_groups_returns_maximal_runs():
    assert find_insignificant_groups([1, 1.5, 2.2, 3, 6], 1.6) == [(1, 2.2), (1.5, 3)]
    assert find_insignificant_groups([1, 2], 0.5) == find_insignificant_groups([1, 2], math.nan) == []


@pytest.mark.parametrize(
    ("cd", "expected_text"), [(1.234, "critical difference: 1.23"), (0.1, "0.10"), (math.nan, "two tasks")]
)
def test_critical_difference_plot_names_every_strategy(cd, expected_text):
    ranks = pd.DataFrame({"strategy": ["3-lbca", "1-lbfa", "15-gnca"], "mean_rank": [2, 1.25, 2.75]})
    text = extract_chart_text(plot_critical_difference(ranks, cd, "beam search"))
    for expected in ("1-lbfa (1.25)", "3-lbca (2.00)", "15-gnca (2.75)", "beam search", expected_text):
        assert expected in text
