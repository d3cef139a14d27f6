"""A brute-force subgroup miner over Python values, written from the definitions and independent of the engine."""

import math
import operator
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

# In the order that breaks ties between descriptions.
COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "=": operator.eq}
OPERATORS = list(COMPARISONS)

CBSS_POOL_SIZE = 10_000
CBSS_COVER_DECAY = 0.9


def is_present(value):
    """Return whether `value` is neither None nor NaN."""
    return value is not None and value == value


@dataclass(frozen=True)
class ReferenceSubgroup:
    """`description` holds (column index, operator index, value) triples, and `rows` holds row indexes."""

    description: tuple
    rows: tuple
    quality: float
    depth: int

    @property
    def size(self):
        return len(self.rows)

    @property
    def sort_key(self):
        return -round(self.quality, 10), -self.size, len(self.description), self.description


def sort_best_first(subgroups):
    return sorted(subgroups, key=lambda subgroup: subgroup.sort_key)


def select_top(ranked, count):
    return ranked[:count]


def select_by_cover(ranked, count):
    """Run cover-based selection, rescoring every candidate in every round. Return the selection best first."""
    pool, selected, cover_counts = ranked[:CBSS_POOL_SIZE], [], Counter()

    def compute_score(subgroup):
        mean_weight = sum(CBSS_COVER_DECAY ** cover_counts[row] for row in subgroup.rows) / subgroup.size
        return round(subgroup.quality * (mean_weight if subgroup.quality > 0 else 1), 10)

    while pool and len(selected) < count:
        selected.append(max(pool, key=compute_score))
        pool.remove(selected[-1])
        cover_counts.update(selected[-1].rows)
    return sort_best_first(selected)


@dataclass
class Miner:
    """`columns` holds one list of values per column. `quality` maps row indexes to a quality, or to None."""

    columns: list
    quality: Callable
    strategy: str
    min_size: int
    max_size: int
    bins: int = 8
    binning: str = "frequency"

    @property
    def root(self):
        return ReferenceSubgroup((), tuple(range(len(self.columns[0]))), 0.0, 0)

    def compute_cut_points(self, values, descending=False):
        """Return the cut points for `<=` conditions, or for `>=` conditions if `descending`."""
        values = sorted(values, reverse=descending)
        if self.binning == "width":
            if not (finite := list(filter(math.isfinite, values))):
                return values[-1:] if descending else []
            low, high = min(finite), max(finite)
            edges = [low + (high - low) * b / self.bins for b in range(1, self.bins)]
            if descending:
                return sorted({min(value for value in values if value >= edge) for edge in edges})
            return sorted({max(value for value in values if value <= edge) for edge in edges})
        return sorted({values[math.ceil(Fraction(len(values) * b, self.bins)) - 1] for b in range(1, self.bins)})

    def list_selection_groups(self, column, rows):
        """Return groups of refinements, each a list of (operator, value). A best-only strategy keeps one per group."""
        timing, interval_type, granularity, _ = self.strategy
        values = [column[row] for row in rows if is_present(column[row])]
        if not values:
            return []
        if isinstance(values[0], str | bool):
            return [[[("=", value)]] for value in set(values)]
        distinct = sorted(set(values))
        if timing == "g":
            upper_cuts = self.compute_cut_points([value for value in column if is_present(value)])
        else:
            upper_cuts = distinct if granularity == "f" else self.compute_cut_points(values)
        at_most = [[("<=", cut)] for cut in upper_cuts]
        if interval_type == "n":
            between = [[(">", low), ("<=", high)] for low, high in pairwise(upper_cuts)]
            return [[at_most[0], *between, [(">", upper_cuts[-1])]]] if upper_cuts else []
        if timing == "g":
            return [at_most, [[(">", cut)] for cut in upper_cuts]]
        lower_cuts = distinct if granularity == "f" else self.compute_cut_points(values, descending=True)
        at_least = [[(">=", cut)] for cut in lower_cuts]
        if interval_type == "x":
            between = [[(">=", low), ("<=", high)] for low in distinct for high in distinct if low <= high]
            return [at_most + at_least + between]
        return [at_most, at_least]

    def rank_selection_group(self, parent, column_index, selection_group):
        """Return the valid children of `parent` in `selection_group`, best first."""
        column = self.columns[column_index]
        present_rows = [row for row in parent.rows if is_present(column[row])]
        keyed_children = []
        for conditions in selection_group:
            rows = [row for row in present_rows if all(COMPARISONS[op](column[row], cut) for op, cut in conditions)]
            if not self.min_size <= len(rows) < parent.size or (quality := self.quality(rows)) is None:
                continue
            merged = {(index, op): value for index, op, value in parent.description}
            merged |= {(column_index, OPERATORS.index(op)): cut for op, cut in conditions}
            description = tuple(sorted((*key, value) for key, value in merged.items()))
            child = ReferenceSubgroup(description, tuple(rows), quality, parent.depth + 1)
            tie_breakers = len(conditions), conditions[0][0] != "<=", [cut for _, cut in conditions]
            keyed_children.append(((*child.sort_key[:2], *tie_breakers), child))
        return [child for _, child in sorted(keyed_children, key=operator.itemgetter(0))]

    def refine_parent(self, parent):
        """Return the children of `parent` that are valid results, and those that are valid seeds."""
        results, seeds = [], []
        limit = 1 if self.strategy[3] == "b" else None
        for column_index, column in enumerate(self.columns):
            for selection_group in self.list_selection_groups(column, parent.rows):
                ranked = self.rank_selection_group(parent, column_index, selection_group)
                results += [child for child in ranked if child.size <= self.max_size][:limit]
                seeds += [child for child in ranked if child.size > self.min_size][:limit]
        return results, seeds

    def run_search(self, depth, width, top, select=select_top):
        """Run a beam search, or an exhaustive one if `width` is None. `select` chooses from a ranked list."""
        results, refined_descriptions, beam = {}, set(), [self.root]
        for _ in range(depth):
            seeds = {}
            for parent in beam:
                parent_results, parent_seeds = self.refine_parent(parent)
                results = {child.description: child for child in parent_results} | results
                seeds |= {
                    seed.description: seed for seed in parent_seeds if seed.description not in refined_descriptions
                }
            beam = select(sort_best_first(seeds.values()), width)
            refined_descriptions |= {seed.description for seed in beam}
        return select(sort_best_first(results.values()), top)
