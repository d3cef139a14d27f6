"""Scores the default findings on held-out rows: python benchmarks/holdout.py

Half of each table is mined, and a regression on the significant findings' indicators is fitted there. The score on
the other half is R², or the share of the log loss removed. It needs scikit-learn.
"""

import duckdb
import harness
import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import sqlsd
from tests.support.datasets import DATA_DIRECTORY

# By name: the file, the target column, and the number of conditions that release 9c37484 lists for seeds 0 and 1.
TABLES = {
    "telco": ("findings/telco.csv", "Churn", (9, 10)),
    "adult": ("adult.parquet", "class", (10, 11)),
    "bank": ("findings/bank.parquet", "deposit", (15, 14)),
    "california": ("findings/california.parquet", None, (18, 21)),
    "concrete": ("findings/concrete.parquet", None, (14, 11)),
    "abalone": ("abalone.parquet", "rings", (2, 2)),
}


def compute_score(indicators, target, is_training):
    if not indicators.shape[1]:
        return 0.0
    training, test = (indicators[is_training], target[is_training]), (indicators[~is_training], target[~is_training])
    if target.dtype != bool:
        return LinearRegression().fit(*training).score(*test)
    probabilities = LogisticRegression(alpha=0.01, max_iter=1000).fit(*training).predict_proba(test[0])
    return 1 - log_loss(test[1], probabilities) / log_loss(test[1], np.full(len(test[1]), training[1].mean()))


def score_table(name, seed):
    """Return the score, the score within the release's number of conditions, and the findings and conditions."""
    path, column, max_condition_counts = TABLES[name]
    path = DATA_DIRECTORY / path
    table = (duckdb.read_csv(path, na_values=" ") if path.suffix == ".csv" else duckdb.read_parquet(str(path))).df()
    column = column or table.columns[-1]
    if table[column].nunique() == 2:
        table[column] = table[column] == table[column].value_counts().idxmin()
    is_training = np.random.default_rng(seed).permutation(len(table)) < len(table) // 2
    result = sqlsd.discover(table[is_training], column)
    findings = result.subgroups[result.subgroups.significant]
    conditions = result.sql("SELECT rank, count(DISTINCT predicate) AS n FROM sqlsd.conditions GROUP BY 1 ORDER BY 1")
    condition_counts = conditions.n[findings.index].cumsum().to_numpy()
    flags = ", ".join(f"coalesce({predicate}, false)" for predicate in findings.predicate)
    indicators, target = duckdb.from_df(table).project(flags).df().to_numpy(), table[column].to_numpy()
    short_list = indicators[:, condition_counts <= max_condition_counts[seed]]
    scores = [compute_score(columns, target, is_training) for columns in (indicators, short_list)]
    return *scores, len(findings), condition_counts[-1]


if __name__ == "__main__":
    harness.exit_unless_datasets_exist()
    rows = []
    for name in harness.parse_selected_names(__doc__, TABLES):
        for seed in (0, 1):
            rows.append(score_table(name, seed))
            print("{}, seed {}: {:.3f}, short list {:.3f}; {} findings, {} conditions".format(name, seed, *rows[-1]))
    print("mean: {:.3f}, short list {:.3f}; {:.1f} findings, {:.1f} conditions".format(*np.mean(rows, axis=0)))
