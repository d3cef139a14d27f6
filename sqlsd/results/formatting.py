"""Formats a result's values and messages for the terminal, the notebook and the report."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from sqlsd.results.schema import ResultTables
from sqlsd.settings import Settings
from sqlsd.significance.permutation import has_too_few_permutations
from sqlsd.targets.presentation import ColumnFormat, ResultColumn
from sqlsd.targets.registry import TARGET_CLASSES, get_result_columns, get_target_class

# The target's columns are printed between these two groups.
_LEADING_COLUMNS = (
    ResultColumn("rank", "BIGINT", "#"),
    ResultColumn("description", "VARCHAR", "subgroup"),
    ResultColumn("size", "BIGINT", "size", ColumnFormat(","), "The number of rows in the subgroup."),
)
_QUALITY_HELP = "The score by which the subgroups are ranked. Higher is more remarkable."
_P_VALUE_HELP = "How often a search like this would find something as strong if there were nothing to find."
_EXPLAINED_HELP = "The share of the target's variation that the list explains, down to this row."
_INTERVAL_HELP = "The range in which the figure to its left would probably lie with much more data of the same kind."
_INTERVAL_COLUMN = ResultColumn("ci_low", "DOUBLE", "95% interval", help=_INTERVAL_HELP)
LEAK_MARK = "restates the target"
_TRAILING_COLUMNS = (
    ResultColumn("quality", "DOUBLE", "quality", ColumnFormat(",.{}f", "magnitude"), _QUALITY_HELP),
    ResultColumn("p_value", "DOUBLE", "p", ColumnFormat(".3f", "p_value"), _P_VALUE_HELP),
    ResultColumn("explained", "DOUBLE", "explained", ColumnFormat(".1%"), _EXPLAINED_HELP),
    ResultColumn("within", "BIGINT", "within", ColumnFormat(".0f"), "The number of a subgroup that contains this one."),
    ResultColumn("holds", "BOOLEAN", "holds"),
)


class FormattedColumn(NamedTuple):
    heading: str
    cells: list[str]
    # Text is aligned to the left and may wrap.
    is_text: bool


def _count_decimals(magnitude: float, significant_digits: int) -> int:
    return max(0, significant_digits - 1 - math.floor(math.log10(magnitude))) if 0 < magnitude < math.inf else 0


def _resolve_spec(subgroups: pd.DataFrame, column: ResultColumn) -> str:
    """Return the column's format specification, with the number of decimals that its values need."""
    spec, precision, values = column.format.spec, column.format.precision, subgroups[column.name]
    if precision == "difference":
        reference = column.format.reference or column.name.removeprefix("table_").removeprefix("rest_")
        max_abs_value = subgroups[reference].abs().max()
        if 0 < max_abs_value < 1e-9 or max_abs_value > 1e15:
            return ".4g"
        difference = (subgroups[reference] - subgroups[f"table_{reference}"]).abs().median()
        return spec.format(max(1, _count_decimals(difference, 2) - (2 if spec.endswith("%") else 0)))
    if precision == "effect":
        return spec.format(_count_decimals(max(values.abs().max(), subgroups.table_change.abs().max()), 3))
    if precision == "total" and (values - values.round()).abs().max() <= 1e-9 * values.abs().max():
        return spec.format(0)
    return spec.format(_count_decimals(values.abs().max(), 4)) if precision in ("magnitude", "total") else spec


def format_cells(subgroups: pd.DataFrame, column: ResultColumn, name: str | None = None) -> list[str]:
    """Format the column's values, or in the same way those of the column `name`."""
    spec = _resolve_spec(subgroups, column)

    def format_cell(value: float) -> str:
        if column.sql_type == "BOOLEAN":
            return "yes" if value else "no"
        return "<0.001" if column.format.precision == "p_value" and value < 0.001 else format(value, spec)

    return ["" if pd.isna(value) else format_cell(value) for value in subgroups[name or column.name]]


def format_columns(subgroups: pd.DataFrame) -> dict[ResultColumn, FormattedColumn]:
    """Format the columns that are printed: those with a heading and a value, unless another replaces them."""
    declared = [*_LEADING_COLUMNS, *get_result_columns().values(), *_TRAILING_COLUMNS]
    present = [column for column in declared if column.name in subgroups]
    replaced = {name for column in present for name in column.replaces}
    printed = [c for c in present if c.heading and c.name not in replaced and subgroups[c.name].notna().any()]
    headline_names = {
        c.get_headline(measure).column for c in map(get_target_class, TARGET_CLASSES) for measure in c.measures
    }
    headline = next((column for column in reversed(printed) if column.name in headline_names), None)
    columns = {}
    for column in printed:
        cells = format_cells(subgroups, column)
        if column.name == "description" and "is_leak" in subgroups:
            cells = [
                f"{cell}  [leak]" if is_leak else cell
                for cell, is_leak in zip(cells, subgroups.is_leak.fillna(False), strict=True)
            ]
        columns[column] = FormattedColumn(str(column.heading), cells, column.sql_type == "VARCHAR")
        if column is headline and "ci_low" in subgroups and subgroups.ci_low.notna().any():
            limits = zip(*(format_cells(subgroups, column, name) for name in ("ci_low", "ci_high")), strict=True)
            cells = [low and f"{low.removesuffix('%')} to {high}" for low, high in limits]
            columns[_INTERVAL_COLUMN] = FormattedColumn(str(_INTERVAL_COLUMN.heading), cells, is_text=False)
    return columns


