"""Compares a subgroup with the table by the target's headline statistic."""

import math
from dataclasses import dataclass

from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import abbreviate_order, format_count, format_percent
from sqlsd.results.formatting import format_mix_shift


@dataclass(frozen=True)
class Comparison:
    subgroup: float
    table: float
    subgroup_text: str
    table_text: str
    # The label or class that the values refer to, if that varies between subgroups.
    subject: str


def format_headline_title(view: ResultView) -> str:
    return view.headline.title.format_map(view.target_arguments | {"target": view.run["target"]})


def compare_with_table(view: ResultView, rank: int) -> Comparison:
    subgroup, cells, column = view.get_subgroup(rank), view.get_cells(rank), view.headline.column
    subject = subgroup.get(view.headline.subject_column, "")
    if view.headline.is_series_mean:
        mean, table_mean = view.compute_series_means(rank, subgroup[column])
        return Comparison(mean, table_mean, f"{mean:.1f}", f"{table_mean:.1f}", subject)
    table_value = subgroup.get(f"table_{column}", 0.0)
    table_text = cells.get(f"table_{column}", f"{table_value:.3g}")
    return Comparison(subgroup[column], table_value, cells.get(column, ""), table_text, subject)


def format_headline_sentence(view: ResultView, rank: int) -> str:
    comparison, cells = compare_with_table(view, rank), view.get_cells(rank)
    if math.isnan(comparison.subgroup):
        return f"The {format_headline_title(view)} is undefined here."
    cells |= {column.name: abbreviate_order(cells[column.name]) for column in view.columns if column.is_order}
    baselines = f"{comparison.table_text} in the whole table"
    if (rest_column := f"rest_{view.headline.column}") in view.subgroups:
        baselines = f"{cells.get(rest_column) or 'an undefined value'} in the other rows and {baselines}"
    value_text, title = comparison.subgroup_text, format_headline_title(view)
    texts = {"title": title, "subgroup": value_text, "comparison": f"{value_text} here, against {baselines}."}
    sentence = view.headline.sentence.format_map(view.target_arguments | {"target": view.run["target"]} | cells | texts)
    return f"{format_mix_shift(view.get_subgroup(rank))} {sentence}".strip()


def format_size(view: ResultView, rank: int) -> str:
    size = view.get_subgroup(rank)["size"]
    return f"{format_count(size, 'row')} ({format_percent(size / view.run['rows'])})"
