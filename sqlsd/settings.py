"""The options of a run, shared by Python and the command line. This module loads no third-party package."""

import json
import math
import os
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from fractions import Fraction
from functools import partial
from numbers import Integral, Real
from textwrap import fill, indent
from typing import Any, TypedDict, get_args

from sqlsd.errors import OptionError
from sqlsd.utils.names import find_name, format_suggestion

MAX_RESULT_COUNT = 100_000
MIN_FINDING_SIZE = 5
_DEFAULT_SAMPLE_SIZE, _MIN_SAMPLED_ROW_COUNT = 20_000, 100_000


@dataclass(frozen=True)
class Measure:
    """A custom quality measure, for the option `measure`.

    Parameters
    ----------
    sql : str
        A numeric SQL expression over `size` and the target's statistics, such as ``rate * ln(size)``.
        The prefixes `table_` and `rest_` select a statistic of the whole table and of the other rows.

    Examples
    --------
    >>> measure = sqlsd.Measure("2 * size")
    >>> sqlsd.evaluate("examples/customers.csv", "churned", "true", measure=measure)["quality"].tolist()
    [8000.0]
    """

    sql: str


def _define_option(group: str, default: Any = None, **constraints: Any) -> Any:
    """Return a field of `Settings`. The constraints are `choices`, or `minimum` and `maximum`."""
    return field(default=default, metadata={"group": group, **constraints})


_data_option, _search_option, _run_option = (partial(_define_option, group) for group in ("Data", "Search", "Run"))


