"""Random test cases for each kind of target, which sqlsd and the reference miner both solve."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from hypothesis import Phase, settings

import sqlsd
from sqlsd.engine.strategies import STRATEGIES
from tests.reference import targets as reference
from tests.reference.miner import Miner, select_by_cover, select_top
from tests.support.assertions import assert_same_subgroups
from tests.support.tables import MEASURES_BY_KIND, TARGETS

STRATEGY_CODES = [strategy.letters for strategy in STRATEGIES]
MEASURES = {
    type(target).__name__: list(MEASURES_BY_KIND.get(kind, target.measures)) for kind, target in TARGETS.items()
}
STRATEGIES_AND_KINDS = [
    (strategy, kind)
    for strategy in STRATEGY_CODES
    for kind in MEASURES
    if strategy != "lxfb" or kind in ("Binary", "Numeric")
]


def make_hypothesis_settings(example_count):
    """Return settings that generate the same examples on every run, and skip the slow shrinking phase."""
    return settings(max_examples=example_count, derandomize=True, deadline=None, phases=[Phase.generate])


def make_rng(*seed_parts):
    return np.random.default_rng(zlib.crc32(repr(seed_parts).encode()))


def choose_measure(strategy, kind):
    """Assign the measures of `kind` to the strategies in round-robin order."""
    return MEASURES[kind][STRATEGY_CODES.index(strategy) % len(MEASURES[kind])]


def make_random_ranks(rng, row_count, label_count, ties=True, gaps=True):
    """Return rankings in which every row ranks at least one label. With `gaps`, some labels are NaN."""
    utilities = rng.normal(size=(row_count, label_count)) + rng.normal(size=label_count) / 2
    ranks = utilities.argsort().argsort() + 1.0
    if ties:
        ranks = np.maximum(ranks - rng.integers(0, 2, ranks.shape), 1)
    if gaps:
        is_unranked = rng.random(ranks.shape) < 0.25
        is_unranked[range(row_count), rng.integers(0, label_count, row_count)] = False
        ranks[is_unranked] = np.nan
    return ranks


def make_rank_columns(ranks):
    return {f"label_{index}": column for index, column in enumerate(np.asarray(ranks).T)}


@dataclass
class TargetCase:
    """A target, the columns that it reads, its options for `discover`, and its reference quality function."""

    target: object
    columns: dict
    options: dict
    quality: Callable


def make_ranking_target_case(ranks, measure):
    columns = make_rank_columns(ranks)
    if measure == "ks":
        target = sqlsd.Distribution(sqlsd.Ranking(list(columns)))
        return TargetCase(target, columns, {}, reference.make_ks_quality(reference.compute_consensus_taus(ranks)))
    quality = reference.make_ranking_quality(ranks, measure)
    return TargetCase(sqlsd.Ranking(list(columns)), columns, {"measure": measure}, quality)


def make_random_target_case(rng, row_count, kind, measure):
    direction = str(rng.choice(["high", "low", "both"]))
    options = {"measure": measure, "direction": direction}
    x, y = rng.normal(size=row_count), rng.integers(-20, 60, row_count) ** 2 / 4
    is_test = rng.permutation(row_count) < rng.integers(row_count // 4, row_count - row_count // 4)
    match kind:
        case "Binary":
            hits = rng.permutation(row_count) < rng.integers(5, row_count - 5)
            return TargetCase("y", {"y": hits}, options, reference.make_binary_quality(hits, measure, direction))
        case "Numeric":
            return TargetCase("y", {"y": y}, options, reference.make_numeric_quality(y, measure, direction))
        case "Ranking":
            return make_ranking_target_case(make_random_ranks(rng, row_count, 3, *rng.integers(0, 2, 2)), measure)
        case "Distribution":
            y = rng.integers(0, 6, row_count) ** 2
            return TargetCase(sqlsd.Distribution("y"), {"y": y}, {}, reference.make_ks_quality(y))
        case "Categorical":
            y = rng.choice(list("pqqrrr"), row_count)
            quality = reference.make_categorical_quality(y, measure)
            return TargetCase(sqlsd.Categorical("y"), {"y": y}, {"measure": measure}, quality)
        case "Correlation":
            quality = reference.make_correlation_quality(x, y, measure, direction)
            return TargetCase(sqlsd.Correlation("x", "y"), {"x": x, "y": y}, options, quality)
        case "Regression":
            quality = reference.make_regression_quality(y, x, direction)
            return TargetCase(sqlsd.Regression("y", "x"), {"x": x, "y": y}, options, quality)
        case "Change":
            target = sqlsd.Change("y", test="later", control="NOT later")
            quality = reference.make_change_quality(y, is_test, measure, direction)
            return TargetCase(target, {"y": y, "later": is_test}, options, quality)
        case "Ratio":
            quality = reference.make_ratio_quality(y, denominators := np.abs(x) + 0.1, direction)
            return TargetCase(sqlsd.Ratio("y", "b"), {"y": y, "b": denominators}, options, quality)
        case "ModelError":
            errors = {"mae": np.abs(x - y), "mse": (x - y) ** 2, "bias": x - y}[measure]
            quality = reference.make_ratio_quality(errors, np.ones(row_count), direction)
            return TargetCase(sqlsd.ModelError("y", "x"), {"x": x, "y": y}, options, quality)
    raise AssertionError(f"No reference implementation for kind={kind!r}.")


@dataclass
class SearchCase:
    """Descriptor columns (as an Arrow table and as lists), a target, and the options of a search."""

    table: pa.Table
    columns: list
    target_case: TargetCase
    strategy: str = "lbca"
    bins: int = 4
    binning: str = "frequency"
    depth: int = 2
    width: int = 5
    top: int = 10
    min_size: int = 3
    max_size: int | None = None

    @classmethod
    def with_random_options(cls, rng, table, columns, target_case, strategy, depth=3):
        row_count = len(table)
        option_ranges = {
            "bins": (2, 7),
            "width": (1, 6),
            "top": (1, 15),
            "min_size": (1, row_count // 6),
            "max_size": (row_count // 3, row_count + 1),
        }
        options = {name: int(rng.integers(low, high)) for name, (low, high) in option_ranges.items()}
        return cls(table, columns, target_case, strategy, depth=depth, **options)

    @property
    def miner_options(self):
        """The options that both `sqlsd.discover` and `Miner` take."""
        return {
            "strategy": self.strategy,
            "bins": self.bins,
            "binning": self.binning,
            "min_size": self.min_size,
            "max_size": self.max_size or len(self.table),
        }

    @property
    def source(self):
        descriptors = {name: self.table[name] for name in self.table.column_names}
        return pa.table({**descriptors, **self.target_case.columns, "row": range(len(self.table))})

    def discover(self, **overrides):
        search_options = {"depth": self.depth, "width": self.width, "top": self.top, "prune": False}
        options = self.miner_options | search_options | self.target_case.options | overrides
        return sqlsd.discover(self.source, self.target_case.target, columns=self.table.column_names, **options)

    def compute_expected(self, search="beam"):
        miner = Miner(self.columns, self.target_case.quality, **self.miner_options)
        width = self.width if search in ("beam", "cbss") else None
        return miner.run_search(self.depth, width, self.top, select_by_cover if search == "cbss" else select_top)

    def assert_matches_reference(self, search="beam"):
        """Run `search` in sqlsd and in the reference miner, compare the subgroups, and return sqlsd's result."""
        result = self.discover(search=search)
        assert_same_subgroups(result, self.compute_expected(search))
        return result
