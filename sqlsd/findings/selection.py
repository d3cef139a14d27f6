"""The list of findings, and the rules by which a subgroup joins it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlsd.engine.aggregation.subgroup_totals import compute_subgroup_totals
from sqlsd.findings.costs import DescriptionCosts
from sqlsd.language.descriptions import Description
from sqlsd.problem.preparation import Problem
from sqlsd.search.top_k import SearchLimits
from sqlsd.settings import Settings
from sqlsd.significance.dependence import MAX_WEAK_DESIGN_EFFECT, MIN_DESIGN_EFFECT, Dependence, DesignEffect
from sqlsd.significance.list_model import Effect, ListModel
from sqlsd.significance.patterns import Patterns
from sqlsd.significance.robust import Contrast, compute_log_tail

MAX_FINDING_COUNT = 100
# Each finding deviates from the table by this many standard deviations, or by half as much as the first.
_MIN_DEVIATION = 0.2
# The least that a further finding adds, as a share of the list's gain. On a long table, less is significant too.
_MIN_GAIN_SHARE = 0.01
# The same if it lies a standard deviation from what the list predicts,
_MIN_EXTREME_GAIN_SHARE = 0.002
# and if the list already accounts for most of its deviation, so that it reads like a model's term.
_MIN_OVERLAPPING_GAIN_SHARE = 0.04
_MIN_RESIDUAL_SHARE = 0.25
# What a contributor that is not significant must add, as a share of the overall change.
_MIN_CONTRIBUTION_SHARE = 0.1
_MIN_CONTAINED_SHARE = 0.9
MAX_JACCARD_INDEX = 0.5
_MAX_INSIGNIFICANT_COUNT, _MIN_CONTRIBUTOR_GAIN_RATIO = 3, 0.2


@dataclass(frozen=True)
class Finding:
    effect: Effect
    # Corrected for the search.
    log_p_value: float
    design: DesignEffect
    # The best merit in its round's beam search, which is all that a permuted table gets.
    merit: float = math.inf
    alias: Description | None = None
    is_leak: bool = False

    @property
    def description(self) -> Description:
        return self.effect.description


class FindingList:
    def __init__(self, problem: Problem, settings: Settings, limits: SearchLimits) -> None:
        assert problem.response
        self.problem, self.response, self.limits, self._log_alpha = (
            problem,
            problem.response,
            limits,
            math.log(settings.alpha),
        )
        self.findings: list[Finding] = []
        self.leaks: list[Finding] = []
        table, self.signs = problem.encoded_table, problem.fitted_target.signs
        self.costs = DescriptionCosts(
            table, range(len(table.encoders)), self.signs, has_sets=not self.response.is_accounting
        )
        # The models of the empty list and of the current one.
        self.table_model = self.model = self.fit_model([])
        self._unit = settings.unit
        self.dependence = Dependence(problem, self.table_model, self._unit, self.costs.column_indexes)
        # The labels of the clusterings that weakened a test.
        self.dependence_labels: dict[str, None] = {}
        # The options that probably cut off a finding.
        self.binding_limits: dict[str, None] = {}
        self._contrasts: dict[Description, Contrast] = {}
        self._qualities: dict[Description, float] = {}

    @property
    def descriptions(self) -> list[Description]:
        return [finding.description for finding in self.findings]

    @property
    def is_full(self) -> bool:
        return len(self.leaks) + len(self.findings) >= min(self.limits.top, MAX_FINDING_COUNT)

    @property
    def min_deviation(self) -> float:
        return min(_MIN_DEVIATION, self.findings[0].effect.deviation / 2) if self.findings else 0.0

    def restrict_columns(self, column_indexes: Sequence[int]) -> None:
        self.costs = replace(self.costs, column_indexes=column_indexes)
        self.dependence = Dependence(self.problem, self.table_model, self._unit, column_indexes)
        self.dependence_labels.clear()

    def get_search_costs(self) -> DescriptionCosts:
        """Return the costs with which a condition must outdo what dependent rows give it by chance."""
        return replace(self.costs, column_factors=self.dependence.compute_column_factors().tolist())

    def fit_model(self, candidates: Sequence[Description]) -> ListModel:
        """Fit the list, on patterns that also tell `candidates` apart."""
        problem, fitted = self.problem, self.problem.fitted_target
        if candidates and (fitted.contrast_z or self.limits.min_quality > -math.inf):
            formulas = [fitted.quality, fitted.contrast_z or "size", fitted.is_contrast_robust, fitted.sufficient_log_p]
            columns = problem.compiler.find_columns(formulas)
            totals = compute_subgroup_totals(problem.encoded_table, candidates, columns)
            for description, (quality, z, is_robust, log_p) in zip(
                candidates, problem.compiler.evaluate(formulas, columns, totals), strict=True
            ):
                self._qualities[description] = quality
                if fitted.contrast_z:
                    z = float(z) * math.inf if fitted.is_response_exact else z
                    self._contrasts[description] = Contrast(z, is_robust == 1, log_p)
        return ListModel(
            Patterns(problem.encoded_table, self.response, [*self.descriptions, *candidates]), self.descriptions
        )

    def compute_log_p_value(self, effect: Effect, design: DesignEffect | None = None) -> float:
        """Return it without the cap at 0. Without `design`, it is that of independent rows, and so a lower limit."""
        tail = compute_log_tail(
            effect, self.response, design or DesignEffect(), self._contrasts.get(effect.description)
        )
        return tail + self.costs.compute_cost(effect.description)

    def compute_tested_merit(self, finding: Finding) -> float:
        """Return the merit of the gain that the finding's p-value implies."""
        return self.costs.compute_merit(
            finding.description, self.costs.compute_cost(finding.description) - finding.log_p_value
        )

    def meets_limits(self, effect: Effect) -> bool:
        is_poor = not self._qualities.get(effect.description, math.inf) >= self.limits.min_quality
        return self.limits.min_size <= effect.size <= self.limits.max_size and not is_poor

    def get_min_gain(self, effect: Effect | None = None) -> float:
        """Return what a further finding must add to be worth a line. Without `effect`, return the lowest limit."""
        total_gain = sum(finding.effect.gain for finding in self.findings)
        if effect is None:
            return _MIN_EXTREME_GAIN_SHARE * total_gain
        # Once the list explains nearly everything, any remainder has a large gain.
        total_gain /= min(1, max(effect.residual_share / _MIN_RESIDUAL_SHARE, 1e-9))
        unconditional_gain = effect.size * effect.deviation**2 / (2 - 2 * effect.size / (self.problem.size + 1))
        if 2 * effect.gain >= effect.size:
            return _MIN_EXTREME_GAIN_SHARE * total_gain
        # One condition on a new column is news, even where earlier findings cover many of its rows.
        used_indexes = {c.column_index for other in self.descriptions if other != effect.description for c in other}
        is_new = len(effect.description) == 1 and effect.description[0].column_index not in used_indexes
        is_own = 2 * effect.gain >= unconditional_gain
        return (_MIN_GAIN_SHARE if is_new or is_own else _MIN_OVERLAPPING_GAIN_SHARE) * total_gain

    def is_eligible(self, model: ListModel, effect: Effect) -> bool:
        """Return whether the subgroup meets the limits, adds enough, and makes sense without the rest of the list."""
        if (
            not self.meets_limits(effect)
            or effect.gain <= self.get_min_gain(effect)
            or effect.deviation < self.min_deviation
        ):
            return False
        # It must not owe its deviation to a listed subgroup within it.
        inside = model.get_inside_totals(effect.description)
        is_contained = inside[:, 0] @ model.memberships >= _MIN_CONTAINED_SHARE * (model.sizes @ model.memberships)
        remainder = inside[~model.memberships[:, is_contained].any(axis=1)]
        deviation = effect.sign * model.compute_deviations(remainder)[effect.score_index]
        return not is_contained.any() or (remainder[:, 0].sum() > 0 and deviation >= self.min_deviation / 2)

    def is_distinct(self, model: ListModel, description: Description, others: Sequence[Description]) -> bool:
        return all(model.patterns.get_jaccard_index(description, other) <= MAX_JACCARD_INDEX for other in others)

    def test_effect(self, model: ListModel, effect: Effect) -> Finding:
        if (factor := self.dependence.max_factor) < MAX_WEAK_DESIGN_EFFECT:
            # The worst case saves a query.
            design = DesignEffect(factor, mean_factor=factor)
            if self.is_significant(log_p_value := self.compute_log_p_value(effect, design)):
                return Finding(effect, log_p_value, design)
        design, correlations = self.dependence.estimate_design_effect(model, effect)
        finding = Finding(effect, self.compute_log_p_value(effect, design), design)
        if design.label and design.factor > MIN_DESIGN_EFFECT:
            self.dependence_labels[design.label] = None
        if self.is_significant(finding.log_p_value):
            self.dependence.correlations |= correlations
        return finding

    def is_significant(self, log_p_value: float) -> bool:
        return log_p_value <= self._log_alpha

    def accepts_effect(self, effect: Effect, log_p_value: float) -> bool:
        """Return whether the subgroup is significant, or in an accounting question is a large contributor."""
        if self.is_significant(log_p_value) or not self.response.is_accounting:
            return self.is_significant(log_p_value)
        insignificant_count = sum(not self.is_significant(finding.log_p_value) for finding in self.findings)
        # The gain is about the square of the contribution.
        min_gain = _MIN_CONTRIBUTOR_GAIN_RATIO * max(
            (finding.effect.weighted_gain for finding in self.findings), default=0
        )
        is_material = abs(effect.excess) >= _MIN_CONTRIBUTION_SHARE * abs(self.response.trend) * self.problem.size
        return is_material and insignificant_count < _MAX_INSIGNIFICANT_COUNT and effect.weighted_gain > min_gain

    def add_finding(self, model: ListModel, finding: Finding) -> ListModel:
        """Add it, drop the earlier findings that the others now explain, and return the new model."""
        self.findings.append(finding)
        for earlier in self.findings[:-1]:
            others = [description for description in self.descriptions if description != earlier.description]
            effect = ListModel(model.patterns, others).estimate_effect(earlier.description, self.signs)
            min_gain = earlier.design.factor * self.costs.compute_cost(earlier.description)
            if self.response.is_accounting:
                min_gain = earlier.effect.gain * _MIN_CONTRIBUTOR_GAIN_RATIO
            is_reversed = len(self.response.sums) == 1 and effect.sign != earlier.effect.sign
            if is_reversed or effect.gain < max(min_gain, self.get_min_gain(effect) / 2):
                self.findings = [other for other in self.findings if other is not earlier]
        self.model = ListModel(model.patterns, self.descriptions)
        return self.model

    def add_strongest_candidates(self, candidates: Sequence[Description]) -> None:
        """Fill an empty list with the few distinct candidates that come closest to significance."""
        model = self.fit_model(candidates)
        effects = [effect for c in candidates if self.meets_limits(effect := model.estimate_effect(c, self.signs))]
        for effect in sorted(
            effects, key=lambda effect: (round(self.compute_log_p_value(effect), 6), -effect.priority)
        ):
            if len(self.findings) < _MAX_INSIGNIFICANT_COUNT and not self.is_full:
                is_repeated = any(model.patterns.is_same_split(effect.description, d) for d in self.descriptions)
                if self.is_distinct(model, effect.description, self.descriptions) and not is_repeated:
                    self.findings.append(self.test_effect(model, effect))
        self.findings.sort(key=lambda finding: round(finding.log_p_value, 6))
