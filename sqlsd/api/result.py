"""`Result`, `Subgroup` and `run_discovery`, which call each other."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, overload

import pandas as pd

from sqlsd.errors import OptionError, StorageError
from sqlsd.evaluation.predicates import evaluate_findings
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.evaluation.shapley import compute_shapley_values
from sqlsd.mining import mine_subgroups
from sqlsd.problem.preparation import open_problem
from sqlsd.results import display
from sqlsd.results.builder import build_tables
from sqlsd.results.notes import list_data_notes, list_search_notes
from sqlsd.results.schema import ResultTables
from sqlsd.results.storage.duckdb import build_stored_frames, check_writable, write_run
from sqlsd.results.storage.querying import query_frames
from sqlsd.results.storage.validation import translate_corruption_errors
from sqlsd.search.monitor import RunMonitor
from sqlsd.settings import EVALUATE_OPTIONS, DiscoverOptions, EvaluateOptions, Settings
from sqlsd.utils.files import PathLike
from sqlsd.utils.untrusted import UntrustedSql

if TYPE_CHECKING:
    from sqlsd.plots.chart import Chart


def run_discovery(run_spec: RunSpec) -> Result:
    """Mine the source, and store the result if the option `out` is set."""
    settings = run_spec.settings
    if settings.out is not None:
        check_writable(settings.out, settings.name)
    monitor, target = RunMonitor(settings), run_spec.target
    with monitor, run_spec.open() as source, open_problem(source, target, settings) as problem:
        outcome = mine_subgroups(problem, settings, monitor)
        notes = list_data_notes(problem, source.notes)
        notes += list_search_notes(problem, settings, outcome, monitor.stopped_by)
        target = problem.fitted_target.target
        run_spec = replace(run_spec, target=target, settings=replace(settings, out=None, name=None))
        if where := problem.selection.where:
            # The rendered form quotes a bare column name, so that `refine` can add a condition to it.
            run_spec = run_spec.with_where(where.sql(source.backend.dialect))
        tables = build_tables(problem, run_spec.settings, outcome, notes)
    run = {**tables.run, "source": source.label, "source_format": run_spec.source_format, "seconds": monitor.seconds}
    result = Result(replace(tables, run=run), run_spec, settings.name, source.backend.log)
    if settings.out is not None:
        try:
            result.name = result.save(settings.out)
        except StorageError as error:
            error.result = result
            error.add_note("The result is in this error's attribute `result`.")
            raise
    return result


class Result:
    """The subgroups of one run, best first, as returned by `discover` and `load`.

    Indexing and iteration give `Subgroup` objects. Printing gives a table, which is HTML in a notebook.

    Attributes
    ----------
    name : str or None
        The run's name in its result file.
    queries : list of str
        The SQL statements that ran, in order. A loaded result has none.

    Examples
    --------
    >>> result = sqlsd.discover("examples/customers.csv", "churned", top=2)
    >>> [subgroup.rank for subgroup in result]
    [1, 2]
    """

    def __init__(self, tables: ResultTables, run_spec: RunSpec, name: str | None, queries: Sequence[str] = ()) -> None:
        self._tables, self._run_spec = tables, run_spec
        self.name, self.queries = name, list(queries)

    @property
    def subgroups(self) -> pd.DataFrame:
        """One row per subgroup, best first, with its description, size, quality and the target's statistics."""
        return self._tables.frames["subgroups"].copy(deep=False)

    @property
    def notes(self) -> list[str]:
        """Messages about dropped rows, skipped columns and limits that were reached."""
        return json.loads(self._tables.run["notes"])

    @property
    def finished(self) -> bool:
        """False if `time_limit` or Ctrl-C stopped the search."""
        return self._tables.run["finished"]

    @property
    def data(self) -> Any:
        """The typed rows that were mined, read again from the source, as a DuckDB relation or Spark DataFrame."""
        return self._run_spec.with_source(None, {}).open_relation()

    def sql(self, query: str) -> pd.DataFrame:
        """Query this run's result tables.

        Parameters
        ----------
        query : str
            One read-only SELECT in DuckDB's SQL. The tables are in the schema `sqlsd`.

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

        Examples
        --------
        >>> result = sqlsd.discover("examples/customers.csv", "churned")
        >>> result.sql("SELECT measure FROM sqlsd.runs")["measure"].tolist()
        ['wracc']
        """
        return query_frames(build_stored_frames(self._tables), self.name or "run_1", query)

    def save(self, destination: Any, name: str | None = None) -> str:
        """Add the result tables to the schema `sqlsd` of a DuckDB file or a Spark catalog.

        Parameters
        ----------
        destination : str, path or SparkSession
            Where to store the run. A missing file is created.
        name : str, optional
            The run's name. By default the result's `name`, or else run_1, run_2 and so on.

        Returns
        -------
        str
            The name under which the run was stored.

        Raises
        ------
        StorageError
            If `destination` cannot be written, or has a run of that name.
        OptionError
            If `destination` has another type.
        """
        if isinstance(destination, str | os.PathLike):
            return write_run(destination, self._tables, name or self.name)
        if type(destination).__name__ != "SparkSession":
            raise OptionError(f"destination must be a path or a Spark session, not {destination!r}.")
        from sqlsd.results.storage.spark import write_spark_run

        return write_spark_run(destination, "sqlsd", build_stored_frames(self._tables), name or self.name)

    def evaluate(self, source: Any, **options: Unpack[EvaluateOptions]) -> pd.DataFrame:
        """Evaluate the subgroups on new data.

        Parameters
        ----------
        source : path, DataFrame, or DuckDB connection or relation
            A table with the columns that the target and the subgroups use.
        **options
            Options of `sqlsd.evaluate` that override the run's.

        Returns
        -------
        pandas.DataFrame
            The columns of `subgroups` for the new data, `original_quality`, and `holds`: whether the subgroup is
            significant and deviates in the same direction as before.

        Raises
        ------
        OptionError
            If an option is invalid, or a predicate cannot be evaluated on `source`.
        SourceError
            If `source` cannot be read.
        TargetError
            If the target is invalid or constant in `source`.

        Examples
        --------
        >>> result = sqlsd.discover("examples/customers.csv", "churned", where="country <> 'DE'", top=1)
        >>> result.evaluate("examples/customers.csv", where="country = 'DE'")["holds"].tolist()
        [True]
        """
        return evaluate_findings(self._build_evaluation_spec(source, options), self._tables)

    def plot(self, kind: str | None = None) -> Chart:
        """Plot all subgroups. This needs the extra `plot`.

        Parameters
        ----------
        kind : str, optional
            By default, each subgroup is compared with the table. "roc" draws ROC space, for a binary target,
            and "dfd" the null distribution, for a run with `permutations`.

        Returns
        -------
        Chart
            The plot.

        Raises
        ------
        OptionError
            If `kind` is unknown or does not apply to this run.
        """
        from sqlsd.plots.dispatch import plot_result

        with self._translate_errors():
            return plot_result(self._tables, kind)

    def report(self, path: PathLike = "report.html") -> None:
        """Write one HTML file that needs no network and holds no source rows. This needs the extra `plot`.

        Parameters
        ----------
        path : str or path
            The file to write or replace.

        Raises
        ------
        OptionError
            If `path` does not end in .html or .htm.
        StorageError
            If the file cannot be written.
        """
        from sqlsd.report.page import write_report

        with self._translate_errors():
            write_report(self._tables, path)

    def _translate_errors(self) -> AbstractContextManager[None]:
        """Report inconsistent values as a StorageError, if they may have come from a file."""
        return translate_corruption_errors() if self._run_spec.is_stored else nullcontext()

    def _build_evaluation_spec(self, source: Any, options: Mapping[str, Any]) -> RunSpec:
        """Return the run's specification for `source`, with the measure that the run chose."""
        Settings.from_options(options, allowed=EVALUATE_OPTIONS)
        run_spec = self._run_spec.with_source(source, options)
        measure = run_spec.settings.measure or self._tables.run["measure"]
        return replace(run_spec, settings=replace(run_spec.settings, measure=measure))

    def __len__(self) -> int:
        return len(self._tables.frames["subgroups"])

    @overload
    def __getitem__(self, index: int) -> Subgroup: ...
    @overload
    def __getitem__(self, index: slice) -> list[Subgroup]: ...
    def __getitem__(self, index: int | slice) -> Subgroup | list[Subgroup]:
        if isinstance(index, slice):
            return [Subgroup(self, row_index) for row_index in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"Index {index} is out of range: the result has {len(self)} subgroups.")
        return Subgroup(self, index)

    def __iter__(self) -> Iterator[Subgroup]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        with self._translate_errors():
            return display.format_result(self._tables)

    def __str__(self) -> str:
        return display.escape_for_stdout(repr(self))

    def _repr_html_(self) -> str:
        with self._translate_errors():
            return display.format_result_html(self._tables, self.notes)


