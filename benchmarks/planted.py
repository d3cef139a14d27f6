"""Simulates the default options on planted causes and on pure noise: python benchmarks/planted.py"""

import argparse

import harness  # noqa: F401 (makes tests.support importable)

from tests.support.simulation import NOISES, SCENARIOS, TARGETS, check_planted_causes, has_false_positive

MAIN_KINDS = ["binary", "numeric", "change", "ranking"]


def report_recovery(name, kind, seeds):
    runs = {seed: check_planted_causes(seed, name, kind) for seed in seeds}
    covers = [is_covered for _, run_covers, _ in runs.values() for is_covered in run_covers]
    failures = {seed: descriptions for seed, (is_exact, _, descriptions) in runs.items() if not is_exact}
    print(
        f"{name}, {kind}: exact in {len(runs) - len(failures)} of {len(runs)} runs; "
        f"{sum(covers)} of {len(covers)} intervals cover the truth",
        *(f"\n    seed {seed}: {'; '.join(descriptions)}" for seed, descriptions in failures.items()),
        flush=True,
    )


def report_false_positives(name, kind, seeds):
    failed_seeds = [seed for seed in seeds if has_false_positive(seed, name, kind)]
    print(
        f"{name} noise, {kind}: a false positive in {len(failed_seeds)} of {len(seeds)} runs", failed_seeds, flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="runs per case")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--causes", nargs="*", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--noises", nargs="*", choices=NOISES, default=list(NOISES))
    parser.add_argument("--kinds", nargs="*", choices=TARGETS, default=MAIN_KINDS)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    for name in arguments.causes:
        for kind in ("binary", "numeric"):
            report_recovery(name, kind, seeds)
    for name in arguments.noises:
        for kind in arguments.kinds:
            report_false_positives(name, kind, seeds)
