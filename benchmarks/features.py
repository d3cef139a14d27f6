"""Times rankings, permutations, CBSS and complete search against SubDisc: python benchmarks/features.py [case ...]

Each job runs in a separate process with lbca, 7 bins, depth 3, width 100, top 100 and 2 threads. sqlsd's time is the
whole `discover` call on a Parquet file, and SubDisc's time is its search on a loaded table. The printed quality is the
top-1 quality or, with permutations, the critical value at the 5% level. SubDisc scales ranking qualities differently.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from baseline import BASELINE_OPTIONS
from harness import exit_unless_datasets_exist, get_peak_gigabytes, parse_selected_names, time_job
from preferences import compute_critical_quality, read_ranking_task
from subdisc import build_subdisc_ranking_search, build_subdisc_search

import sqlsd
from tests.support.datasets import TASKS, read_dataset

SUBDISC_TIMEOUT_SECONDS = 300
SUBDISC_HEAP_SIZE = "4g"
OPTIONS = {**BASELINE_OPTIONS, "strategy": "lbca"}


@dataclass(frozen=True)
class FeatureCase:
    # Returns the table and its target.
    load_task: Callable
    options: dict = field(default_factory=dict)
    # Returns the equivalent SubDisc search, with its table loaded.
    load_subdisc_search: Callable | None = None


def read_paper_task(task):
    return task.read_frame(), task.target


def load_paper_search(task, **parameters):
    return build_subdisc_search(task.read_frame(), task, "lbca", **parameters)


def build_paper_case(task_key, options, **subdisc_parameters):
    task = TASKS[task_key]
    return FeatureCase(partial(read_paper_task, task), options, partial(load_paper_search, task, **subdisc_parameters))


def load_ranking_search():
    frame = read_dataset("cpu-small")
    frame = frame.drop(columns=frame.filter(like="rank_").columns)
    return build_subdisc_ranking_search(frame, "ranking", "LR_LABELWISE_MAX", "lbca")


def generate_ranking_task(row_count, label_count):
    """Return complete rankings with six numeric and two nominal descriptors and one planted subgroup."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(row_count, 6)).round(3)).add_prefix("number_")
    table = table.assign(kind=rng.choice(list("abc"), row_count), region=rng.choice(list("stuvwxyz"), row_count))
    utilities = pd.DataFrame(rng.normal(size=(row_count, label_count)) + np.linspace(0, 2, label_count))
    utilities = utilities.add_prefix("label_")
    utilities["label_0"] += 2 * ((table.number_0 > 0) & (table.kind == "a"))
    return table.join(utilities.rank(axis=1, ascending=False).astype(int)), sqlsd.Ranking(list(utilities))


ADULT, PIMA, COVERTYPE = ("adult", "class"), ("pima-indians", "class"), ("covertype", "cover_type")
CASES = {
    "lwnorm": FeatureCase(partial(read_ranking_task, "cpu-small"), {"measure": "lwnorm"}, load_ranking_search),
    "dfd-adult": build_paper_case(ADULT, {"permutations": 100}),
    "dfd-pima": build_paper_case(PIMA, {"permutations": 100}),
    "cbss": build_paper_case(ADULT, {"search": "cbss"}, searchStrategy="COVER_BASED_BEAM_SELECTION"),
    "complete-adult": build_paper_case(ADULT, {"search": "complete"}, searchStrategy="BREADTH_FIRST"),
    "complete-covertype": build_paper_case(COVERTYPE, {"search": "complete"}, searchStrategy="BREADTH_FIRST"),
    "20-labels": FeatureCase(partial(generate_ranking_task, 100_000, 20)),
    "50-labels": FeatureCase(partial(generate_ranking_task, 10_000, 50)),
}


def prepare_sqlsd_job(case, directory):
    table, target = case.load_task()
    path = str(Path(directory) / "table.parquet")
    duckdb.from_df(table).to_parquet(path)

    def run_job():
        result = sqlsd.discover(path, target, **OPTIONS | case.options)
        return compute_critical_quality(result, 0.05) if "permutations" in case.options else result[0].quality

    return run_job


def prepare_subdisc_job(case, _directory):
    os.environ["JAVA_TOOL_OPTIONS"] = f"-Xmx{SUBDISC_HEAP_SIZE} -XX:+ExitOnOutOfMemoryError"
    search = case.load_subdisc_search()

    def run_job():
        if permutation_count := case.options.get("permutations"):
            return float(search.computeThreshold(amount=permutation_count, significanceLevel=0.05))
        search.run(verbose=False)
        return float(search._sd.getResult().first().getMeasureValue())

    return run_job


def _run_child(prepare_job, case, directory, sender):
    job = prepare_job(case, directory)
    sender.send("ready")
    seconds, quality = time_job(job, budget_seconds=20)
    sender.send((seconds, quality, get_peak_gigabytes()))


def measure_in_subprocess(prepare_job, case, timeout_seconds=None):
    """Return the seconds, the quality and the peak gigabytes. Raise TimeoutError, or EOFError if the process dies."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as directory, receiver:
        child = context.Process(target=_run_child, args=(prepare_job, case, directory, sender))
        child.start()
        sender.close()
        try:
            receiver.recv()
            if not receiver.poll(timeout_seconds):
                raise TimeoutError
            return receiver.recv()
        finally:
            child.kill()
            child.join()


def report_case(name):
    case = CASES[name]
    sqlsd_seconds, quality, gigabytes = measure_in_subprocess(prepare_sqlsd_job, case)
    line = f"{name:20}sqlsd {sqlsd_seconds:7.2f} s, {gigabytes:.2f} GB, quality {quality:.5f}"
    try:
        if case.load_subdisc_search:
            seconds, quality, gigabytes = measure_in_subprocess(prepare_subdisc_job, case, SUBDISC_TIMEOUT_SECONDS)
            line += f" | SubDisc {seconds:7.2f} s, {gigabytes:.2f} GB, quality {quality:.5f}"
            line += f" | {seconds / sqlsd_seconds:.1f}x"
    except TimeoutError:
        line += f" | SubDisc timed out after {SUBDISC_TIMEOUT_SECONDS} s"
        line += f" | over {SUBDISC_TIMEOUT_SECONDS / sqlsd_seconds:.1f}x"
    except EOFError:
        line += f" | SubDisc failed, with a heap of {SUBDISC_HEAP_SIZE}"
    print(line, flush=True)


if __name__ == "__main__":
    selected_names = parse_selected_names(__doc__, CASES)
    exit_unless_datasets_exist()
    for name in selected_names:
        report_case(name)
