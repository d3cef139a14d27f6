"""Renders the images in docs/pictures from the tables in this directory: python examples/pictures.py"""

from pathlib import Path

import sqlsd

EXAMPLES_DIRECTORY = Path(__file__).parent
OUTPUT_DIRECTORY = EXAMPLES_DIRECTORY.parent / "docs" / "pictures"

if __name__ == "__main__":
    sqlsd.discover(EXAMPLES_DIRECTORY / "customers.csv", "churned").plot().save(OUTPUT_DIRECTORY / "churn.png")
    sqlsd.discover(EXAMPLES_DIRECTORY / "customers.csv", "spend")[0].plot().save(OUTPUT_DIRECTORY / "spend.png")
    travel = sqlsd.Ranking(["car", "train", "bike", "bus", "walk"])
    sqlsd.discover(EXAMPLES_DIRECTORY / "survey.csv", travel)[0].plot().save(OUTPUT_DIRECTORY / "preferences.png")
    conversion = sqlsd.Change("sum(orders) / sum(visits)", test="week = 2", control="week = 1")
    drop = sqlsd.discover(EXAMPLES_DIRECTORY / "traffic.csv", conversion)
    drop.plot("waterfall").save(OUTPUT_DIRECTORY / "waterfall.png")
