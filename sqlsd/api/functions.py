"""The public functions."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from sqlsd.api.result import Result, run_discovery
from sqlsd.errors import OptionError
from sqlsd.evaluation.breakdown import compute_breakdown
from sqlsd.evaluation.predicates import evaluate_predicates
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.problem.selection import find_skip_reasons, list_used_columns, select_rows
from sqlsd.results.builder import build_columns_frame
from sqlsd.results.notes import list_reading_notes
from sqlsd.results.storage.duckdb import read_run
from sqlsd.settings import ColumnsOptions, DiscoverOptions, EvaluateOptions, LoadOptions, Settings, document_options
from sqlsd.sources.dispatch import open_source, resolve_source
from sqlsd.targets.base import Target
from sqlsd.targets.registry import resolve_target
from sqlsd.utils.files import PathLike


@document_options
def discover(source: Any, target: str | int | Target, **options: Unpack[DiscoverOptions]) -> Result:
    """Find the subgroups of `source` in which `target` is unusual.

    Parameters
    ----------
    source : path, DataFrame, or DuckDB connection or relation
        The input table: a file, directory or glob, a pandas, Polars, Arrow or Spark table, or a DuckDB database.
        It is not modified.
    target : str, int or Target
        A column name, a SQL expression, or a target such as `Binary`. The type of a column or expression
        determines the kind of target.
    **options
        See Other Parameters. None selects an option's default, except for `top`.

    Returns
    -------
    Result
        The subgroups, best first.

    Raises
    ------
    OptionError
        If an option is unknown or invalid.
    SourceError
        If `source` cannot be read, or has no rows or columns to mine.
    TargetError
        If `target` is invalid or constant.
    QueryError
        If the database fails, for example by running out of memory.
    StorageError
        If `out` cannot be written.

    Examples
    --------
    >>> result = sqlsd.discover("examples/customers.csv", "churned", depth=2)
    >>> result[0].description
    "plan = 'basic' AND support_calls >= 3"
    """
    return run_discovery(RunSpec.from_arguments(source, target, Settings.from_options(options)))


def evaluate(
    source: Any, target: str | int | Target, predicates: str | Iterable[str], **options: Unpack[EvaluateOptions]
) -> pd.DataFrame:
    """Compute the quality and p-value of the given subgroups, without a search.

    Parameters
    ----------
    source : path, DataFrame, or DuckDB connection or relation
        The input table, as for `discover`.
    target : str, int or Target
        A column name, a SQL expression, or a target such as `Binary`.
    predicates : str or iterable of str
        One Boolean SQL expression per subgroup.
    **options
        As for `discover`: `table`, `query`, `where`, `weight`, `unit`, the options for text files, `measure`,
        `direction`, `alpha`, `engine`, `threads` and `memory_limit`.

    Returns
    -------
    pandas.DataFrame
        One row per predicate, in input order. `p_value` is Bonferroni-corrected for the number of predicates.
        ``attrs["notes"]`` holds the notes on reading the source.

    Raises
    ------
    OptionError
        If an option is invalid, or a predicate is not a Boolean expression over the columns of `source`.
    SourceError
        If `source` cannot be read.
    TargetError
        If `target` is invalid or constant.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 25, 40, 50], "churned": [True, True, False, False]})
    >>> sqlsd.evaluate(table, "churned", "age < 30")["rate"].tolist()
    [1.0]
    """
    settings = Settings.from_options(options, allowed=EvaluateOptions.__optional_keys__)
    if not isinstance(predicates, Iterable):
        raise OptionError(f"predicates must be a list of SQL conditions, not {predicates!r}.")
    predicates = [predicates] if isinstance(predicates, str) else list(predicates)
    run_spec = RunSpec.from_arguments(source, target, settings)
    with run_spec.open() as session:
        return evaluate_predicates(session, run_spec, predicates).frames["subgroups"]


def breakdown(
    source: Any,
    target: str | int | Target,
    by: str | Iterable[str],
    *,
    plot: PathLike | None = None,
    **options: Unpack[EvaluateOptions],
) -> pd.DataFrame:
    """Compute the target's statistic and its interval for every group of the columns `by`, without a search.

    Parameters
    ----------
    source : path, DataFrame, or DuckDB connection or relation
        The input table, as for `discover`.
    target : str, int or Target
        A column name, a SQL expression, or a target such as `ModelError`.
    by : str or iterable of str
        Column names. Each combination of their values that occurs is a group, and NULL counts as a value.
    plot : str or path, optional
        Save a chart of the first 20 groups as this PNG or SVG file.
    **options
        The options of `evaluate`. The default `direction` is "both".

    Returns
    -------
    pandas.DataFrame
        One row per group, in the order of the values, with the columns of `evaluate`. `p_value` compares a group
        with the other rows, and is Bonferroni-corrected for the number of groups.

    Raises
    ------
    OptionError
        If an option is invalid, or `by` is empty, names no column or gives more than 1,000 groups.
    SourceError
        If `source` cannot be read.
    TargetError
        If `target` is invalid or constant.

    Examples
    --------
    >>> table = pd.DataFrame({"plan": ["free", "free", "pro", "pro"], "churned": [True, True, True, False]})
    >>> sqlsd.breakdown(table, "churned", by="plan")["rate"].tolist()
    [1.0, 0.5]
    """
    settings = Settings.from_options(options, allowed=EvaluateOptions.__optional_keys__)
    if not (names := list(map(str, by if isinstance(by, Iterable) and not isinstance(by, str) else [by]))):
        raise OptionError("by must name at least one column.")
    settings = replace(settings, direction=settings.direction or "both")
    tables = compute_breakdown(RunSpec.from_arguments(source, target, settings), names)
    if plot is not None:
        from sqlsd.plots.dispatch import plot_breakdown

        plot_breakdown(tables, names).save(plot)
    return tables.frames["subgroups"]


def columns(source: Any, target: str | int | Target | None = None, **options: Unpack[ColumnsOptions]) -> pd.DataFrame:
    """List the columns of `source`, with their types and the reason why `discover` would skip any.

    Parameters
    ----------
    source : path, DataFrame, or DuckDB connection or relation
        The input table, as for `discover`.
    target : str, int or Target, optional
        The target, whose columns are skipped.
    **options
        The options of `evaluate`, `columns` and `exclude`.

    Returns
    -------
    pandas.DataFrame
        One row per column, with `column`, `type`, `kind`, `used` and `reason`. ``attrs["notes"]`` holds the notes
        on reading the source.

    Raises
    ------
    OptionError
        If an option is unknown or invalid.
    SourceError
        If `source` cannot be read.
    TargetError
        If `target` is invalid.

    Examples
    --------
    >>> sqlsd.columns("examples/customers.csv", "churned").set_index("column").reason["churned"]
    'target'
    """
    settings = Settings.from_options(options, allowed=ColumnsOptions.__optional_keys__)
    with open_source(resolve_source(source, settings), settings) as session:
        selection = select_rows(session, None if target is None else resolve_target(target), settings)
        skip_reasons = find_skip_reasons(session.backend, selection, settings)
    frame = build_columns_frame(selection.types, skip_reasons)
    frame.attrs["notes"] = list_reading_notes(session.notes, selection, list_used_columns(selection, skip_reasons))
    return frame


def load(path: PathLike, name: str | None = None, source: Any = None, **options: Unpack[LoadOptions]) -> Result:
    """Read a stored run from a result file.

    Parameters
    ----------
    path : str or path
        A DuckDB file written by `out` or `Result.save`.
    name : str, optional
        The run's name. By default, the latest run is read.
    source : path, DataFrame, or DuckDB connection or relation, optional
        The table that was mined. A result file holds no rows, so the methods that read rows need it.
    **options
        Options of `discover` that override the stored ones when `source` is read. A stored `query` is never run,
        and must be passed again.

    Returns
    -------
    Result
        The stored run.

    Raises
    ------
    StorageError
        If the file or run does not exist, is corrupt or was written by a newer version.
    OptionError
        If an option is invalid, or `source` is passed without the run's `query`.
    SourceError
        If `source` does not exist, or options are passed without it.

    Examples
    --------
    >>> result = sqlsd.discover("examples/customers.csv", "churned", out="runs.duckdb")
    >>> sqlsd.load("runs.duckdb").name
    'run_1'
    """
    name, tables = read_run(path, name)
    run_spec = RunSpec.from_stored_run(tables.run)
    return Result(tables, run_spec.with_source(source, options) if source is not None or options else run_spec, name)
