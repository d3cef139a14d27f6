"""One run on a prepared problem: search, select, and test."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from sqlsd.engine.encoding.permutation import Permuter
from sqlsd.engine.encoding.sampling import materialize_sample
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.engine.refinement.config import RefinementConfig
from sqlsd.errors import OptionError
from sqlsd.findings.cut_rounding import format_cut_points
from sqlsd.findings.leakage import list_leaks, skip_restating_columns
from sqlsd.findings.level import Refinement, Status
from sqlsd.findings.local_search import search_beam
from sqlsd.findings.mix import add_mix_finding
from sqlsd.findings.modifiers import add_modifier_finding
from sqlsd.findings.pool import list_candidates
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.rounds import build_level_query, run_rounds
from sqlsd.findings.selection import FindingList
from sqlsd.findings.steered import select_distinct, select_from_pool
from sqlsd.findings.summary import build_list_columns, measure_descriptions, separate_nested_sets, sort_by_gain
from sqlsd.language.descriptions import Candidate, Description
from sqlsd.problem.preparation import Problem
from sqlsd.search.beam import Search, run_beam_search
from sqlsd.search.cbss.search import CBSS_POOL_SIZE, run_cbss_search, select_by_cover
from sqlsd.search.exhaustive import run_best_first_search, run_complete_search
from sqlsd.search.monitor import RunMonitor
from sqlsd.search.top_k import CandidatePool, SearchLimits, TopK
from sqlsd.settings import MAX_RESULT_COUNT, Settings
from sqlsd.significance.analytic import SignificanceTester
from sqlsd.significance.clusterings import Clustering
from sqlsd.significance.permutation import compute_permutation_p_value, search_replicates

MAX_PERMUTED_WEIGHT = 50_000_000
SEARCHES: dict[str, Search] = {
    "beam": run_beam_search,
    "best-first": run_best_first_search,
    "complete": run_complete_search,
    "cbss": run_cbss_search,
}


@dataclass
class MiningOutcome:
    subgroups: list[Candidate] = field(default_factory=list)
    is_finished: bool = True
    # NaN where there is no valid test.
    p_values: list[float] = field(default_factory=list)
    # By subgroup, the factor by which dependent rows inflate the variance of its mean. None means no intervals.
    design_effects: list[float] | None = None
    # An upper limit on the same factor for the whole table.
    table_design_effect: float = 1.0
    sample_size: int | None = None
    # More columns of the table `subgroups`.
    columns: dict[str, list] = field(default_factory=dict)
    # The highest merit of each permuted replicate, or its highest quality if there is no column `merit`.
    null_maxima: list[float] = field(default_factory=list)
    # For some of the subgroups, another description of the same rows.
    aliases: dict[Description, Description] = field(default_factory=dict)
    # For the columns that were encoded but not searched.
    skip_reasons: dict[str, str] = field(default_factory=dict)
    leaking_columns: list[str] = field(default_factory=list)
    # Completions of "Rows are not independent if they".
    dependence_labels: list[str] = field(default_factory=list)
    # The options that probably cut off a finding.
    binding_limits: list[str] = field(default_factory=list)

    @property
    def compared_statistics(self) -> list[float]:
        return self.columns.get("merit") or [subgroup.quality for subgroup in self.subgroups]


def build_search_limits(problem: Problem, settings: Settings) -> SearchLimits:
    min_quality = -math.inf if settings.min_quality is None else settings.min_quality
    top, size_limits = settings.top or MAX_RESULT_COUNT, (problem.min_size, settings.get_size_limits(problem.size)[1])
    return SearchLimits(settings.get_depth(), settings.get_width(), top, *size_limits, problem.size, min_quality)


def create_unpruned_top_k(limits: SearchLimits, settings: Settings) -> TopK:
    return TopK(replace(limits, top=max(limits.top, CBSS_POOL_SIZE)) if settings.search == "cbss" else limits)


def select_unpruned_subgroups(problem: Problem, settings: Settings, ranked: list[Candidate]) -> list[Candidate]:
    if settings.search != "cbss":
        return ranked
    return select_by_cover(problem.encoded_table, ranked, build_search_limits(problem, settings).top)


class _Run:
    def __init__(self, problem: Problem, settings: Settings, monitor: RunMonitor) -> None:
        self._problem, self._settings, self._monitor = problem, settings, monitor
        self._limits, self._backend = build_search_limits(problem, settings), problem.encoded_table.backend
        self.outcome = MiningOutcome()

    def _search_by_measure(self, config: RefinementConfig, top_k: TopK) -> list[Candidate]:
        steps = SEARCHES[self._settings.search](config, [self._problem.root], top_k)
        self.outcome.is_finished = self._monitor.run_stage("Searching", steps, self._backend)
        return top_k.best[0]

    def _run_permutation_test(
        self,
        table: EncodedTable,
        sums: Sequence[str],
        clustering: Clustering | None,
        find_maxima: Callable[[EncodedTable, int], list[float]],
    ) -> None:
        """Replace the p-values with those of a permutation test that keeps the clusters together."""
        outcome, settings = self.outcome, self._settings
        if outcome.is_finished:
            unit_key, unit_order = (clustering.key, clustering.order) if clustering else (None, None)
            permuter = Permuter(table, sums, self._problem.size, unit_key, unit_order)
            steps = search_replicates(
                permuter, find_maxima, self._limits.width, settings.permutations, settings.seed, outcome.null_maxima
            )
            with permuter.numbered_rows:
                outcome.is_finished = self._monitor.run_stage("Permuting", steps, self._backend)
        outcome.p_values = [
            compute_permutation_p_value(value, outcome.null_maxima) for value in outcome.compared_statistics
        ]

    def _permute_by_measure(self, config: RefinementConfig, top_k: TopK, clustering: Clustering | None = None) -> None:
        def find_maxima(replicates: EncodedTable, count: int) -> list[float]:
            top_one = top_k.create_top_one(count)
            roots = [self._problem.root._replace(replicate_id=replicate_id) for replicate_id in range(count)]
            list(SEARCHES[self._settings.search](replace(config, table=replicates), roots, top_one))
            return [max((candidate.quality for candidate in best), default=-math.inf) for best in top_one.best.values()]

        if self._settings.permutations:
            self._run_permutation_test(config.table, config.objective.all_sums, clustering, find_maxima)

    def mine_unpruned(self) -> None:
        problem, settings = self._problem, self._settings
        config, top_k = problem.build_refinement_config(settings), create_unpruned_top_k(self._limits, settings)
        self.outcome.subgroups = select_unpruned_subgroups(problem, settings, self._search_by_measure(config, top_k))
        if not settings.permutations:
            self.outcome.p_values = SignificanceTester(problem, settings).compute_p_values(self.outcome.subgroups)
        self._permute_by_measure(config, top_k)

    def mine_by_custom_measure(self) -> None:
        problem, pool = self._problem, CandidatePool(self._limits)
        config = problem.build_refinement_config(self._settings)
        descriptions = select_distinct(problem, self._search_by_measure(config, pool), self._limits.top)
        self.outcome.subgroups = measure_descriptions(problem, format_cut_points(problem.encoded_table, descriptions))
        self.outcome.p_values, self.outcome.design_effects = [math.nan] * len(descriptions), [1.0] * len(descriptions)
        self._permute_by_measure(config, pool)

    def mine_by_named_search(self, findings: FindingList) -> None:
        problem, pool = self._problem, CandidatePool(self._limits)
        config = replace(problem.build_refinement_config(self._settings), column_indexes=findings.costs.column_indexes)
        # A named discretization fixes the cut points.
        tunes_cut_points = not self._settings.strategy and self._settings.binning == "frequency"
        candidates = self._search_by_measure(config, pool) if config.column_indexes else []
        select_from_pool(findings, candidates, tunes_cut_points)
        subgroups = measure_descriptions(problem, findings.descriptions)
        order = sorted(range(len(subgroups)), key=lambda index: subgroups[index].get_sort_key())
        findings.findings = [findings.findings[index] for index in order]
        self._summarize_findings(findings)
        if config.column_indexes:
            self._permute_by_measure(config, pool, next(iter(findings.dependence.clusterings), None))

    def mine_in_rounds(self, findings: FindingList) -> None:
        limits, costs, refinements = self._limits, findings.get_search_costs(), list[Refinement]()
        table = self._problem.encoded_table
        if sample := materialize_sample(table, self._settings.get_sample_size(table.row_count)):
            self.outcome.sample_size = sample.row_count
        self.outcome.is_finished = self._monitor.run_stage(
            "Searching", run_rounds(findings, sample, refinements), self._backend
        )
        separate_nested_sets(findings)
        sort_by_gain(findings, findings.model.patterns)
        if self._problem.fitted_target.comparison == "ratio" and self.outcome.is_finished and costs.column_indexes:
            add_modifier_finding(findings)
            add_mix_finding(findings)
        if not findings.findings and not findings.leaks and (candidates := list_candidates(refinements)):
            merits = {candidate.description: candidate.merit for candidate in candidates}
            findings.add_strongest_candidates(list(merits))
            findings.findings = [replace(finding, merit=merits[finding.description]) for finding in findings.findings]
        self._summarize_findings(findings)
        if not self._settings.permutations or not costs.column_indexes:
            return
        self.outcome.columns["merit"] = [
            min(finding.merit, findings.compute_tested_merit(finding)) for finding in findings.leaks + findings.findings
        ]
        residuals = Residuals.materialize(self._problem.encoded_table, findings.table_model, findings.signs)

        def find_maxima(replicates: EncodedTable, count: int) -> list[float]:
            query = replace(
                build_level_query(findings, replace(residuals, table=replicates)), costs=costs, min_deviation=0
            )
            pools: list[list[Refinement]] = [[] for _ in range(count)]
            list(search_beam(query, limits.depth, limits.width, pools))
            return [max((r.merit for r in pool if r.status == Status.FINDING), default=-math.inf) for pool in pools]

        clustering = next(iter(findings.dependence.clusterings), None)
        self._run_permutation_test(residuals.table, residuals.table.target_columns, clustering, find_maxima)

    def _summarize_findings(self, findings: FindingList) -> None:
        outcome, patterns = self.outcome, findings.fit_model([leak.description for leak in findings.leaks]).patterns
        listed = findings.leaks + findings.findings
        descriptions = [d for finding in listed for d in (finding.description, finding.alias) if d]
        formatted = dict(zip(descriptions, format_cut_points(self._problem.encoded_table, descriptions), strict=True))
        outcome.subgroups = measure_descriptions(self._problem, [formatted[finding.description] for finding in listed])
        outcome.aliases = {formatted[f.description]: formatted[f.alias] for f in listed if f.alias}
        outcome.p_values = [math.exp(min(finding.log_p_value, 0)) for finding in listed]
        outcome.design_effects = [finding.design.mean_factor for finding in listed]
        outcome.table_design_effect = findings.dependence.max_factor
        outcome.columns = build_list_columns(findings, patterns)
        outcome.dependence_labels = list(findings.dependence_labels)
        is_cut_off = findings.is_full and max(outcome.p_values) <= self._settings.alpha
        outcome.binding_limits = [*findings.binding_limits, *["top"] * is_cut_off]


def mine_subgroups(problem: Problem, settings: Settings, monitor: RunMonitor) -> MiningOutcome:
    if settings.permutations and problem.encoded_table.is_weighted and problem.size > MAX_PERMUTED_WEIGHT:
        raise OptionError(f"With permutations, the weights can add up to {MAX_PERMUTED_WEIGHT:,} at most.")
    run = _Run(problem, settings, monitor)
    if not settings.prune:
        run.mine_unpruned()
    elif not problem.response:
        run.mine_by_custom_measure()
    else:
        findings = FindingList(problem, settings, build_search_limits(problem, settings))
        run.outcome.skip_reasons = skip_restating_columns(findings)
        run.outcome.leaking_columns = list_leaks(findings)
        (run.mine_in_rounds if settings.searches_in_rounds else run.mine_by_named_search)(findings)
    return run.outcome
