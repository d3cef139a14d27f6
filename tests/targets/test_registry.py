"""A target's declarations and its line in the registry are all that the rest of sqlsd needs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import sqlsd
from sqlsd.engine.encoding.input_table import InputTable, render_with_lookups
from sqlsd.settings import Settings
from sqlsd.targets.base import STORED_ROW_SCORE, Details, FittedTarget, MeasureDefinition, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic, build_row_score_sums
from sqlsd.targets.presentation import (
    NUMBER_FORMAT,
    ColumnFormat,
    CommandLineForm,
    HeadlineStatistic,
    Presentation,
    ResultColumn,
)
from sqlsd.targets.registry import TARGET_CLASSES, get_result_columns, get_target_class
from sqlsd.targets.response import Response
from sqlsd.targets.statistics.histograms import build_histogram
from sqlsd.targets.statistics.numeric_summary import summarize_input
from sqlsd.targets.statistics.winsorization import winsorize_input
from tests.support.cli import run_cli
from tests.support.plots import extract_chart_text
from tests.support.tables import TARGETS


@dataclass(frozen=True)
class Variance(Target):
    """Find subgroups in which the variance of a number is higher or lower than in the table."""

    expression: str

    measures = {
        "relative": MeasureDefinition("quantize(sqrt(size) * (variance / table_variance - 1))"),
        "std_gap": MeasureDefinition(
            "quantize(sqrt(size) * (stddev - table_stddev))",
            statistics={"stddev": Statistic("sqrt(variance)")},
            columns=ResultColumn("stddev", "DOUBLE", "std", NUMBER_FORMAT).pair_with_table(),
            headline=HeadlineStatistic("stddev", "std of {target}"),
        ),
    }
    presentation = Presentation(
        [
            *ResultColumn("variance", "DOUBLE", "variance", NUMBER_FORMAT).pair_with_table(),
            ResultColumn("dof", "BIGINT", "df", ColumnFormat(","), "The degrees of freedom."),
            ResultColumn("dispersion", "VARCHAR", "dispersion"),
        ],
        HeadlineStatistic("variance", "variance of {target}", subject_column="dispersion"),
    )
    command_line = CommandLineForm(is_kind=True)

    def get_expressions(self) -> Sequence[str]:
        return [self.expression]

    def fit(self, table: InputTable, settings: Settings) -> FittedTarget:
        measure, direction = self.resolve_measure(settings)
        summary = summarize_input(table, 0, self.expression)
        winsorized = winsorize_input(table.backend, summary)
        score_sums = build_row_score_sums(f"pow({winsorized.value}, 2)", winsorized.max_abs_value**2, table.size)
        return FittedTarget(
            target=self,
            label=self.expression,
            measure=measure,
            direction=direction,
            definition=self.measures[measure],
            directed_measures=apply_direction(self.measures[measure].formula, direction),
            rows=render_with_lookups(table.relation),
            sums=summary.build_moment_sums() | score_sums,
            statistics={
                **summary.build_moment_statistics(),
                "variance": Statistic("greatest(sum_squared_deviations, 0) / size"),
                "dof": Statistic("size - 1"),
            },
            common_reported=["variance", "table_variance", "dof"],
            default_deviation="variance - table_variance",
            row_scores=[STORED_ROW_SCORE],
            build_response=lambda: Response.from_fixed_point_sums([score_sums["score"]], table.size),
            histograms=[build_histogram(summary, self.expression)],
            detail_formulas=["variance - table_variance"],
            compute_details=lambda _table, _candidates, values: Details(
                {"dispersion": ["wider" if value > 0 else "narrower" for (value,) in values]}
            ),
        )


@pytest.fixture
def register_variance(monkeypatch):
    monkeypatch.setitem(TARGET_CLASSES, "Variance", Variance)


def make_variance_table(seed=0):
    rng = np.random.default_rng(seed)
    groups = np.tile(list("abcd"), 150)
    return pd.DataFrame({"segment": groups, "y": rng.normal(size=600) * np.where(groups == "b", 4, 1)})


def test_registered_target_supports_storage_and_evaluation(register_variance, tmp_path):
    table = make_variance_table()
    result = sqlsd.discover(table, Variance("y"), direction="high", out=tmp_path / "result.duckdb")
    assert (result[0].description, result[0].dof, result[0].dispersion) == ("segment = 'b'", 149, "wider")
    assert result[0].variance == pytest.approx(table.y[table.segment == "b"].var(ddof=0))
    assert str(result).splitlines()[2].split() == [
        "#",
        "subgroup",
        "size",
        "variance",
        "overall",
        "df",
        "dispersion",
        "p",
        "explained",
    ]
    loaded = sqlsd.load(tmp_path / "result.duckdb", source=table)
    pd.testing.assert_frame_equal(loaded.subgroups, result.subgroups)
    assert loaded.subgroups.dtypes[["dof", "dispersion"]].tolist() == ["int64", "str"]
    assert loaded.evaluate(make_variance_table(seed=1)).holds[0]
    assert loaded[0].explain().share.tolist() == [1]


@pytest.mark.parametrize(("measure", "title"), [("relative", "variance of y"), ("std_gap", "std of y")])
def test_registered_target_supports_plots_and_report(register_variance, tmp_path, measure, title):
    result = sqlsd.discover(make_variance_table(), Variance("y"), measure=measure, top=1)
    assert title in extract_chart_text(result.plot())
    assert "Whole table" in extract_chart_text(result[0].plot())
    result.report(tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"The {title} is" in report
    assert "The degrees of freedom." in report


def test_registered_target_supports_command_line(register_variance, tmp_path, monkeypatch, capsys):
    make_variance_table().to_parquet(path := tmp_path / "table.parquet")
    arguments = ["mine", str(path), "--target", "y", "--kind", "variance", "--format", "json"]
    status, output, _ = run_cli(arguments, monkeypatch, capsys)
    assert (status, json.loads(output)[0]["dispersion"]) == (0, "wider")


def test_registry_rejects_conflicting_column_declarations(monkeypatch):
    monkeypatch.setitem(TARGET_CLASSES, "Conflicting", Conflicting)
    with pytest.raises(TypeError, match='Conflicting declares the result column "rate" differently'):
        get_result_columns()


class Conflicting(Variance):
    presentation = Presentation([ResultColumn("rate", "VARCHAR")], Variance.presentation.headline)


@pytest.mark.parametrize("kind", TARGET_CLASSES)
def test_target_is_exported_and_has_test_case(kind):
    target_class = get_target_class(kind)
    assert getattr(sqlsd, kind) is target_class
    assert type(TARGETS[kind.lower()]) is target_class
