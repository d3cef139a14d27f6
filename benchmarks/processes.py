"""Times whole processes, from a Parquet file to the result: python benchmarks/processes.py OLDER_PYTHON

pysubgroup needs NumPy 1, and therefore Python 3.12 or older. It is installed into a temporary environment.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import THREAD_COUNT, exit_unless_datasets_exist, time_interleaved

import sqlsd
from tests.support.datasets import TASKS, get_dataset_path


def run_process(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=Path(__file__).parent)


def build_mining_job(dataset, *options):
    return partial(run_process, sys.executable, "-m", "sqlsd", "mine", get_dataset_path(dataset), *options)


def report_startup_time():
    jobs = [
        partial(run_process, sys.executable, "-c", "import duckdb, pandas, sqlglot"),
        build_mining_job("pima-indians", "--target", "class"),
    ]
    (import_seconds, _), (mining_seconds, _) = time_interleaved(jobs, budget_seconds=40, max_rounds=15)
    ratio = mining_seconds / import_seconds
    print(f"pima-indians {mining_seconds:.2f} s, the imports alone {import_seconds:.2f} s: {ratio:.2f}x")


def compare_with_peers(environment_directory, older_python):
    task = TASKS["covertype", "cover_type"]
    sqlsd_job = build_mining_job(
        task.dataset,
        *("--target", task.column, "--value", task.positive, "--format", "json"),
        *("--columns", ",".join(task.read_frame().columns[:-1]), "--threads", str(THREAD_COUNT)),
        *("--no-prune", "--strategy=lbca", "--bins=7", "--top=100", "--min-size=10%"),
    )
    run_process(older_python, "-m", "venv", environment_directory)
    pysubgroup_python = Path(environment_directory) / "bin" / "python"
    run_process(pysubgroup_python, "-m", "pip", "install", "pysubgroup", "fastparquet")
    arguments = get_dataset_path(task.dataset), task.column, task.positive
    peer_jobs = {
        name: partial(run_process, python, "-m", f"peers.with_{name.lower()}", *arguments)
        for name, python in {"SubDisc": sys.executable, "pysubgroup": pysubgroup_python}.items()
    }
    timings = time_interleaved([sqlsd_job, *peer_jobs.values()], budget_seconds=200, max_rounds=4)
    (sqlsd_seconds, sqlsd_process), *peer_timings = timings
    print(f"{'sqlsd':12}{sqlsd_seconds:6.2f} s, quality {json.loads(sqlsd_process.stdout)[0]['quality']:.5f}")
    for name, (seconds, process) in zip(peer_jobs, peer_timings, strict=True):
        quality = float(process.stdout.split()[-1])
        print(f"{name:12}{seconds:6.2f} s, quality {quality:.5f}: {seconds / sqlsd_seconds:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older_python", help="the interpreter for pysubgroup, such as python3.12")
    older_python = parser.parse_args().older_python
    exit_unless_datasets_exist()
    # Compile to bytecode, as pip does when it installs a package.
    compileall.compile_dir(Path(sqlsd.__file__).parent, quiet=1)
    report_startup_time()
    with tempfile.TemporaryDirectory() as directory:
        compare_with_peers(directory, older_python)
