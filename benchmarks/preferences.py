"""Reproduces de Sá and others (2018): python benchmarks/preferences.py [part ...]

As in the paper, a subgroup is significant if it exceeds the 99% quantile of a normal distribution fitted to the
best qualities of 100 permutations. To limit the time, the beam width is 100, and depths from 3 use 20 permutations.
"""

from statistics import NormalDist

import numpy as np
import pandas as pd
from harness import exit_unless_datasets_exist, parse_selected_names

import sqlsd
from tests.support.datasets import read_dataset

DATASETS = ["german-elections-2005", "german-elections-2009", "algae", "cpu-small"]
MEASURES = list(sqlsd.Ranking.measures)
PAPER_OPTIONS = {"strategy": "lbca", "bins": 8, "min_size": 10, "prune": False}
ALPHA = 0.01
# The data, the measure, the depth, and the paper's count of significant subgroups.
CASE_STUDIES = [
    ("german-elections-2005", "pwmax", 1, "62"),
    ("german-elections-2009", "pwmax", 1, "57"),
    ("german-elections-2009", "lwnorm", 2, "2,965"),
    ("algae", "rwnorm", 1, "not given"),
    ("algae", "lwnorm", 2, "over 400"),
    ("algae", "lwnorm", 3, "about 5,400"),
    ("cpu-small", "rwcov", 4, "275"),
    ("cpu-small", "rwnorm_mode", 2, "131"),
    ("cpu-small", "rwnorm", 2, "155"),
]
# The subgroups that the paper names, by the data and the measure.
NAMED_SUBGROUPS = {
    ("german-elections-2005", "pwmax"): ["region = 'East'", "income <= 16979"],
    ("german-elections-2009", "pwmax"): ["region = 'East'", "income <= 16979"],
    ("german-elections-2009", "lwnorm"): [
        "region = 'East'",
        "children_pop <= 14.8 AND income <= 16634",
        "children_pop <= 14.8 AND unemployment >= 8.4",
        "income >= 18442",
        "income >= 17791 AND youth_unemployment <= 8.5",
        *(f"state = '{state}'" for state in ["Thuringia", "Brandenburg", "Saxony-Anhalt", "Saxony", "Bavaria"]),
    ],
    ("algae", "rwnorm"): ["season = 'spring'", "season = 'autumn'"],
    ("algae", "lwnorm"): ["po4 <= 59 AND cl <= 11.87", "po4 >= 137.78 AND cl >= 14.32 AND opo4 >= 60.83"],
    ("cpu-small", "rwcov"): ["A5 >= 0.710011 AND A6 >= 2.143763 AND A3 <= 0.755184"],
    ("cpu-small", "rwnorm_mode"): ["A4 >= -0.22354"],
}
PRINTED_COLUMNS = ["description", "size", "quality", "finding", "consensus", "tau"]


def read_ranking_task(name):
    """Return the table, with one rank column named after each label, and its target."""
    table = read_dataset(name).drop(columns="ranking")
    labels = {column: column.removeprefix("rank_") for column in table.filter(like="rank_")}
    return table.rename(columns=labels), sqlsd.Ranking(list(labels.values()))


def print_table(title, frame):
    print(f"\n{title}\n{frame.to_string(index=False, float_format='{:.6g}'.format)}", flush=True)


def compute_critical_quality(result, alpha):
    """Return the 1 - `alpha` quantile of a normal distribution fitted to the null distribution."""
    null_maxima = result.sql("SELECT quality FROM sqlsd.null_distribution").quality.dropna()
    return null_maxima.mean() + NormalDist().inv_cdf(1 - alpha) * null_maxima.std()


def mine_significant(task, **options):
    """Return the critical quality, a result with the top 5, and a result with all significant subgroups."""
    options = PAPER_OPTIONS | options
    best = sqlsd.discover(*task, top=5, permutations=100 if options["depth"] <= 2 else 20, **options)
    threshold = compute_critical_quality(best, ALPHA)
    return threshold, best, sqlsd.discover(*task, top=None, min_quality=threshold, **options)