class Subgroup:
    """One row of `Result.subgroups`. Every column is an attribute, including the target's statistics.

    `rows`, `refine` and `explain` read the source again. For a loaded result, pass it to them or to `load`.

    Attributes
    ----------
    rank : int
        The position in the result, from 1.
    description : str
        The conditions, for reading.
    predicate : str
        The conditions, as SQL that selects exactly the subgroup's rows.
    depth : int
        The number of refinement steps.
    size : int
        The number of rows, or the sum of their weights.
    quality : float
        The value of the quality measure.
    p_value : float
        Corrected for multiple testing. NaN if no test applies.
    significant : bool or None
        Whether `p_value` is at most `alpha`. None if no test applies.
    deviation : float
        The effect size: how far the subgroup is from the table, regardless of its size.
    """

    rank: int
    description: str
    predicate: str
    depth: int
    size: int
    quality: float
    p_value: float
    significant: bool | None
    deviation: float

    def __init__(self, result: Result, index: int) -> None:
        self._result = result
        self._values: dict[Any, Any] = result.subgroups.iloc[[index]].to_dict("records")[0]

    def rows(self, source: Any = None, **options: Unpack[EvaluateOptions]) -> Any:
        """Read the rows of this subgroup.

        Parameters
        ----------
        source : path, DataFrame, or DuckDB connection or relation, optional
            By default, the run's source.
        **options
            Options of `sqlsd.evaluate` that override the run's.

        Returns
        -------
        pandas.DataFrame or pyspark.sql.DataFrame
            The rows, with all columns. Those of a pandas source keep their index, unless `query` is set.

        Raises
        ------
        SourceError
            If the source is missing or cannot be read.
        OptionError
            If an option is invalid, or the predicate cannot be evaluated on the source.

        Examples
        --------
        >>> subgroup = sqlsd.discover("examples/customers.csv", "churned")[0]
        >>> len(subgroup.rows()) == subgroup.size
        True
        """
        run_spec, predicate = self._result._build_evaluation_spec(source, options), UntrustedSql(self.predicate)
        return run_spec.open_relation(predicate) if run_spec.engine == "spark" else run_spec.fetch_rows(predicate)

    def refine(self, source: Any = None, **options: Unpack[DiscoverOptions]) -> Result:
        """Run a new search, with this subgroup as the whole table.

        Parameters
        ----------
        source : path, DataFrame, or DuckDB connection or relation, optional
            By default, the run's source.
        **options
            Options of `discover` that override the run's. `out` and `name` do not carry over.

        Returns
        -------
        Result
            The subgroups of this subgroup.

        Raises
        ------
        Error
            As `discover` does.
        """
        run_spec = self._result._run_spec.with_source(source, options)
        return run_discovery(run_spec.with_where(run_spec.settings.where, self.predicate))

    def explain(self, source: Any = None, **options: Unpack[EvaluateOptions]) -> pd.DataFrame:
        """Attribute the subgroup's deviation to its conditions, by Shapley values.

        Parameters
        ----------
        source : path, DataFrame, or DuckDB connection or relation, optional
            By default, the run's source.
        **options
            Options of `sqlsd.evaluate` that override the run's.

        Returns
        -------
        pandas.DataFrame
            One row per `condition`, with its `shapley` value, that value's `share` of the deviation, and
            `size_without`, `deviation_without` and `quality_without`, for the subgroup without the condition.

        Raises
        ------
        SourceError
            If the source is missing or cannot be read.
        OptionError
            If an option is invalid, or the subgroup has more than 12 conditions.

        Examples
        --------
        >>> sqlsd.discover("examples/customers.csv", "churned")[0].explain()["condition"].tolist()
        ["plan = 'basic'", 'support_calls >= 3']
        """
        conditions = self._result._tables.frames["conditions"]
        conditions = conditions[conditions["rank"] == self.rank]
        descriptions = dict(zip(map(UntrustedSql, conditions.predicate), conditions.description, strict=True))
        return compute_shapley_values(self._result._build_evaluation_spec(source, options), descriptions)

    def plot(self, kind: str | None = None, label: str | None = None) -> Chart:
        """Plot the target in this subgroup and in the table. This needs the extra `plot`.

        Parameters
        ----------
        kind : str, optional
            The kind of plot, as listed in docs/plots.md. The default depends on the target.
        label : str, optional
            For a ranking, the label whose ranks are plotted.

        Returns
        -------
        Chart
            The plot.

        Raises
        ------
        OptionError
            If `kind` or `label` is unknown or does not apply to this subgroup.
        """
        from sqlsd.plots.dispatch import plot_subgroup

        with self._result._translate_errors():
            return plot_subgroup(self._result._tables, self.rank, kind, label)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"A subgroup has no attribute '{name}'")
        return self._values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    def __str__(self) -> str:
        return display.escape_for_stdout(repr(self))

    def __repr__(self) -> str:
        return f"<Subgroup {self.rank}: {self.description!r}, size {self.size:,}, quality {self.quality:.4g}>"