@dataclass(frozen=True)
class Settings:
    """Validated options. `help(discover)`, docs/api.md and the command line's help use the texts below.

    Attributes
    ----------
    table
        The table or sheet to mine, if the source has several.
    query
        Mine the rows of this SELECT, in which a file or DataFrame is named source.
    where
        Mine only the rows that satisfy this SQL condition.
    columns
        Describe subgroups with these columns only. By default, all but identifiers, constants and free text.
    exclude
        Never describe subgroups with these columns.
    categorical
        The numeric columns whose values are labels. By default, those named like codes, such as zip or store_id.
    weight
        A column of row counts, for a table that is already aggregated.
    unit
        The column that identifies independent units, such as user_id. False (none on the command line) declares the
        rows independent. By default, repeated identifiers, duplicated rows and times are checked for dependence.
    encoding
        A text file's encoding, such as cp1250. Detected by default.
    delimiter
        A text file's field separator, such as ; or tab. Detected by default.
    quote
        A text file's quote character, or none. Detected by default.
    header_rows
        The number of header rows in a CSV file or sheet. Detected by default.
    decimal
        A text file's decimal separator. Detected by default.
    date_format
        A text file's date format, such as %d/%m/%Y. Detected by default.
    normalize_text
        Fold letter case, strip units and convert serial dates in untyped text.
    measure
        The quality measure that steers the search: a name, or custom SQL over the target's statistics. By default,
        findings are ranked by what they add to the list.
    direction
        Search for high values, low values or both. The default depends on the target.
    strategy
        How numeric columns are discretized. A search by a measure uses lbfb for binary and numeric targets by
        default, and lbca for others.
    bins
        The number of bins, for strategies that use them.
    binning
        Whether bins have equal frequency or equal width.
    search
        The search algorithm.
    depth
        The maximum number of refinement steps in a description. By default 5, or 3 in a search by a measure.
    width
        The beam width: the number of subgroups of each level that are refined further. By default 10, or 100 in a
        search by a measure.
    sample_size
        The number of rows on which the default search explores a long table, or all. Reported figures are always
        exact on all rows. By default 20,000, from 100,000 rows on.
    top
        The maximum number of subgroups to return. None, or all on the command line, returns up to 100 findings, or
        100,000 without pruning.
    min_quality
        Omit subgroups of lower quality.
    min_size
        The minimum subgroup size: an integer row count, or a fraction such as 0.05 or 5%. By default 5 rows. In a
        search by a measure it is 1%, but at least 10 rows.
    max_size
        The maximum subgroup size: an integer row count, or a fraction.
    prune
        List only distinct, significant findings. Without pruning, the result is the plain top k by a measure.
    permutations
        Test significance on this many random permutations of the target.
    alpha
        The significance level.
    seed
        The random seed of the permutations.
    engine
        The database that runs the queries. By default, the one that holds the source.
    time_limit
        Stop after this many seconds and return the best subgroups so far. The first level always finishes.
    threads
        The number of DuckDB threads. By default, one per core.
    memory_limit
        DuckDB's memory limit, such as 4GB, beyond which it spills to temporary files. By default, 80% of the memory.
    progress
        Show a progress bar during long runs. By default, only on a terminal.
    out
        Write the result tables to this DuckDB file.
    name
        The run's name in that file. By default run_1, run_2 and so on.
    """

    table: str | None = _data_option()
    query: str | None = _data_option()
    # In a loaded run, `where` and `weight` hold an UntrustedSql, which only `parse_row_expression` accepts.
    where: str | None = _data_option()
    columns: Sequence[str] | None = _data_option()
    exclude: Sequence[str] | None = _data_option()
    categorical: Sequence[str] | None = _data_option()
    weight: str | None = _data_option()
    unit: str | bool | None = _data_option()
    encoding: str | None = _data_option()
    delimiter: str | None = _data_option()
    quote: str | None = _data_option()
    header_rows: int | None = _data_option(minimum=1, maximum=50)
    decimal: str | None = _data_option(choices=(".", ","))
    date_format: str | None = _data_option()
    normalize_text: bool = _data_option(True)

    measure: str | Measure | None = _search_option()
    direction: str | None = _search_option(choices=("high", "low", "both"))
    strategy: str | None = _search_option()
    bins: int = _search_option(8, minimum=2, maximum=1000)
    binning: str = _search_option("frequency", choices=("frequency", "width"))
    search: str = _search_option("beam", choices=("beam", "best-first", "complete", "cbss"))
    depth: int | None = _search_option(minimum=1, maximum=1000)
    width: int | None = _search_option(minimum=1, maximum=10_000)
    sample_size: int | str | None = _search_option(minimum=1000)
    top: int | None = _search_option(10, minimum=1, maximum=MAX_RESULT_COUNT)
    min_quality: float | None = _search_option()
    min_size: str | int | float | None = _search_option()
    max_size: str | int | float = _search_option("90%")
    prune: bool = _search_option(True)
    permutations: int = _search_option(0, minimum=0, maximum=100_000)
    alpha: float = _search_option(0.05, minimum=1e-12, maximum=0.5)
    seed: int = _search_option(0)

    engine: str | None = _run_option(choices=("duckdb", "spark"))
    time_limit: float | None = _run_option(minimum=0)
    threads: int | None = _run_option(minimum=1, maximum=4096)
    memory_limit: str | None = _run_option()
    progress: bool | None = _run_option()
    out: str | os.PathLike[str] | None = _run_option()
    name: str | None = _run_option()

    @classmethod
    def from_options(cls, options: Mapping[str, Any], allowed: Container[str] | None = None) -> Settings:
        """Validate `options`, whose names must be in `allowed` if that is given."""
        allowed_names = [name for name in OPTION_FIELDS if allowed is None or name in allowed]
        validated: dict[str, Any] = {}
        for name, value in options.items():
            if name not in allowed_names:
                raise OptionError(f'No option "{name}". {format_suggestion(name, allowed_names)}')
            # None selects the default, except that top=None removes the limit.
            if value is not None or name == "top":
                validated[name] = value if value is None else _validate_option(OPTION_FIELDS[name], value)
        return cls(**validated)

    def to_json(self) -> str:
        """Return the value of the column `runs.settings`."""
        stored = {name: value for name, value in vars(self).items() if name not in ("out", "name")}
        return json.dumps(stored, default=lambda sql: vars(sql) if isinstance(sql, Measure) else sql.unchecked_text)

    @property
    def searches_in_rounds(self) -> bool:
        """Whether the options leave the search to sqlsd. Otherwise there is one search, by a measure."""
        is_steered = self.measure or self.strategy or self.search != "beam" or self.binning != "frequency"
        return self.prune and not is_steered

    def get_sample_size(self, row_count: int) -> int:
        if self.sample_size is None and row_count >= _MIN_SAMPLED_ROW_COUNT:
            return _DEFAULT_SAMPLE_SIZE
        return self.sample_size if isinstance(self.sample_size, int) else row_count

    def get_depth(self) -> int:
        return self.depth or (5 if self.searches_in_rounds else 3)

    def get_width(self) -> int:
        return self.width or (10 if self.searches_in_rounds else 100)

    def get_size_limits(self, size: int) -> tuple[int, int]:
        """Return the minimum and maximum subgroup size in a table of this size."""
        default = Fraction(MIN_FINDING_SIZE) if self.searches_in_rounds else max(Fraction(10), Fraction(size, 100))
        min_size = default if self.min_size is None else _parse_size("min_size", self.min_size, size)
        return max(math.ceil(min_size), 1), math.floor(_parse_size("max_size", self.max_size, size))


class EvaluateOptions(TypedDict, total=False):
    """The options that apply without a search."""

    table: str | None
    query: str | None
    where: str | None
    weight: str | None
    unit: str | bool | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    header_rows: int | None
    decimal: str | None
    date_format: str | None
    normalize_text: bool
    measure: str | Measure | None
    direction: str | None
    alpha: float
    engine: str | None
    threads: int | None
    memory_limit: str | None


