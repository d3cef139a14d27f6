"""Tests subgroups that were given and not searched for."""

import math
from collections.abc import Sequence

from sqlsd.language.descriptions import Candidate
from sqlsd.problem.preparation import Problem
from sqlsd.settings import Settings
from sqlsd.significance.analytic import SignificanceTester
from sqlsd.significance.dependence import MIN_DESIGN_EFFECT, Dependence
from sqlsd.significance.list_model import ListModel
from sqlsd.significance.patterns import Patterns
from sqlsd.significance.robust import compute_log_tail


def compute_given_p_values(
    problem: Problem, settings: Settings, subgroups: Sequence[Candidate], hypothesis_count: int
) -> tuple[list[float], list[float]]:
    """Return the p-values, and the design effects of the subgroups' means."""
    p_values = SignificanceTester(problem, settings, hypothesis_count).compute_p_values(subgroups)
    mean_factors, signs = [1.0] * len(subgroups), problem.fitted_target.signs
    if not (response := problem.response) or not problem.unit_columns:
        return p_values, mean_factors
    dependence = Dependence(problem, ListModel(Patterns(problem.encoded_table, response, []), []), settings.unit, [])
    for index, subgroup in enumerate(subgroups if dependence.clusterings else ()):
        model = ListModel(Patterns(problem.encoded_table, response, [subgroup.description]), [])
        # The interval needs the design effect whatever the sign.
        effect = model.estimate_effect(subgroup.description, (1, -1))
        design, _ = dependence.estimate_design_effect(model, effect)
        mean_factors[index] = design.mean_factor
        if design.factor > MIN_DESIGN_EFFECT:
            p_value = math.exp(compute_log_tail(effect, response, design)) * hypothesis_count * len(signs)
            p_values[index] = min(1, max(p_values[index], p_value))
    return p_values, mean_factors
