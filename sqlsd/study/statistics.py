"""Compares strategies over tasks as Meeng and Knobbe (2021) do."""

import json
import math
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats

from sqlsd.results.schema import build_frame
from sqlsd.utils.numbers import round_significant

_GROUP_COLUMNS = ["search", "depth"]


def _round_qualities(qualities: pd.Series) -> pd.Series:
    """Round so that qualities that differ only by roundoff tie. A run without a subgroup ranks last."""
    return qualities.map(lambda quality: -math.inf if pd.isna(quality) else round_significant(quality, 10))


def compute_critical_difference(strategy_count: int, task_count: int, alpha: float = 0.05) -> float:
    """Return Nemenyi's critical difference. The quantile is rounded as in the published tables, to match them."""
    quantile = round(stats.studentized_range.ppf(1 - alpha, strategy_count, np.inf) / math.sqrt(2), 3)
    return quantile * math.sqrt(strategy_count * (strategy_count + 1) / (6 * task_count))


def select_best_bins(results: pd.DataFrame) -> pd.DataFrame:
    """Return each strategy's row with the smallest number of bins that gives its best top-1 quality."""
    ranked = results.iloc[np.lexsort((results.bins.fillna(0), -_round_qualities(results.top1)))]
    return ranked.drop_duplicates(["task", *_GROUP_COLUMNS, "strategy"]).sort_index().reset_index(drop=True)


def compute_mann_whitney(best_rows: pd.DataFrame) -> pd.DataFrame:
    """U counts the pairs of top-10 qualities in which the strategy's exceeds the other's. A tie counts 0.5."""
    rows = []
    for (task, search, depth), group in best_rows.groupby(["task", *_GROUP_COLUMNS], sort=False):
        samples = {
            strategy: [round_significant(quality, 10) for quality in json.loads(qualities)]
            for strategy, qualities in zip(group.strategy, group.qualities, strict=True)
        }
        for strategy, other_strategy in permutations(filter(samples.get, samples), 2):
            test = stats.mannwhitneyu(samples[strategy], samples[other_strategy])
            rows.append((task, search, depth, strategy, other_strategy, test.statistic, test.pvalue))
    return build_frame(["task", *_GROUP_COLUMNS, "strategy", "other_strategy", "u", "p_value"], rows)


def _compute_friedman_test(qualities: np.ndarray, alpha: float) -> tuple[float, float, float, float]:
    """Return chi2, F, the p-value and the critical difference for a matrix of tasks by strategies."""
    task_count, strategy_count = qualities.shape
    difference = (
        compute_critical_difference(strategy_count, task_count, alpha) if min(qualities.shape) > 1 else math.nan
    )
    if task_count < 2 or strategy_count < 3 or (qualities == qualities[:, :1]).all():
        return math.nan, math.nan, math.nan, difference
    chi2 = float(stats.friedmanchisquare(*stats.rankdata(qualities, axis=1).T).statistic)
    # The F form of Iman and Davenport. It is infinite if all tasks agree.
    denominator = task_count * (strategy_count - 1) - chi2
    f = (task_count - 1) * chi2 / denominator if denominator > 1e-9 else math.inf
    return chi2, f, float(stats.f.sf(f, strategy_count - 1, (strategy_count - 1) * (task_count - 1))), difference


def rank_strategies(best_rows: pd.DataFrame, alpha: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return mean ranks by top-1 quality (1 is best) and Friedman tests, over the tasks that have every strategy."""
    ranks, tests = [], []
    for (search, depth), group in best_rows.groupby(_GROUP_COLUMNS, sort=False):
        table = (
            group.assign(top1=_round_qualities(group.top1))
            .pivot(index="task", columns="strategy", values="top1")
            .dropna()
        )
        means = table.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
        ranks += [(search, depth, strategy, mean) for strategy, mean in means.items()]
        tests.append((search, depth, *table.shape, *_compute_friedman_test(table.to_numpy(), alpha)))
    return (
        build_frame([*_GROUP_COLUMNS, "strategy", "mean_rank"], ranks),
        build_frame([*_GROUP_COLUMNS, "tasks", "strategies", "chi2", "f", "p_value", "critical_difference"], tests),
    )
