"""Evaluates subgroups that are given as predicates. Each becomes a Boolean column for the engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sqlglot import exp

from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.errors import OptionError, QueryError
from sqlsd.evaluation.agreement import has_same_direction
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.language.descriptions import Candidate, Condition, Operator
from sqlsd.language.parsing import find_used_columns, parse_row_expression, split_conjuncts
from sqlsd.mining import MiningOutcome
from sqlsd.problem.preparation import open_selected_problem
from sqlsd.problem.selection import Selection, parse_conditions, select_rows
from sqlsd.results.builder import build_detail_frames, build_run_row, compute_subgroup_columns
from sqlsd.results.notes import list_reading_notes
from sqlsd.results.profiles import profile_subgroups
from sqlsd.results.schema import ResultTables, build_frame
from sqlsd.settings import Settings
from sqlsd.significance.given import compute_given_p_values
from sqlsd.sources.dispatch import SourceSession
from sqlsd.utils.untrusted import UntrustedSql

type Predicates = Sequence[str | UntrustedSql]
PREDICATES_PER_BATCH = 100


def _parse_predicates(source: SourceSession, selection: Selection, predicates: list[Any]) -> list[exp.Expr]:
    try:
        conditions = parse_conditions(source, predicates, selection.types, "A predicate")
        # Some errors, such as comparing a number with a string, occur only when a row is evaluated.
        source.backend.fetch(selection.rows.select(*conditions, append=False).limit(1))
    except (OptionError, QueryError) as cause:
        hint = "A result's `description` is for reading, and its `predicate` is the SQL."
        raise OptionError(f"{cause}\n{hint}") from cause
    return conditions


def _evaluate_batches(
    source: SourceSession, selection: Selection, settings: Settings, predicates: Predicates
) -> Iterator[ResultTables]:
    skipped = dict.fromkeys(selection.types, "not listed")
    for start in range(0, len(predicates) or 1, PREDICATES_PER_BATCH):
        batch = list(predicates[start : start + PREDICATES_PER_BATCH])
        # Without predicates, a placeholder that yields no subgroup gives the frames their columns.
        conditions = _parse_predicates(source, selection, batch or ["1 = 1"])
        flags = (condition.as_(f"sqlsd predicate {index}", quoted=True) for index, condition in enumerate(conditions))
        query = exp.select("*").from_(selection.rows.select(*flags).subquery("flagged"))
        flagged = replace(selection, rows=query, types={**source.backend.fetch_types(query), **selection.types})
        with open_selected_problem(source.backend, flagged, skipped, settings, has_response=True) as problem:
            descriptions = [(Condition(index, Operator.EQUAL, (1.0,)),) for index in range(len(batch))]
            sums = problem.objective.sums
            totals = compute_subgroup_totals(problem.encoded_table, descriptions, sums)
            qualities = problem.compiler.evaluate([problem.fitted_target.quality], sums, totals)[:, 0]
            depths = (len(split_conjuncts(condition)) for condition in conditions)
            candidates = list(map(Candidate, descriptions, qualities, totals, depths, strict=False))
            p_values, design_effects = compute_given_p_values(problem, settings, candidates, len(predicates))
            outcome = MiningOutcome(candidates, p_values=p_values, design_effects=design_effects)
            details = compute_subgroup_columns(problem, settings, outcome)
            ranks = range(start + 1, start + len(batch) + 1)
            rows = zip(ranks, map(str, batch), map(str, batch), *details.columns.values(), strict=True)
            subgroups = build_frame(["rank", "description", "predicate", *details.columns], rows)
            frames = {"subgroups": subgroups, **build_detail_frames(details, dict(enumerate(ranks)))}
            if (
                problem.fitted_target.target.compares_histograms
                or problem.fitted_target.target.presentation.headline.is_series_mean
            ):
                # As in a run, only the first subgroups have histograms.
                distributions = profile_subgroups(problem, candidates)[1]["distributions"]
                frames["distributions"] = distributions if start == 0 else distributions.head(0)
            run = build_run_row(problem, settings)
        yield ResultTables(run, frames)


def evaluate_predicates(source: SourceSession, run_spec: RunSpec, predicates: Predicates) -> ResultTables:
    """Return the table `subgroups`, in the order of `predicates`, and the target's detail tables."""
    settings = replace(run_spec.settings, prune=False, permutations=0, strategy=None, binning="frequency")
    selection = select_rows(source, run_spec.target, settings)
    batches = list(_evaluate_batches(source, selection, settings, predicates))
    frames = {
        name: pd.concat([batch.frames[name] for batch in batches], ignore_index=True) for name in batches[0].frames
    }
    conditions = (parse_row_expression(sql, selection.types, run_spec.engine, "A predicate") for sql in predicates)
    expressions = [*selection.target_inputs, selection.weight, *conditions]
    used_names = sorted({name for expression in expressions for name in find_used_columns(expression, selection.types)})
    frames["subgroups"].attrs["notes"] = list_reading_notes(source.notes, selection, used_names)
    return ResultTables(batches[0].run, frames)


def evaluate_findings(run_spec: RunSpec, tables: ResultTables) -> pd.DataFrame:
    """Evaluate a result's subgroups. One holds if it is significant and deviates in the same direction as before."""
    original = tables.frames["subgroups"]
    with run_spec.open() as source:
        frames = evaluate_predicates(source, run_spec, list(map(UntrustedSql, original.predicate))).frames
    return frames["subgroups"].assign(
        **original[["description", "predicate", "depth"]],
        original_quality=original.quality,
        holds=frames["subgroups"].significant & has_same_direction(tables.frames, frames),
    )
