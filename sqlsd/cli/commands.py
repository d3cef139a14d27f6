"""The subcommands of `sqlsd`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rich_click as click

import sqlsd
from sqlsd.cli.options import add_options
from sqlsd.cli.output import print_frame, print_notes, print_result, print_study, print_subgroups, print_to_stderr
from sqlsd.cli.parsing import parse_integer_list, parse_name_list
from sqlsd.cli.targets import require_target
from sqlsd.errors import OptionError, StorageError
from sqlsd.settings import EVALUATE_OPTIONS, OPTION_FIELDS, CompareOptions, get_option_names

_SOURCE_HELP = "A data file, a glob such as 'logs/*.parquet', or a database file."
_source_argument = click.argument("source", help=_SOURCE_HELP)
_result_file_argument = click.argument("file", help="A DuckDB file written with --out.")
_run_name_option = click.option("--name", help="The run. By default, the latest.")
_formats = click.Choice(["table", "json", "csv"], case_sensitive=False)
_format_option = click.option("--format", type=_formats, default="table", help="How to print the result.")


@click.group(context_settings={"show_default": True})
@click.version_option(sqlsd.__version__, message="sqlsd %(version)s", help="Print the version.")
def app() -> None:
    """Find the subgroups of a table in which a target is unusual."""


@contextmanager
def _print_result_on_storage_error(print_output: Callable[[Any, str], None], format: str) -> Iterator[None]:
    """Print a result that could not be stored, before the error is reported."""
    try:
        yield
    except StorageError as error:
        if error.result is not None:
            print_output(error.result, format)
        raise


@app.command()
@_source_argument
@_format_option
@click.option("--show-sql", is_flag=True, help="Print the SQL that ran to standard error.")
@add_options(list(OPTION_FIELDS))
def mine(source: str, format: str, show_sql: bool, **options: Any) -> None:
    """Find the subgroups in which the target is unusual."""
    with _print_result_on_storage_error(print_result, format):
        result = sqlsd.discover(source, require_target(options.pop("target")), **options)
    if show_sql:
        print_to_stderr("".join(f"{statement};\n\n" for statement in result.queries))
    print_result(result, format)
    if "out" in options:
        print_to_stderr(f'Saved as the run "{result.name}" in {options["out"]}.')


@app.command()
@_source_argument
@_format_option
@add_options([*get_option_names("Data"), "engine"])
def columns(source: str, format: str, **options: Any) -> None:
    """List the columns, with their types and why any would be skipped."""
    column_table = sqlsd.columns(source, **options)
    print_frame(column_table, format)
    print_notes(column_table.attrs["notes"])


@app.command()
@_result_file_argument
@_run_name_option
@_format_option
def show(file: str, name: str | None, format: str) -> None:
    """Print a stored run."""
    print_result(sqlsd.load(file, name), format)


@app.command()
@_result_file_argument
@click.argument("sql", help="A SELECT, such as 'SELECT * FROM sqlsd.runs'.")
@_format_option
def query(file: str, sql: str, format: str) -> None:
    """Query the tables in a result file."""
    from sqlsd.results.storage.querying import query_file

    print_frame(query_file(file, sql), format)


@app.command()
@_source_argument
@click.argument("predicates", nargs=-1, help="SQL conditions, such as 'age < 30'.")
@click.option("--results", help="Evaluate a run in this result file instead.")
@_run_name_option
@_format_option
@add_options(EVALUATE_OPTIONS)
def evaluate(
    source: str, predicates: tuple[str, ...], results: str | None, name: str | None, format: str, **options: Any
) -> None:
    """Evaluate the given subgroups, or test which stored findings hold on new data."""
    target = options.pop("target")
    if results and not predicates and target is None:
        print_subgroups(sqlsd.load(results, name).evaluate(source, **options), format)
    elif predicates and not results and not name:
        print_subgroups(sqlsd.evaluate(source, require_target(target), predicates, **options), format)
    else:
        raise OptionError("Give either a target and conditions, or a stored run with --results.")


@app.command()
@_source_argument
@click.option("--by", multiple=True, required=True, metavar="A,B", help="The columns whose values form the groups.")
@click.option("--plot", help="Save a chart of the groups as this PNG or SVG file.")
@_format_option
@add_options(EVALUATE_OPTIONS)
def breakdown(source: str, by: tuple[str, ...], format: str, **options: Any) -> None:
    """Show the target for every group of some columns, without a search."""
    print_subgroups(
        sqlsd.breakdown(source, require_target(options.pop("target")), parse_name_list(by), **options), format
    )


@app.command()
@_result_file_argument
@_run_name_option
@click.option("--out", default="report.html", help="The HTML file to write.")
def report(file: str, name: str | None, out: str) -> None:
    """Write a stored run as one HTML page."""
    sqlsd.load(file, name).report(out)
    print_to_stderr(f"Wrote {out}.")


@app.command()
@click.argument("sources", nargs=-1, required=True, help=f"{_SOURCE_HELP} Several must all have the target.")
@click.option("--strategies", help="Such as lbca,lbfb. By default, all.")
@click.option("--bins", default="2-10", help="Numbers of bins, such as 4,8 or 2-10.")
@click.option("--depths", default="1-3", help="Depths, such as 1,3 or 1-3.")
@click.option("--searches", default="beam", help="Such as beam,cbss.")
@click.option("--plot", help="Save the critical difference diagram as this PNG or SVG file.")
@_format_option
@add_options([name for name in OPTION_FIELDS if name in CompareOptions.__optional_keys__])
def compare(
    sources: tuple[str, ...], bins: str, depths: str, searches: str, plot: str | None, format: str, **options: Any
) -> None:
    """Compare numeric strategies. With --out, the same command resumes an interrupted study."""
    strategies = options.pop("strategies")
    with _print_result_on_storage_error(print_study, format):
        study = sqlsd.compare(
            list(sources),
            require_target(options.pop("target")),
            strategies=parse_name_list([strategies]) if strategies else None,
            bins=parse_integer_list("--bins", bins),
            depths=parse_integer_list("--depths", depths),
            searches=parse_name_list([searches]),
            **options,
        )
    print_study(study, format)
    if plot:
        study.plot().save(plot)