def is_ranked_by_measure(tables: ResultTables) -> bool:
    """Return False for the default search, which ranks findings by what they add to the list."""
    settings = json.loads(tables.run["settings"])
    search_options = {name: settings[name] for name in ("prune", "measure", "strategy", "search", "binning")}
    return "explained" not in tables.frames["subgroups"] or not Settings(**search_options).searches_in_rounds


def get_printed_subgroups(tables: ResultTables) -> pd.DataFrame:
    """Return the subgroups without the columns that would say nothing about this run."""
    subgroups, omitted = tables.frames["subgroups"], [] if is_ranked_by_measure(tables) else ["quality"]
    if "contributions" in tables.frames:
        omitted.append("explained")
        if "mix_effect" in subgroups:
            has_mix = (subgroups.mix_effect.abs() > subgroups.rate_effect.abs() / 4)[
                subgroups.significant.fillna(False) | (subgroups["rank"] == 1)
            ].any()
            omitted += ["rest_change"] if has_mix else ["rate_effect", "mix_effect"]
    return subgroups.drop(columns=omitted, errors="ignore")


def format_mix_shift(subgroup: Mapping[Any, Any]) -> str:
    """Return a sentence if the subgroup's share changed enough to outweigh its own change, and otherwise ""."""
    if (
        not abs(subgroup.get("mix_effect", 0)) > abs(subgroup.get("rate_effect", 0))
        or not abs(subgroup["test_share"] - subgroup["control_share"]) > 0.01
    ):
        return ""
    shares = f"from {subgroup['control_share']:.1%} to {subgroup['test_share']:.1%}"
    return f"Subgroup {subgroup['rank']} is a mix shift: its share went {shares}."


def choose_change_spec(run: Mapping[str, Any]) -> str:
    """Return the format of the overall figures, which shows three digits of their difference."""
    level, difference = abs(run["test_value"]), abs(run["test_value"] - run["control_value"])
    return f",.{min(_count_decimals(max(difference, level / 1000) if difference else level, 3), 15)}f"


def format_overall_change(run: Mapping[str, Any]) -> str:
    control, test, low, high = (run[name] for name in ("control_value", "test_value", "change_low", "change_high"))
    spec = choose_change_spec(run)
    interval = f" (95% interval {low:+{spec}} to {high:+{spec}})" if pd.notna(low) else ""
    return f"Overall: from {control:{spec}} to {test:{spec}}, a change of {test - control:+{spec}}{interval}"


def list_significance_alerts(tables: ResultTables) -> list[str]:
    significant, alpha = tables.frames["subgroups"].significant, json.loads(tables.run["settings"])["alpha"]
    if has_too_few_permutations(len(tables.frames["null_distribution"]), alpha):
        return ["There were too few permutations to tell what is significant."]
    if significant.notna().any() and not significant.any():
        if tables.run["measure"] == "impact" and "contributions" in tables.frames:
            return ["Nothing is significant: these are the largest contributors, but chance alone could explain them."]
        return ["Nothing is significant: chance alone could give subgroups like these."]
    return []


def list_search_alerts(tables: ResultTables) -> list[str]:
    alerts = {
        "Unfinished: the run was stopped early, and these are its best subgroups so far.": not tables.run["finished"],
        "No subgroups were found.": tables.frames["subgroups"].empty,
    }
    return [alert for alert, applies in alerts.items() if applies]


def format_header_lines(tables: ResultTables) -> list[str]:
    """Return the lines above the printed table of subgroups."""
    run, subgroups = tables.run, tables.frames["subgroups"]
    overall = get_target_class(json.loads(run["target_definition"])["kind"]).presentation.overall
    leaks = subgroups.description[subgroups.is_leak.fillna(False)] if "is_leak" in subgroups else ()
    ranking = f", ranked by {run['measure']}" if is_ranked_by_measure(tables) else ""
    return [
        *list_significance_alerts(tables),
        f"Target: {run['target']}  ({run['rows']:,} rows{ranking})",
        *list_search_alerts(tables),
        *(f"{description} {LEAK_MARK}." for description in leaks),
        *([format_overall_change(run)] if "contributions" in tables.frames else []),
        *filter(None, map(format_mix_shift, subgroups.head(1 if "mix_effect" in subgroups else 0).to_dict("records"))),
        *([f"Overall: {subgroups[overall[0]][0]}"] if overall and len(subgroups) else []),
    ]
