"""Timing and command-line handling for the benchmarks.

Import this module before `tests.support`, whose table generators the benchmarks share: it registers this
repository's `tests` package. It does not change `sys.path`, so PYTHONPATH can select the sqlsd that is measured.
"""

import argparse
import resource
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from statistics import median

sys.modules["tests"] = module_from_spec(PathFinder.find_spec("tests", [str(Path(__file__).parents[1])]))

THREAD_COUNT = 2


def parse_selected_names(description, names):
    """Return the names given on the command line, or all of `names` if none is given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)} (default: all)")
    selected = parser.parse_args().names
    if unknown := set(selected) - set(names):
        parser.error(f"unknown name {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    return selected or list(names)


def exit_unless_datasets_exist():
    from tests.support.datasets import DATA_DIRECTORY

    if not DATA_DIRECTORY.is_dir():
        print(f"Skipped: the papers' data sets are not in {DATA_DIRECTORY}. Set SQLSD_DATA to their directory.")
        sys.exit()


def time_interleaved(jobs, budget_seconds, max_rounds=7):
    """Return each job's median duration in seconds and its last result.

    The jobs run in round-robin order, so a change in the machine's speed affects them equally. The first round is a
    warm-up, unless it exhausts `budget_seconds` and so is the only one.
    """
    durations, results = [[] for _ in jobs], [None] * len(jobs)
    for _ in range(max_rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            results[index] = job()
            durations[index].append(time.perf_counter() - start)
        if sum(map(sum, durations)) >= budget_seconds:
            break
    return [(median(seconds[1:] or seconds), result) for seconds, result in zip(durations, results, strict=True)]


def time_job(job, budget_seconds=6.0):
    return time_interleaved([job], budget_seconds)[0]


def get_peak_gigabytes(who=resource.RUSAGE_SELF):
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
