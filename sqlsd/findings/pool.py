"""What one round's search found, and how its best subgroups join the list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlsd.findings.cut_tuning import tune_cut_points
from sqlsd.findings.level import LevelQuery, Refinement, Status
from sqlsd.findings.local_search import climb_hills, select_round_robin
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import Finding, FindingList
from sqlsd.language.descriptions import Description, remove_condition
from sqlsd.significance.list_model import Effect, ListModel

_CANDIDATE_COUNT = 24
_MAX_FINDINGS_PER_ROUND = 5
# A later finding of a round gains at least this share of what the first does,
_MIN_ROUND_GAIN_RATIO = 0.08
# and this share of what it did before the earlier ones were listed. Otherwise the next round may find a better one.
_MIN_RETAINED_GAIN_RATIO = 0.7
# A limit is named if what lies beyond it has this much more merit.
_MIN_FORGONE_MERIT = 5.0
_MIN_LISTED_SHARE = 0.9
# By how much simplifying and tuning may lower the logarithm of a p-value.
_MAX_TUNING_GAIN = 3.0


def _get_column_indexes(description: Description) -> set[int]:
    return {condition.column_index for condition in description}


def list_candidates(refinements: Sequence[Refinement]) -> list[Refinement]:
    """Return the best possible findings, and more that were found through different columns."""
    ranked = sorted((r for r in refinements if r.status == Status.FINDING), key=Refinement.get_sort_key)
    candidates = [*ranked[: _CANDIDATE_COUNT // 3], *select_round_robin(ranked, _CANDIDATE_COUNT)]
    candidates.sort(key=Refinement.get_sort_key)
    return list({candidate.description: candidate for candidate in candidates}.values())[:_CANDIDATE_COUNT]


@dataclass(frozen=True)
class Pool:
    """The sizes and merits are those in the table of `query`, which may be a sample."""

    findings: FindingList
    query: LevelQuery
    refinements: list[Refinement] = field(default_factory=list)
    # False for a sample that is too small to place the cut points.
    is_precise: bool = True

    @property
    def _share(self) -> float:
        return self.query.residuals.table_size / self.findings.limits.table_size

    @property
    def _max_size(self) -> int:
        return int(self.findings.limits.max_size * self._share)

    def get_best_merit(self, status: Status = Status.FINDING) -> float:
        return max((r.merit for r in self.refinements if r.status == status), default=-math.inf)

    def _pick_candidates(self, candidates: Sequence[Refinement]) -> list[Refinement]:
        """Greedily take those of the highest exact merit that may prove significant."""
        findings, remaining = self.findings, {candidate.description: candidate for candidate in candidates}
        model, picks = findings.fit_model(list(remaining)), list[Effect]()
        initial_gains: dict[Description, float] = {}
        while remaining and len(picks) < min(_MAX_FINDINGS_PER_ROUND, findings.limits.top - len(findings.findings)):
            effects = [model.estimate_effect(description, findings.signs) for description in remaining]
            initial_gains = initial_gains or {effect.description: effect.gain for effect in effects}
            min_gain = _MIN_ROUND_GAIN_RATIO * picks[0].gain if picks else 0
            effects = [
                e for e in effects if e.gain >= max(min_gain, _MIN_RETAINED_GAIN_RATIO * initial_gains[e.description])
            ]
            effects.sort(
                key=lambda effect: -self.query.costs.compute_merit(effect.description, effect.gain, effect.priority)
            )
            eligible = (
                e
                for e in effects
                if findings.accepts_effect(e, findings.compute_log_p_value(e) - _MAX_TUNING_GAIN)
                and findings.is_eligible(model, e)
            )
            if (pick := next(eligible, None)) is None:
                break
            picks.append(pick)
            remaining = {e.description: remaining[e.description] for e in effects if e is not pick}
            model = ListModel(model.patterns, [*model.listed, pick.description])
        return [next(c for c in candidates if c.description == pick.description) for pick in picks]

    def _tune_cut_points(self, descriptions: Sequence[Description]) -> dict[Description, list[Description]]:
        """Return the variants of each description, the preferred one first."""
        findings, limits, residuals = self.findings, self.findings.limits, self.query.residuals
        if self.is_precise:
            tuned = tune_cut_points(residuals, descriptions, self.query.min_size, self._max_size)
        else:
            with Residuals.materialize(findings.problem.encoded_table, findings.model, findings.signs) as residuals:
                tuned = tune_cut_points(residuals, descriptions, limits.min_size, limits.max_size)
        return {description: [*pair, description] for description, pair in zip(descriptions, tuned, strict=True)}

    def _list_exclusion_generalizations(self, descriptions: Sequence[Description]) -> list[list[Description]]:
        """Return each description without each condition on a column that an earlier finding or description has."""
        indexes, generals = {c.column_index for d in self.findings.descriptions for c in d}, []
        for description in descriptions:
            generals.append(
                [remove_condition(description, c) for c in description if c.column_index in indexes and description[1:]]
            )
            indexes |= _get_column_indexes(description)
        return generals

    def add_best_to_list(self, min_merit: float = -math.inf) -> None:
        """Simplify the best few subgroups, and list those that are significant."""
        findings, limits, costs, best_merit = (
            self.findings,
            self.findings.limits,
            self.query.costs,
            self.get_best_merit(),
        )
        if self.get_best_merit(Status.BELOW_MIN_SIZE) > 1.2 * max(best_merit, 0) + _MIN_FORGONE_MERIT:
            findings.binding_limits["min_size"] = None
        min_gain = max(best_merit * _MIN_ROUND_GAIN_RATIO, findings.get_min_gain() * self._share)
        min_merit = max(min_merit, min_gain / 2 - _MIN_FORGONE_MERIT * (1 + 2 * findings.response.is_accounting))
        candidates = [candidate for candidate in list_candidates(self.refinements) if candidate.merit > min_merit]
        if not candidates or not (picks := self._pick_candidates(candidates)):
            return
        climbed, forgone_merits = climb_hills(self.query, picks, limits.depth, self._max_size)
        aliases = [c for c in candidates if c.size in {r.size for r in (*climbed, *picks)}]
        generals = self._list_exclusion_generalizations([refinement.description for refinement in climbed])
        descriptions = [
            *(r.description for r in (*climbed, *picks, *aliases)),
            *(d for group in generals for d in group),
        ]
        variants = self._tune_cut_points(list(dict.fromkeys(descriptions)))
        all_variants = list(dict.fromkeys(description for group in variants.values() for description in group))
        model = findings.fit_model(all_variants)
        for pick, simplified, forgone_merit, own_generals in zip(picks, climbed, forgone_merits, generals, strict=True):
            # Climbing ignores the overlap with the list, so it may end at a subgroup that adds less.
            groups = [
                [model.estimate_effect(d, findings.signs) for d in variants[r.description]] for r in (simplified, pick)
            ]
            groups.sort(key=lambda group: -max(costs.compute_merit(e.description, e.gain, e.priority) for e in group))
            effect = model.estimate_effect(simplified.description, findings.signs)
            for general in own_generals:
                listed_share, deviation = model.compute_listed_remainder(general, effect)
                if listed_share >= _MIN_LISTED_SHARE and deviation >= effect.deviation / 2:
                    # The condition only steps around an earlier finding.
                    groups.insert(0, [model.estimate_effect(d, findings.signs) for d in variants[general]])
            if not findings.is_full and (
                finding := self._find_significant(model, [e for group in groups for e in group])
            ):
                alias = self._find_alias(model, finding.description, all_variants)
                model = findings.add_finding(model, replace(finding, merit=best_merit, alias=alias))
                if forgone_merit > _MIN_FORGONE_MERIT:
                    findings.binding_limits["depth"] = None

    def _find_significant(self, model: ListModel, effects: Sequence[Effect]) -> Finding | None:
        findings = self.findings
        for effect in {effect.description: effect for effect in effects}.values():
            if findings.accepts_effect(effect, findings.compute_log_p_value(effect)) and findings.is_eligible(
                model, effect
            ):
                if findings.accepts_effect(effect, (finding := findings.test_effect(model, effect)).log_p_value):
                    return finding
                # The other variants have nearly the same design effect.
                if finding.log_p_value > _MIN_FORGONE_MERIT:
                    break
        return None

    def _find_alias(
        self, model: ListModel, description: Description, others: Sequence[Description]
    ) -> Description | None:
        """Return another description of the same rows, by other columns."""
        others = [
            other
            for other in others
            if len(other) <= len(description) and _get_column_indexes(other) != _get_column_indexes(description)
        ]
        return next((other for other in others if model.patterns.get_jaccard_index(other, description) == 1), None)
