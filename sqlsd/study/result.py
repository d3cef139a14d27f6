"""The result of a study."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from sqlsd.errors import OptionError
from sqlsd.results.display import escape_for_stdout, format_frame
from sqlsd.results.storage.querying import query_frames
from sqlsd.study.statistics import compute_mann_whitney, rank_strategies, select_best_bins

if TYPE_CHECKING:
    from sqlsd.plots.chart import Chart


class Study:
    """A comparison of strategies, as returned by `compare`. Printing it gives a summary.

    Attributes
    ----------
    results : pandas.DataFrame
        One row per task, search, strategy, number of bins and depth, with the best quality (`top1`), the mean
        quality (`top10`) and joint entropy of the top 10, and the time.
    best_bins : pandas.DataFrame
        The rows of `results` with the smallest number of bins that gives each strategy its best quality.
    mean_ranks : pandas.DataFrame
        Each strategy's mean rank over the tasks. 1 is best.
    friedman : pandas.DataFrame
        The Friedman test in Iman and Davenport's form, and Nemenyi's critical difference.
    finished : bool
        False if `time_limit` or Ctrl-C stopped the study.
    name : str
        The study's name in its result file.
    """

    def __init__(self, results: pd.DataFrame, alpha: float, finished: bool, name: str) -> None:
        self.results, self.finished, self.name = results, finished, name
        self.best_bins = select_best_bins(results)
        self.mean_ranks, self.friedman = rank_strategies(self.best_bins, alpha)

    @cached_property
    def mann_whitney(self) -> pd.DataFrame:
        """The Mann-Whitney U test between the top 10 qualities of each pair of strategies."""
        return compute_mann_whitney(self.best_bins)

    def sql(self, query: str) -> pd.DataFrame:
        """Query the study's tables.

        Parameters
        ----------
        query : str
            One read-only SELECT in DuckDB's SQL. The table of an attribute is named as in `sqlsd.study_results`.

        Returns
        -------
        pandas.DataFrame
            The query's rows.

        Raises
        ------
        OptionError
            If `query` is not one read-only SELECT.
        QueryError
            If DuckDB rejects it.
        """
        return query_frames({"study_results": self.results, **get_summary_frames(self)}, self.name, query)

    def plot(self, search: str | None = None, depth: int | None = None) -> Chart:
        """Plot the critical difference diagram of the mean ranks. This needs the extra `plot`.

        Parameters
        ----------
        search : str, optional
            By default, the study's first search.
        depth : int, optional
            By default, its maximum depth.

        Returns
        -------
        Chart
            The diagram.

        Raises
        ------
        OptionError
            If the study has no results for `search` and `depth`.
        """
        from sqlsd.plots.critical_difference import plot_critical_difference

        if self.results.empty:
            raise OptionError("The study has no results to plot.")
        search, depth = search or self.results.search.iloc[0], depth or self.results.depth.max()
        tables = self.mean_ranks, self.friedman
        ranks, test = (rows[(rows.search == search) & (rows.depth == depth)] for rows in tables)
        if ranks.empty:
            raise OptionError(f"The study has no {search} search at depth {depth}.")
        return plot_critical_difference(ranks, test.critical_difference.iloc[0], f"{search} search, depth {depth}")

    def __str__(self) -> str:
        return escape_for_stdout(repr(self))

    def __repr__(self) -> str:
        parts = [] if self.finished else ["Unfinished: run it again with the same `out` and `name` to resume."]
        if self.results.empty:
            return "\n".join(parts)
        deepest = self.best_bins[self.best_bins.depth == self.results.depth.max()]
        parts.append(f"Each strategy at its best number of bins, at depth {self.results.depth.max()}:")
        if deepest.task.nunique() == 1:
            rows = deepest.sort_values("top1", ascending=False, kind="stable").round({"entropy": 2, "seconds": 2})
            return "\n\n".join([*parts, format_frame(rows.drop(columns=["task", "depth", "qualities"]))])
        means = deepest.groupby(["search", "depth", "strategy"], as_index=False)[["entropy", "seconds"]].mean()
        parts.append(format_frame(self.mean_ranks.merge(means).drop(columns="depth").round(2)))
        parts += ["Friedman test and Nemenyi's critical difference:", format_frame(self.friedman.round(4))]
        return "\n\n".join(parts)


def get_summary_frames(study: Study) -> dict[str, pd.DataFrame]:
    """Return the tables that are derived from `study.results`, by their stored names."""
    return {f"study_{name}": getattr(study, name) for name in ("best_bins", "mean_ranks", "friedman", "mann_whitney")}
