"""The papers' data sets in the directory SQLSD_DATA, and the tasks and results of Meeng and Knobbe (2021)."""

import os
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

import sqlsd

DATA_DIRECTORY = Path(os.environ.get("SQLSD_DATA", Path(__file__).parents[3] / "shared" / "data"))
PAPER_OPTIONS = {"width": 100, "min_size": 0.1, "max_size": 0.9, "prune": False}
QUALITY_TOLERANCE = 0.001


def get_dataset_path(name):
    return DATA_DIRECTORY / f"{name}.parquet"


def read_dataset(name):
    return duckdb.read_parquet(str(get_dataset_path(name))).df()


@dataclass(frozen=True)
class Task:
    """A data set and its target column. The target is binary if it has a `positive` value, and otherwise numeric."""

    dataset: str
    column: str
    positive: str | None = None

    def __str__(self):
        return f"{self.dataset}, {self.column}"

    @property
    def target(self):
        return sqlsd.Binary(self.column, self.positive) if self.positive else sqlsd.Numeric(self.column)

    def read_frame(self):
        """Return the table as the paper prepares it: numeric descriptors only, with missing values set to 0."""
        table = read_dataset(self.dataset)
        descriptors = table.drop(columns=self.column).select_dtypes("number").fillna(0)
        return pd.concat([descriptors, table[self.column]], axis=1)


TASKS = {
    (task.dataset, task.column): task
    for task in [
        Task("adult", "class", ">50K"),
        Task("covertype", "cover_type", "Lodgepole Pine"),
        Task("credit-a", "class", "+"),
        Task("ionosphere", "class", "g"),
        Task("pima-indians", "class", "tested_positive"),
        Task("wisconsin", "class", "malignant"),
        Task("abalone", "rings"),
        Task("adult", "age"),
        Task("auto-mpg", "mpg"),
        Task("boston-housing", "medv"),
        Task("communities", "ViolentCrimesPerPop"),
        Task("forestfires", "area"),
        Task("pima-indians", "age"),
    ]
}


def read_published_cells():
    """Return one row per cell of the paper's Tables 13 and 14: a configuration and its top-1 quality."""
    return pd.read_csv(DATA_DIRECTORY / "expected_top1.csv")


def reproduce_cells(cells):
    """Mine each cell's configuration, and return `cells` with the columns `actual_quality` and `agrees`."""
    qualities = {}
    for key, task_cells in cells.groupby(["dataset", "target"]):
        frame = TASKS[key].read_frame()
        for cell in task_cells.itertuples():
            bins = None if pd.isna(cell.bins) else int(cell.bins)
            options = {"measure": cell.measure, "strategy": cell.strategy, "bins": bins, "depth": cell.depth}
            qualities[cell.Index] = sqlsd.discover(frame, TASKS[key].target, top=1, **options, **PAPER_OPTIONS)[
                0
            ].quality
    cells = cells.assign(actual_quality=pd.Series(qualities))
    return cells.assign(agrees=(cells.actual_quality - cells.quality).abs() <= QUALITY_TOLERANCE)
