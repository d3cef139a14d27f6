"""Selects findings from the pool of a search that a named measure, strategy or algorithm has steered."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from sqlsd.engine.aggregation.subgroup_totals import aggregate_by_membership, compute_overlap_sizes
from sqlsd.findings.cut_tuning import tune_cut_points
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import MAX_JACCARD_INDEX, FindingList
from sqlsd.findings.summary import measure_descriptions
from sqlsd.language.descriptions import RANGE_OPERATORS, Candidate, Description, list_generalizations
from sqlsd.problem.preparation import Problem
from sqlsd.significance.list_model import ListModel

_BATCH_SIZE = 40
# What a condition must add to a custom measure, as a share of it.
_MIN_QUALITY_GAIN = 0.05
# The share of its quality that a subgroup may give up for better cut points.
_MAX_QUALITY_LOSS = 0.2


def _simplify_description(findings: FindingList, description: Description) -> Description:
    """Drop, weakest first, the conditions that do not set the subgroup apart from its generalization."""
    costs = findings.get_search_costs()
    while description[1:]:
        generalizations = list_generalizations(description)
        model, merits = findings.fit_model([description, *generalizations]), {}
        for general in generalizations:
            if findings.meets_limits(general_effect := model.estimate_effect(general, findings.signs)):
                gain = (
                    ListModel(model.patterns, [*model.listed, general])
                    .estimate_effect(description, findings.signs)
                    .gain
                )
                # On a long table even a trivial condition is significant.
                min_gain = max(costs.compute_cost(description) - costs.compute_cost(general), general_effect.gain / 10)
                merits[general] = gain - min_gain
        if min(merits.values(), default=0) >= 0:
            break
        description = min(merits, key=merits.__getitem__)
    return description


def _tune_description(findings: FindingList, description: Description) -> Description:
    """Move the cut points to where they separate best, since a measure's own best cut point is often too wide."""
    if not any(condition.operator in RANGE_OPERATORS for condition in description):
        return description
    problem, limits = findings.problem, findings.limits
    with Residuals.materialize(problem.encoded_table, findings.model, findings.signs) as residuals:
        (variants,) = tune_cut_points(residuals, [description], limits.min_size, limits.max_size)
    original, *tuned = measure_descriptions(problem, [description, *variants])
    min_quality = max(original.quality - _MAX_QUALITY_LOSS * abs(original.quality), limits.min_quality)
    return next((variant.description for variant in tuned if variant.quality >= min_quality), description)


def _try_adding(findings: FindingList, description: Description) -> bool:
    model = findings.fit_model([description])
    effect = model.estimate_effect(description, findings.signs)
    if not (findings.is_eligible(model, effect) and findings.is_distinct(model, description, model.listed)):
        return False
    if is_significant := findings.is_significant((finding := findings.test_effect(model, effect)).log_p_value):
        findings.add_finding(model, finding)
    return is_significant


def select_from_pool(findings: FindingList, pool: Sequence[Candidate], tunes_cut_points: bool) -> None:
    """List, in the order of the pool, each subgroup that is significant given the earlier ones."""
    tried: set[Description] = set()
    for batch in batched((candidate.description for candidate in pool), _BATCH_SIZE, strict=False):
        model = findings.fit_model(batch)
        for description in batch:
            if findings.is_full:
                return
            effect = model.estimate_effect(description, findings.signs)
            # Its p-value may improve by the cost of the conditions that it loses.
            log_p_value = findings.compute_log_p_value(effect) - findings.costs.compute_cost(description[1:]) * bool(
                description[1:]
            )
            if (
                log_p_value < 0
                and findings.is_eligible(model, effect)
                and findings.is_distinct(model, description, model.listed)
            ):
                variants = [simple := _simplify_description(findings, description)]
                if simple in tried:
                    continue
                tried.add(simple)
                if tunes_cut_points and (tuned := _tune_description(findings, simple)) != simple:
                    # With the right cut point, another condition may no longer be needed.
                    variants.insert(0, _simplify_description(findings, tuned))
                if any(_try_adding(findings, variant) for variant in variants):
                    model = findings.fit_model(batch)
    if not findings.findings and not findings.leaks:
        simplest_first = sorted(pool, key=lambda candidate: len(candidate.description))[:_BATCH_SIZE]
        findings.add_strongest_candidates([candidate.description for candidate in simplest_first])


def select_distinct(problem: Problem, pool: Sequence[Candidate], top: int) -> list[Description]:
    """Select without a test, since nothing is known about a custom measure but its values."""
    generalizations = sorted({g for candidate in pool for g in list_generalizations(candidate.description) if g})
    qualities = {general.description: general.quality for general in measure_descriptions(problem, generalizations)}
    useful = [
        description
        for description, quality, *_ in pool
        for others in [[qualities[general] for general in list_generalizations(description) if general]]
        if not any(quality < other + _MIN_QUALITY_GAIN * abs(other) for other in others)
    ]
    selected: list[Description] = []
    for batch in batched(useful, _BATCH_SIZE, strict=False):
        descriptions, indexes = [*selected, *batch], list(range(len(selected)))
        matrix, _, totals = aggregate_by_membership(problem.encoded_table, descriptions, {"size": "size"})
        overlaps = compute_overlap_sizes(matrix, totals[:, 0])
        jaccard_indexes = overlaps / (np.add.outer(overlaps.diagonal(), overlaps.diagonal()) - overlaps)
        for index in range(len(selected), len(descriptions)):
            if len(indexes) < top and (jaccard_indexes[index, indexes] <= MAX_JACCARD_INDEX).all():
                indexes.append(index)
        if len(selected := [descriptions[index] for index in indexes]) == top:
            break
    return selected
