"""Builds a run's result tables from what the search found."""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd
from sqlglot import exp

from sqlsd import __version__
from sqlsd.engine.encoding.decoding import decode_descriptions
from sqlsd.language.descriptions import SYMBOLS
from sqlsd.language.predicates import Clause, format_description, render_predicate
from sqlsd.language.types import get_metadata, get_type_kind
from sqlsd.mining import MiningOutcome
from sqlsd.problem.preparation import Problem, choose_strategy
from sqlsd.results.contributions import build_contributions_frame, summarize_change
from sqlsd.results.profiles import profile_subgroups
from sqlsd.results.schema import FORMAT_VERSION, ResultTables, build_frame
from sqlsd.settings import Settings
from sqlsd.significance.intervals import compute_intervals
from sqlsd.significance.permutation import compute_normal_p_value
from sqlsd.targets.base import Details
from sqlsd.targets.registry import to_json
from sqlsd.utils.numbers import round_significant


def compute_subgroup_columns(problem: Problem, settings: Settings, outcome: MiningOutcome) -> Details:
    """Return everything about the subgroups but their descriptions."""
    fitted, subgroups = problem.fitted_target, outcome.subgroups
    reported = {**{name: name for name in fitted.reported}, "deviation": fitted.deviation}
    formulas, totals = [*reported.values(), *fitted.detail_formulas], [subgroup.totals for subgroup in subgroups]
    values = problem.compiler.evaluate(formulas, problem.objective.sums, totals)
    details = Details({})
    if fitted.compute_details:
        details = fitted.compute_details(problem.encoded_table, subgroups, values[:, len(reported) :])
    columns: dict[str, Sequence[Any]] = {
        name: [getattr(subgroup, name) for subgroup in subgroups] for name in ("depth", "size", "quality")
    }
    columns["p_value"] = outcome.p_values
    columns["significant"] = [None if math.isnan(p) else p <= settings.alpha for p in outcome.p_values]
    if settings.permutations:
        columns["p_dfd"] = [compute_normal_p_value(value, outcome.null_maxima) for value in outcome.compared_statistics]
    columns |= {name: values[:, index].tolist() for index, name in enumerate(reported)}
    columns |= details.columns
    if outcome.design_effects is not None:
        estimates = columns.get(fitted.target.get_headline(fitted.measure).column, ())
        columns["ci_low"], columns["ci_high"] = compute_intervals(
            problem, subgroups, estimates, outcome.design_effects, fitted.sampling_variance
        ).tolist()
    return Details(columns | outcome.columns, details.tables)


def build_detail_frames(details: Details, ranks: Mapping[int, int]) -> dict[str, pd.DataFrame]:
    """`ranks` gives each subgroup's rank by its index in `details`."""
    return {
        name: build_frame(["rank", *columns], ((rank, *row) for index, rank in ranks.items() for row in rows[index]))
        for name, (columns, rows) in details.tables.items()
    }


def _build_conditions_frame(descriptions: Sequence[Sequence[Clause]]) -> pd.DataFrame:
    rows = (
        (rank, c.descriptor.name, c.descriptor.part, SYMBOLS[c.operator], value, str(c), render_predicate([c]))
        for rank, clauses in enumerate(descriptions, start=1)
        for c in clauses
        for value in c.values or [None]
    )
    return build_frame(["rank", "column", "part", "operator", "value", "description", "predicate"], rows)


def build_columns_frame(
    types: Mapping[str, exp.DataType], skip_reasons: dict[str, str], leaking_columns: Sequence[str] = ()
) -> pd.DataFrame:
    reasons, rows = skip_reasons | dict.fromkeys(leaking_columns, "gives the target away"), []
    for name, data_type in types.items():
        kind = "text" if get_metadata(data_type).label_count else get_type_kind(data_type)
        rows.append((name, data_type.sql("duckdb"), kind, name not in skip_reasons, reasons.get(name)))
    return build_frame(["column", "type", "kind", "used", "reason"], rows)


def build_run_row(problem: Problem, settings: Settings) -> dict[str, Any]:
    fitted = problem.fitted_target
    return {
        "format_version": FORMAT_VERSION,
        "sqlsd_version": __version__,
        "created": datetime.now(UTC).isoformat(" ", "seconds"),
        "engine": problem.input_table.backend.dialect,
        "target": fitted.label,
        "target_definition": to_json(fitted.target),
        "measure": fitted.measure,
        "direction": fitted.direction,
        "strategy": "automatic" if settings.searches_in_rounds else choose_strategy(fitted, settings).name,
        "search": settings.search,
        "settings": settings.to_json(),
        "rows": problem.size,
        "rows_without_target": problem.selection.size_without_target,
        **fitted.run_metadata,
    }


def build_tables(problem: Problem, settings: Settings, outcome: MiningOutcome, notes: Sequence[str]) -> ResultTables:
    details = compute_subgroup_columns(problem, settings, outcome)
    # The details may have put exact qualities in place of the search's.
    qualities: Sequence[Any] = details.columns["quality"]
    order = sorted(range(len(qualities)), key=lambda index: -round_significant(qualities[index], 13))
    order = sorted(order) if settings.prune else order
    subgroups, ranks = [outcome.subgroups[index] for index in order], range(1, len(order) + 1)
    descriptions = [*(subgroup.description for subgroup in subgroups), *outcome.aliases.values()]
    decoded = decode_descriptions(problem.input_table, problem.encoded_table, descriptions)
    alias_texts = dict(zip(outcome.aliases, map(format_description, decoded[len(order) :]), strict=True))
    decoded, aliases = decoded[: len(order)], [alias_texts.get(subgroup.description) for subgroup in subgroups]
    rows = (
        (rank, format_description(clauses), render_predicate(clauses), *(c[index] for c in details.columns.values()))
        for rank, index, clauses in zip(ranks, order, decoded, strict=True)
    )
    entropy, profile_frames = profile_subgroups(problem, subgroups)
    null_maxima = (maximum if math.isfinite(maximum) else None for maximum in outcome.null_maxima)
    frames = {
        "subgroups": build_frame(["rank", "description", "predicate", *details.columns], rows),
        "conditions": _build_conditions_frame(decoded),
        "columns": build_columns_frame(
            problem.selection.types, problem.skip_reasons | outcome.skip_reasons, outcome.leaking_columns
        ),
        **profile_frames,
        "null_distribution": build_frame(["copy", "quality"], enumerate(null_maxima, start=1)),
        **build_detail_frames(details, dict(zip(order, ranks, strict=True))),
    }
    if settings.prune:
        frames["subgroups"]["alias"] = pd.array(aliases, dtype="str")
    overall = {}
    if comparison := problem.fitted_target.comparison:
        contributions = frames["contributions"] = build_contributions_frame(problem, subgroups)
        overall = summarize_change(problem, outcome.table_design_effect)
        for name in ("rate_effect", "mix_effect") if settings.prune and comparison == "ratio" else ():
            frames["subgroups"][name] = contributions[name].iloc[:-1]
    alias_notes = [f"Subgroup {rank} has exactly the rows of {text}." for rank, text in enumerate(aliases, 1) if text]
    summary = {"finished": outcome.is_finished, "joint_entropy": entropy, "notes": json.dumps([*notes, *alias_notes])}
    return ResultTables(build_run_row(problem, settings) | overall | summary, frames)