class ColumnsOptions(EvaluateOptions, total=False):
    columns: Sequence[str] | None
    exclude: Sequence[str] | None
    categorical: Sequence[str] | None


class _SearchOptions(ColumnsOptions, total=False):
    binning: str
    width: int | None
    top: int | None
    min_quality: float | None
    min_size: str | int | float | None
    max_size: str | int | float
    time_limit: float | None
    progress: bool | None
    out: str | os.PathLike[str] | None


class CompareOptions(_SearchOptions, total=False):
    name: str | None


class LoadOptions(_SearchOptions, total=False):
    strategy: str | None
    bins: int
    search: str
    depth: int | None
    sample_size: int | str | None
    prune: bool
    permutations: int
    seed: int


class DiscoverOptions(LoadOptions, CompareOptions):
    """Every field of `Settings`."""


OPTION_FIELDS = {option.name: option for option in fields(Settings)}
EVALUATE_OPTIONS = tuple(name for name in OPTION_FIELDS if name in EvaluateOptions.__optional_keys__)
TEXT_FILE_OPTIONS = ("encoding", "delimiter", "quote", "header_rows", "decimal", "date_format")
_HELP_TEXTS = dict(re.findall(r"^(\w+)\n((?: +\S.*\n)+)", Settings.__doc__ or "", re.MULTILINE))


def get_option_names(*groups: str) -> list[str]:
    return [name for name, option in OPTION_FIELDS.items() if option.metadata["group"] in groups]


def get_value_type(option: Field) -> Any:
    """Return the first type in the option's annotation, which is the one that the command line parses."""
    return (get_args(option.type) or [option.type])[0]


def format_option_help(option: Field, include_default: bool = True) -> str:
    help_text = " ".join(_HELP_TEXTS.get(option.name, "").split())
    return help_text if option.default is None or not include_default else f"{help_text} Default: {option.default}."


def document_options[Function: Callable](function: Function) -> Function:
    """Insert the help text of every option into the docstring, before its Raises section."""
    section = "Other Parameters\n----------------\n"
    for name, option in OPTION_FIELDS.items():
        type_name = re.sub(r"<class '|'>|\w+\.", "", str(option.type)).replace("|", "or")
        choices = " or ".join(map(repr, option.metadata.get("choices", ())))
        section += f"{name} : {choices or type_name}\n{indent(fill(format_option_help(option), 100), '    ')}\n"
    function.__doc__ = (function.__doc__ or "").replace("Raises\n", f"{section}\nRaises\n")
    return function


def _parse_size(name: str, limit: object, table_size: int) -> Fraction:
    """Convert a row count or a fraction to rows. A float is read as the decimal that it prints as: 0.1 of 30 is 3."""
    text = str(limit).strip()
    try:
        amount = Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError, ZeroDivisionError:
        amount = Fraction(-1)
    if text.isdecimal():
        return amount
    if not 0 <= amount <= 1:
        raise OptionError(f"{name} must be a whole number of rows, or a fraction such as 0.05 or 5%, not {limit!r}.")
    return amount * table_size


def _validate_option(option: Field, value: Any) -> Any:
    """Return `value` in its canonical form, or raise OptionError."""
    name, constraints, value_type = option.name, option.metadata, get_value_type(option)
    if (name == "measure" and isinstance(value, Measure)) or (name == "unit" and value is False):
        return value
    if name == "sample_size" and str(value).lower() == "all":
        return "all"
    if name in ("min_size", "max_size"):
        _parse_size(name, value, 1)
        return value if isinstance(value, str) else int(value) if isinstance(value, Integral) else float(value)
    if "choices" in constraints:
        return find_name(value, constraints["choices"], name)
    if value_type == Sequence[str]:
        try:
            return [value] if isinstance(value, str) else list(map(str, value))
        except TypeError:
            raise OptionError(f"{name} must be a list of column names, not {value!r}.") from None
    accepted_type, type_description = {
        int: (Integral, "an integer"),
        float: (Real, "a number"),
        bool: (bool, "True or False"),
        str: (str | os.PathLike, "a string"),
    }[value_type]
    if not isinstance(value, accepted_type) or (isinstance(value, bool) and value_type is not bool) or value != value:
        raise OptionError(f"{name} must be {type_description}, not {value!r}.")
    if "minimum" in constraints and value < constraints["minimum"]:
        raise OptionError(f"{name} must be at least {constraints['minimum']}, not {value}.")
    if "maximum" in constraints and value > constraints["maximum"]:
        raise OptionError(f"{name} must be at most {constraints['maximum']:,}, not {value:,}.")
    return value if isinstance(value, str) else value_type(value)
