"""The default search: in rounds, each on what the list leaves unexplained."""

import math
from collections.abc import Generator
from dataclasses import replace

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.findings.level import LevelQuery, Refinement
from sqlsd.findings.local_search import search_beam
from sqlsd.findings.pool import Pool
from sqlsd.findings.residuals import Residuals
from sqlsd.findings.selection import FindingList
from sqlsd.settings import MIN_FINDING_SIZE
from sqlsd.significance.list_model import ListModel
from sqlsd.significance.patterns import Patterns

# The search starts from subgroups up to this share of the rows, by the number of allowed signs.
_MAX_SHARES = {1: 0.6, 2: 0.5}
# The search uses a sample as long as that shows a subgroup of this merit.
_MIN_SAMPLE_MERIT = 50.0
# If every further finding would gain this much in the sample, the whole table need not be searched.
_MIN_VISIBLE_GAIN = 10.0


def build_level_query(findings: FindingList, residuals: Residuals) -> LevelQuery:
    limits, share = findings.limits, residuals.table_size / findings.limits.table_size
    max_size = min(limits.max_size, max(_MAX_SHARES[len(findings.signs)] * limits.table_size, 2 * limits.min_size))
    # The side that moved with a change may be the larger one.
    max_size = limits.max_size if findings.response.trend else max_size
    min_size = max(math.ceil(limits.min_size * share), min(limits.min_size, MIN_FINDING_SIZE))
    return LevelQuery(residuals, findings.get_search_costs(), min_size, int(max_size * share), findings.min_deviation)


def _shows_all_findings(findings: FindingList, sample: EncodedTable) -> bool:
    return findings.get_min_gain() * sample.row_count / findings.limits.table_size >= _MIN_VISIBLE_GAIN


def _search_sample(findings: FindingList, sample: EncodedTable, refinements: list[Refinement]) -> Generator[None]:
    limits, descriptions = findings.limits, findings.descriptions
    model = ListModel(Patterns(sample, findings.response, descriptions), descriptions)
    with Residuals.materialize(sample, model, findings.signs) as residuals:
        pool = Pool(
            findings, build_level_query(findings, residuals), refinements, _shows_all_findings(findings, sample)
        )
        yield from search_beam(pool.query, limits.depth, limits.width, [pool.refinements], is_narrow=True)
        pool.add_best_to_list(0 if pool.is_precise else _MIN_SAMPLE_MERIT)


def _search_table(findings: FindingList, refinements: list[Refinement]) -> Generator[None]:
    """Widen the search until it adds a finding."""
    depth, width, descriptions = findings.limits.depth, findings.limits.width, findings.descriptions
    with Residuals.materialize(findings.problem.encoded_table, findings.model, findings.signs) as residuals:
        pool = Pool(findings, query := build_level_query(findings, residuals), refinements)
        yield from search_beam(query, depth, width, [pool.refinements], is_narrow=True)
        pool.add_best_to_list()
        if findings.descriptions == descriptions:
            best_merit = pool.get_best_merit()
            yield from search_beam(query, depth, width, [pool.refinements], known_merit=best_merit)
            if pool.get_best_merit() > best_merit:
                pool.add_best_to_list()
        if findings.descriptions == descriptions and max(query.costs.column_factors or [1]) > 2:
            # A real effect also correlates the rows of a cluster. Only its own test can tell.
            pool = Pool(findings, replace(query, costs=findings.costs))
            yield from search_beam(pool.query, depth, width, [pool.refinements], is_narrow=True)
            pool.add_best_to_list()


def run_rounds(findings: FindingList, sample: EncodedTable | None, refinements: list[Refinement]) -> Generator[float]:
    """Add findings until a round brings none, and yield the progress after each level.

    `refinements` holds what the last search found, also if the caller stops early.
    """
    top = findings.limits.top
    # A finding that a later one explains is dropped, so the list alone does not bound the number of rounds.
    for _ in range(2 * top + 1):
        if findings.is_full or not findings.costs.column_indexes:
            break
        descriptions = findings.descriptions
        refinements.clear()
        for _ in _search_sample(findings, sample, refinements) if sample else _search_table(findings, refinements):
            yield len(descriptions) / top
        if findings.descriptions == descriptions:
            if not sample or _shows_all_findings(findings, sample):
                break
            sample = None