def report_case_studies():
    for name, measure, depth, published in CASE_STUDIES:
        threshold, best, significant = mine_significant(read_ranking_task(name), measure=measure, depth=depth)
        print_table(
            f"{name}, {measure}, depth {depth}: {len(significant):,} significant, from quality {threshold:.4f} "
            f"(the paper: {published}). Overall: {best[0].table_consensus}",
            best.subgroups[PRINTED_COLUMNS],
        )


def report_named_subgroups():
    for (name, measure), predicates in NAMED_SUBGROUPS.items():
        scored = sqlsd.evaluate(*read_ranking_task(name), predicates, measure=measure)
        print_table(f"The paper's subgroups of {name}, by {measure}", scored[PRINTED_COLUMNS])


def report_significant_counts():
    rows = []
    for name in DATASETS:
        task, row = read_ranking_task(name), {"data": name}
        for measure in MEASURES:
            _, best, significant = mine_significant(task, measure=measure, depth=1)
            row[measure] = len(significant)
        ranking_diversity = best.sql("SELECT distinct_rankings, expected_distinct_rankings FROM sqlsd.runs")
        rows.append(row | ranking_diversity.iloc[0].to_dict())
    print_table("Significant subgroups at depth 1 (Table 3), and distinct rankings (Table 2)", pd.DataFrame(rows))


def generate_random_predicates(descriptors, count, rng):
    """Return `count` distinct conjunctions of three range conditions at octiles, each of at least `min_size` rows."""
    octiles = descriptors.quantile(np.arange(1, 8) / 8, interpolation="lower")
    conditions = {
        f"{column} {operator} {cut!r}": compare(descriptors[column].to_numpy(), cut)
        for column in descriptors
        for cut in octiles[column]
        for operator, compare in {"<=": np.less_equal, ">=": np.greater_equal}.items()
    }
    texts, predicates = list(conditions), set()
    while len(predicates) < count:
        sampled = sorted(rng.choice(texts, 3, replace=False))
        if np.all([conditions[text] for text in sampled], axis=0).sum() >= PAPER_OPTIONS["min_size"]:
            predicates.add(" AND ".join(sampled))
    return sorted(predicates)


def report_measure_correlations():
    table, target = read_ranking_task("cpu-small")
    predicates = generate_random_predicates(table.drop(columns=target.columns), 10_000, np.random.default_rng(0))
    qualities = pd.DataFrame(
        {measure: sqlsd.evaluate(table, target, predicates, measure=measure).quality for measure in MEASURES}
    )
    print_table(
        f"Pearson correlations of the measures on {len(predicates):,} random subgroups of cpu-small (5.3.1)",
        qualities.corr().round(2).reset_index(names="measure"),
    )


def report_distribution_rules():
    table, target = read_ranking_task("german-elections-2009")
    options = {"strategy": "gnca", "binning": "width", "depth": 2}
    _, best, significant = mine_significant((table, target), measure="rwnorm", **options)
    print_table(
        f"rwnorm on equal-width bins (5.4): {len(significant):,} significant (the paper: 1,073)",
        best.subgroups[PRINTED_COLUMNS],
    )
    rules = sqlsd.discover(table, sqlsd.Distribution(target), search="complete", top=None, **PAPER_OPTIONS | options)
    print_table(
        f"Distribution rules: {(rules.subgroups.p_ks <= ALPHA).sum():,} of {len(rules):,} have "
        f"p_ks <= {ALPHA} (the paper: 1,597)",
        rules.subgroups[["description", "size", "quality", "d", "mean", "table_mean"]].head(),
    )
    ranks = dict(zip(significant.subgroups.predicate, significant.subgroups["rank"], strict=True))
    print("Their ranks by rwnorm:", [ranks.get(predicate) for predicate in rules.subgroups.predicate.head()])
    common = significant.subgroups.merge(rules.subgroups[rules.subgroups.p_ks <= ALPHA], on="predicate")
    print(f"{len(common):,} of the significant rwnorm subgroups are significant rules too.")


PARTS = {
    "cases": report_case_studies,
    "named": report_named_subgroups,
    "counts": report_significant_counts,
    "random": report_measure_correlations,
    "rules": report_distribution_rules,
}

if __name__ == "__main__":
    selected_names = parse_selected_names(__doc__, PARTS)
    exit_unless_datasets_exist()
    for name in selected_names:
        PARTS[name]()
