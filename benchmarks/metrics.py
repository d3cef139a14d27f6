"""Scores explained changes, experiments and cubes against known causes: python benchmarks/metrics.py"""

import duckdb
import harness
import numpy as np
import pandas as pd

import sqlsd
from tests.support.cubes import compute_cube_f1
from tests.support.datasets import DATA_DIRECTORY
from tests.support.simulation import select_rows

DIRECTORY = DATA_DIRECTORY / "findings"
TRIAL_TARGET = sqlsd.Change("y", "treated", "NOT treated")


def iterate_cases(table_name, labels_name, key):
    table = duckdb.read_parquet(str(DIRECTORY / table_name)).df()
    for number, label in pd.read_csv(DIRECTORY / labels_name).itertuples(index=False):
        yield number, table[table[key] == number].reset_index(drop=True), label


def report_incidents():
    """The first finding is right if it selects the rows of a labelled cause."""
    target, wrong = sqlsd.Change("sum(stalled) / sum(viewers)", "minute = 0", "minute < 0"), []
    cases = list(iterate_cases("incidents.parquet", "incident-causes.csv", "incident"))
    for number, table, label in cases:
        causes = ["'".join([cause.replace("=", " = '").replace("&", "' AND "), ""]) for cause in label.split(";")]
        first = sqlsd.discover(table, target)[0]
        if not any((select_rows(table, first.predicate) == select_rows(table, cause)).all() for cause in causes):
            wrong.append(f"    {number}: {first.description}, not {label}")
    print(f"incidents: the first finding is right in {len(cases) - len(wrong)} of {len(cases)}", *wrong, sep="\n")


def report_trials():
    """A trial is right if its first finding is significant and uses a true modifier."""
    results = []
    for _, table, label in iterate_cases("trials.parquet", "trial-modifiers.csv", "trial"):
        result = sqlsd.discover(table, TRIAL_TARGET)
        columns = set(result.sql('SELECT "column" FROM sqlsd.conditions WHERE rank = 1')["column"])
        results.append((result.subgroups.significant[0], bool(columns & set(label.split(";")))))
    significant_count, right_count = sum(result[0] for result in results), sum(map(all, results))
    print(f"trials: {significant_count} of {len(results)} are significant, and {right_count} of those are right")


def report_shuffled_trials():
    flags = []
    for number, table, _ in iterate_cases("trials.parquet", "trial-modifiers.csv", "trial"):
        shuffled = table.assign(treated=np.random.default_rng(number).permutation(table.treated))
        flags.append(sqlsd.discover(shuffled, TRIAL_TARGET).subgroups.significant.any())
    print(f"shuffled trials: {sum(flags)} of {len(flags)} are significant")


def report_cubes():
    scores = [compute_cube_f1(seed) for seed in range(30)]
    print(f"cubes: mean F1 {np.mean(scores):.3f}; below 1 for seeds {[i for i, f1 in enumerate(scores) if f1 < 1]}")


REPORTS = {
    "incidents": report_incidents,
    "trials": report_trials,
    "shuffled": report_shuffled_trials,
    "cubes": report_cubes,
}

if __name__ == "__main__":
    for name in harness.parse_selected_names(__doc__, REPORTS):
        if name != "cubes":
            harness.exit_unless_datasets_exist()
        REPORTS[name]()
