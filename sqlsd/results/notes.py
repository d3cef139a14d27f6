"""What a user should know about a run: rows dropped, columns skipped, limits hit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlsd.language.types import get_metadata
from sqlsd.mining import MiningOutcome, build_search_limits
from sqlsd.problem.preparation import Problem, choose_strategy
from sqlsd.problem.selection import Selection, list_used_columns
from sqlsd.settings import MAX_RESULT_COUNT, Settings
from sqlsd.significance.permutation import get_min_permutation_count, has_too_few_permutations
from sqlsd.sources.column_notes import redact_notes
from sqlsd.utils.names import format_names

_REQUESTED_SKIP_REASONS = ("target", "weight", "excluded", "not listed")
_LIMIT_NOTES = {
    "depth": "depth = {} probably cut a description short: one more condition would make it clearly stronger.",
    "min_size": "min_size = {:,} probably hides a finding: a smaller subgroup is clearly stronger.",
    "top": "The list is full at top = {}. There may be more findings.",
}


def list_reading_notes(notes: Sequence[str], selection: Selection, used_names: Sequence[str]) -> list[str]:
    """The source's notes and those of the used columns, without the values of any other column."""
    column_notes = (note for name in used_names for note in get_metadata(selection.types[name]).notes)
    return redact_notes([*notes, *column_notes], used_names)


def _list_skip_notes(skip_reasons: Mapping[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in skip_reasons.items():
        if reason not in _REQUESTED_SKIP_REASONS:
            by_reason[reason].append(name)
    return [f"Skipped {format_names(names)}: {reason}." for reason, names in by_reason.items()]


def list_data_notes(problem: Problem, source_notes: Sequence[str]) -> list[str]:
    used_names = list_used_columns(problem.selection, problem.skip_reasons)
    notes = list_reading_notes(source_notes, problem.selection, used_names)
    notes += problem.fitted_target.notes
    if dropped_size := problem.selection.size_without_target:
        reason = problem.fitted_target.target.dropped_rows_reason
        notes.append(f"Dropped {dropped_size:,} {'row' if dropped_size == 1 else 'rows'} {reason}.")
    return notes + _list_skip_notes(problem.skip_reasons)


def list_search_notes(
    problem: Problem, settings: Settings, outcome: MiningOutcome, stopped_by: str | None
) -> list[str]:
    limits, notes = build_search_limits(problem, settings), []
    notes += _list_skip_notes(outcome.skip_reasons)
    if outcome.leaking_columns:
        verb, pronoun = ("each give", "them") if outcome.leaking_columns[1:] else ("gives", "it")
        notes.append(
            f"{format_names(outcome.leaking_columns)} {verb} the target away, so the other subgroups were mined "
            f"without {pronoun}. If it is a leak, leave it out with `exclude`."
        )
    if outcome.dependence_labels:
        notes.append(
            f"Rows are not independent if they {' or '.join(outcome.dependence_labels)}. "
            "P-values and intervals allow for that, and `unit` overrides it."
        )
    if outcome.sample_size:
        notes.append(
            f"The search started on a sample of about {outcome.sample_size:,} rows. All figures are exact on all rows."
        )
    if settings.unit and not problem.response:
        notes.append("`unit` has no effect without pruning, or with a custom measure.")
    values = {"depth": limits.depth, "min_size": limits.min_size, "top": len(outcome.subgroups)}
    notes += [_LIMIT_NOTES[name].format(values[name]) for name in outcome.binding_limits]
    if settings.bins != Settings.bins and not (strategy := choose_strategy(problem.fitted_target, settings)).uses_bins:
        notes.append(
            f"bins = {settings.bins} has no effect, because the strategy {strategy.name} uses no bins. "
            "Set `strategy` to one that does, such as lbca."
        )
    if not problem.fitted_target.row_scores and not settings.permutations:
        notes.append("This measure has no quick test of significance. Use `permutations` to get p-values.")
    if stopped_by:
        progress = (
            f" after {len(outcome.null_maxima)} of {settings.permutations} permutations"
            if settings.permutations
            else ""
        )
        notes.append(f"The run is unfinished: {stopped_by} stopped it{progress}.")
    elif not outcome.subgroups:
        quality = (
            "" if settings.min_quality is None else f" and a quality of at least min_quality = {settings.min_quality:g}"
        )
        notes.append(
            f"No subgroup has from min_size = {limits.min_size:,} to max_size = {limits.max_size:,} rows{quality}."
        )
    if settings.top is None and len(outcome.subgroups) == MAX_RESULT_COUNT:
        notes.append(f"Only the best {MAX_RESULT_COUNT:,} subgroups are kept.")
    if has_too_few_permutations(len(outcome.null_maxima), settings.alpha):
        notes.append(
            f"With {len(outcome.null_maxima)} permutations no p-value can reach alpha = {settings.alpha:g}. "
            f"That takes at least {get_min_permutation_count(settings.alpha)}."
        )
    return notes
