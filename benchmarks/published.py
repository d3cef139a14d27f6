"""Reproduces Tables 13 and 14 of Meeng and Knobbe (2021): python benchmarks/published.py"""

import sys

from harness import exit_unless_datasets_exist

from tests.support.datasets import QUALITY_TOLERANCE, read_published_cells, reproduce_cells

MIN_CONFIRMED_AGREEMENTS = 460

if __name__ == "__main__":
    exit_unless_datasets_exist()
    cells = reproduce_cells(read_published_cells())
    print(cells[~cells.agrees].drop(columns=["positive", "agrees"]).to_string(index=False))
    for confirmed, group in cells.groupby("confirmed"):
        agreement_count = group.agrees.sum()
        print(f"confirmed = {confirmed}: {agreement_count} of {len(group)} cells agree to within {QUALITY_TOLERANCE}")
    sys.exit(bool(cells[cells.confirmed == "yes"].agrees.sum() < MIN_CONFIRMED_AGREEMENTS))
