"""Read access to the result tables, for charts and the report."""

import json
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from sqlsd.results.formatting import FormattedColumn, format_cells, format_columns, get_printed_subgroups
from sqlsd.results.schema import ResultTables
from sqlsd.targets.presentation import ResultColumn
from sqlsd.targets.registry import get_target_class

# The rank under which the histograms of the whole table are stored.
TABLE_RANK = 0
_MAX_SERIES_IN_HEADING = 7


class ResultView:
    def __init__(self, tables: ResultTables) -> None:
        self.tables, self.run, self.subgroups = tables, tables.run, tables.frames["subgroups"]
        self.target_arguments: dict[str, Any] = json.loads(self.run["target_definition"])
        self.settings: dict[str, Any] = json.loads(self.run["settings"])
        target_class = get_target_class(self.target_arguments["kind"])
        self.presentation = target_class.presentation
        self.headline = target_class.get_headline(self.run["measure"])

    @cached_property
    def heading(self) -> str:
        """The target's label, shortened if it would list many series."""
        if self.presentation.short_label and len(self.series) > _MAX_SERIES_IN_HEADING:
            return self.presentation.short_label.format(count=len(self.series))
        return self.run["target"]

    def get_subgroup(self, rank: int) -> dict[Any, Any]:
        return self.subgroups.iloc[[rank - 1]].to_dict("records")[0]

    @cached_property
    def columns(self) -> dict[ResultColumn, FormattedColumn]:
        return format_columns(get_printed_subgroups(self.tables))

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        cells = {column.name: formatted.cells for column, formatted in self.columns.items()}
        # A `table_` column that is not printed takes the format of its `rest_` column.
        for column in self.columns:
            if column.name.startswith("rest_"):
                name = f"table_{column.name.removeprefix('rest_')}"
                cells[name] = format_cells(self.subgroups, replace(column, name=name))
        return cells

    def get_cells(self, rank: int) -> dict[str, str]:
        """Return a subgroup's values as they are printed."""
        return {name: cells[rank - 1] for name, cells in self._cells.items()}

    @cached_property
    def is_insignificant(self) -> pd.Series:
        """For each subgroup, whether it was tested and is not significant."""
        return ~self.subgroups.significant.fillna(True).astype(bool)

    @cached_property
    def series(self) -> list[str]:
        """The names of the stored histograms, such as a ranking's labels."""
        return self.get_histogram(TABLE_RANK).series.unique().tolist()

    def get_histogram(self, rank: int, series: str | None = None) -> pd.DataFrame:
        """Return the nonempty histogram bins, with each one's `share` of their total size."""
        histogram = self.tables.frames["distributions"]
        histogram = histogram[histogram["rank"] == rank]
        if series is not None:
            histogram = histogram[histogram.series == series]
        return histogram.assign(share=histogram["size"] / histogram["size"].sum())

    def compute_series_means(self, rank: int, series: str) -> list[float]:
        """Return the histogram's mean in the subgroup and in the table, or NaN where it is empty."""
        histograms = self.get_histogram(rank, series), self.get_histogram(TABLE_RANK, series)
        return [(histogram.x * histogram.share).sum(min_count=1) for histogram in histograms]
