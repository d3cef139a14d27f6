"""Reproduces the study of Meeng and Knobbe (2021): python benchmarks/strategies.py [study.duckdb]

Each run is checkpointed, so the same command resumes it.
"""

import sys

import pandas as pd
from harness import exit_unless_datasets_exist
from scipy import stats

import sqlsd
from tests.support.datasets import PAPER_OPTIONS, TASKS

# Keyed by whether the target is binary.
MEASURES = {True: ["wracc", "binomial", "lift"], False: ["z", "t", "deviation"]}
TABLE_8 = {
    "top 1": ["1-lbfa", "2-lbfb", "3-lbca", "4-lbcb", "9-gbfa", "10-gbfb", "7-lnca", "8-lncb", "15-gnca"],
    "top 10": ["1-lbfa", "3-lbca", "2-lbfb", "9-gbfa", "4-lbcb", "10-gbfb", "7-lnca", "8-lncb", "15-gnca"],
}
COMMON_STRATEGIES = TABLE_8["top 1"]
RUN_KEY = ["task", "strategy", "bins", "depth"]
# A complete search with 1-lbfa, or on these tables at depth 3, takes hours.
EXPENSIVE_DATASETS = ["communities", "ionosphere", "covertype"]


def read_tasks(binary, excluded_datasets=()):
    selected = [
        task for task in TASKS.values() if bool(task.positive) == binary and task.dataset not in excluded_datasets
    ]
    return {str(task): (task.read_frame(), task.target) for task in selected}


def rank_strategies(out):
    top1, top10 = [], []
    for binary, measures in MEASURES.items():
        for measure in measures:
            strategies = [*COMMON_STRATEGIES, "17-lxfb"] if binary else COMMON_STRATEGIES
            study = sqlsd.compare(
                read_tasks(binary),
                strategies=strategies,
                depths=[1, 2, 3, 4],
                measure=measure,
                out=out,
                name=measure,
                **PAPER_OPTIONS,
            )
            print(f"\n{measure}\n{study}", flush=True)
            best = study.best_bins[study.best_bins.strategy.isin(COMMON_STRATEGIES)]
            top1.append(best.assign(rank=best.top1.round(9).groupby([best.task, best.depth]).rank(ascending=False)))
            u_tests = study.mann_whitney
            u_tests = u_tests[u_tests.strategy.isin(COMMON_STRATEGIES) & u_tests.other_strategy.isin(COMMON_STRATEGIES)]
            swapped_names = {"strategy": "other_strategy", "other_strategy": "strategy", "u": "other_u"}
            reverse = u_tests.rename(columns=swapped_names)
            top10.append(
                u_tests.merge(reverse.drop(columns="p_value")).assign(
                    won=lambda pair: (pair.u > pair.other_u) + (pair.u == pair.other_u) / 2
                )
            )
    rankings = {
        "top 1": pd.concat(top1).groupby("strategy")["rank"].mean().sort_values(),
        "top 10": pd.concat(top10).groupby("strategy").won.mean().sort_values(ascending=False),
    }
    for name, scores in rankings.items():
        published_ranks = [TABLE_8[name].index(strategy) for strategy in scores.index]
        rho = stats.spearmanr(published_ranks, range(len(scores))).statistic
        print(f"\nRanking by {name}, rank correlation with Table 8: {rho:.3f}")
        print(scores.round(2).to_frame().assign(paper=TABLE_8[name]).to_string())


def compare_with_beam(out, search, depth, strategies, excluded_datasets=()):
    runs = []
    for binary, (measure, *_) in MEASURES.items():
        options = {
            "strategies": strategies,
            "bins": 7,
            "depths": depth,
            "top": 100,
            "measure": measure,
            **PAPER_OPTIONS,
        }
        study = sqlsd.compare(
            read_tasks(binary, excluded_datasets),
            searches=["beam", search],
            out=out,
            name=f"{search} {depth} {measure}",
            **options,
        )
        runs.append(study.results)
    results = pd.concat(runs)
    paired = results[results.search == search].merge(
        results[results.search == "beam"], on=RUN_KEY, suffixes=("", "_beam")
    )
    gain, entropy_gain = paired.top1 / paired.top1_beam - 1, paired.entropy - paired.entropy_beam
    print(
        f"\n{search} against beam at depth {depth}, {len(paired)} runs: "
        f"top 1 better in {(gain > 1e-9).sum()} (by {gain.max():.1%} at most) "
        f"and worse in {(gain < -1e-9).sum()}; "
        f"entropy higher in {(entropy_gain > 1e-9).sum()} (by {entropy_gain.mean():.2f} bits over all runs); "
        f"{paired.seconds.sum():.0f} s against {paired.seconds_beam.sum():.0f} s",
        flush=True,
    )


if __name__ == "__main__":
    exit_unless_datasets_exist()
    out = sys.argv[1] if sys.argv[1:] else "study.duckdb"
    rank_strategies(out)
    compare_with_beam(out, "complete", 2, COMMON_STRATEGIES[1:])
    compare_with_beam(out, "complete", 3, COMMON_STRATEGIES[1:], excluded_datasets=EXPENSIVE_DATASETS)
    compare_with_beam(out, "cbss", 2, COMMON_STRATEGIES, excluded_datasets=["covertype"])
