"""The report's summary paragraph."""

from sqlsd.plots.result_view import ResultView
from sqlsd.plots.text import abbreviate_order, format_count
from sqlsd.results.formatting import format_overall_change


def _format_significance(view: ResultView) -> str:
    significant_count = int(view.subgroups.significant.sum())
    level = f"at the {view.settings['alpha'] * 100:g}% level"
    if not view.subgroups.significant.count():
        return "No test was made of whether chance could explain this."
    if not significant_count:
        return f"{'It is not' if len(view.subgroups) == 1 else 'None is'} significant {level}."
    if significant_count == len(view.subgroups):
        subject = {1: "It is", 2: "Both are"}.get(significant_count, "All are")
    else:
        subject = f"Of these, {significant_count:,} {'is' if significant_count == 1 else 'are'}"
    return f"{subject} significant {level}, which means that chance is an unlikely explanation."


def format_summary(view: ResultView) -> str:
    column_count = int(view.tables.frames["columns"].used.sum())
    text = (
        f"sqlsd searched {format_count(view.run['rows'], 'row')}, described by {format_count(column_count, 'column')}, "
        "for subgroups that differ from the table as a whole."
    )
    if "contributions" in view.tables.frames:
        text = f"{format_overall_change(view.run)}. {text}"
    if where := view.settings["where"]:
        text += f" Here, the table means only the rows where {where}."
    if view.subgroups.empty:
        return f"{text} It found none."
    text += f" The result has {format_count(len(view.subgroups), 'subgroup')}. {_format_significance(view)}"
    if view.presentation.overall:
        column, sentence = view.presentation.overall
        text += f" {sentence.format(abbreviate_order(view.get_subgroup(1)[column]))}"
    return text
