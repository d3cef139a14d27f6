"""Times each alternative query plan against a run without it: python benchmarks/fast_paths.py [name ...]"""

import math
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
from harness import THREAD_COUNT, exit_unless_datasets_exist, parse_selected_names, time_interleaved

import sqlsd
from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.search.cbss.weights import RowClassWeights
from tests.support.cost_models import use_cost_model
from tests.support.datasets import PAPER_OPTIONS, TASKS
from tests.support.synthetic import write_synthetic_table

BASELINE_OPTIONS = {**PAPER_OPTIONS, "bins": 7, "top": 100}


def prepare_paper_case(dataset, column, path, **options):
    task = TASKS[dataset, column]
    duckdb.from_df(task.read_frame()).to_parquet(path)
    return partial(sqlsd.discover, path, task.target, **BASELINE_OPTIONS, **options)


def prepare_numeric_case(path):
    write_synthetic_table(path, 200_000, 20, ("continuous", "skewed", "count"))
    return partial(sqlsd.discover, path, "y", strategy="lbca", **BASELINE_OPTIONS)


def prepare_text_case(path):
    return partial(sqlsd.discover, write_synthetic_table(path, 2000, 150, ("label",)), "y", depth=1)


def disable_materialized_rows():
    build_scan_ctes = ScanPlan.build_scan_ctes

    def build_unmaterialized_ctes(plan, columns, is_split=False, materialized=None):
        return build_scan_ctes(plan, columns, is_split)

    return patch.object(ScanPlan, "build_scan_ctes", build_unmaterialized_ctes)


def disable_bit_planes():
    return patch.multiple(
        RowClassWeights,
        _build_bit_planes=lambda self, typical_weight: None,
        bounds_per_call=128,
        compute_bounds=lambda self, indexes: np.full(len(indexes), 1e300),
    )


# Each case writes its table to a path, and returns a job.
CASES = {
    "communities, lbca": partial(prepare_paper_case, "communities", "ViolentCrimesPerPop", strategy="lbca"),
    "adult, cbss": partial(prepare_paper_case, "adult", "class", strategy="lbca", search="cbss"),
    "covertype, lbca": partial(prepare_paper_case, "covertype", "cover_type", strategy="lbca"),
    "covertype, lbfa": partial(prepare_paper_case, "covertype", "cover_type", strategy="lbfa"),
    "20 numeric columns": prepare_numeric_case,
    "150 text columns": prepare_text_case,
}
# A function that returns a context without the fast path, and the cases in which it matters.
FAST_PATHS = {
    "inline-scans": (partial(use_cost_model, min_inline_scan_row_count=math.inf), ["covertype, lbca"]),
    "split-aggregation": (
        partial(use_cost_model, scans_per_aggregation=10**6),
        ["covertype, lbca", "20 numeric columns"],
    ),
    "materialized-rows": (disable_materialized_rows, ["communities, lbca"]),
    "grouping-sets": (partial(use_cost_model, max_grouping_set_count=0), ["covertype, lbca"]),
    "scan-group-expansion": (partial(use_cost_model, min_shared_value_count=math.inf), ["covertype, lbfa"]),
    "inline-dictionaries": (partial(use_cost_model, inline_code_count_limits=(0, 0)), ["150 text columns"]),
    "bit-planes": (disable_bit_planes, ["adult, cbss"]),
}


def run_in_context(open_context, job):
    with open_context():
        return job()


if __name__ == "__main__":
    names = parse_selected_names(__doc__, FAST_PATHS)
    exit_unless_datasets_exist()
    print(f"{'fast path':24}{'case':22}{'with, s':>9}{'without, s':>12}{'ratio':>7}")
    for name in names:
        disable_fast_path, case_names = FAST_PATHS[name]
        for case_name in case_names:
            with tempfile.TemporaryDirectory() as directory:
                job = partial(CASES[case_name](str(Path(directory, "table.parquet"))), threads=THREAD_COUNT)
                jobs = [job, partial(run_in_context, disable_fast_path, job)]
                (seconds, result), (slow_seconds, slow_result) = time_interleaved(jobs, budget_seconds=20)
            print(f"{name:24}{case_name:22}{seconds:9.2f}{slow_seconds:12.2f}{slow_seconds / seconds:7.2f}", flush=True)
            if not result.subgroups.equals(slow_result.subgroups):
                raise SystemExit(f"Disabling {name} changed the subgroups of {case_name}.")
