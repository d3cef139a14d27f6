"""Records with which a target declares its result columns, charts and command-line form.

They are plain data, which results/, plots/, report/ and cli/ interpret.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

type SqlType = Literal["BIGINT", "DOUBLE", "VARCHAR", "BOOLEAN"]
type DistributionChart = Literal[
    "rate_bars",
    "value_bars",
    "class_bars",
    "histogram",
    "position_histogram",
    "arm_histograms",
    "heatmap",
    "regression_heatmap",
]


@dataclass(frozen=True)
class ColumnFormat:
    """How the values of a result column are printed.

    Attributes
    ----------
    spec : str
        A specification for `format`, in which ``{}`` stands for the number of decimals that `precision` selects.
    precision : str
        "difference" shows two significant digits of the median difference from the table, "magnitude" four of the
        largest value, and "total" is "magnitude" with no decimals for integers. "effect" shows three
        significant digits of `table_change`. "p_value" is fixed, with "<0.001".
    reference : str, optional
        For "difference", the column that is compared with ``table_<reference>``. By default, the printed column
        without its prefix ``table_`` or ``rest_``.
    """

    spec: str = ""
    precision: Literal["fixed", "difference", "magnitude", "total", "effect", "p_value"] = "fixed"
    reference: str | None = None


NUMBER_FORMAT = ColumnFormat(",.{}f", "difference")
SHARE_FORMAT = ColumnFormat(".{}%", "difference")


@dataclass(frozen=True)
class ResultColumn:
    """A column of a result table. All targets share these tables, so a name has only one declaration.

    Attributes
    ----------
    name, sql_type : str
        As stored. An undeclared column is a DOUBLE, and is not printed.
    heading : str, optional
        The heading in the printed table of subgroups. Without one, the column is only stored.
    format : ColumnFormat
        How the values are printed.
    help : str, optional
        The explanation below the report's table.
    replaces : tuple of str
        Columns that are not printed if the result has this one.
    is_order : bool
        Whether the values are orders such as ``a > b``, which sentences abbreviate.
    """

    name: str
    sql_type: SqlType = "DOUBLE"
    heading: str | None = None
    format: ColumnFormat = ColumnFormat()
    help: str | None = None
    replaces: tuple[str, ...] = ()
    is_order: bool = False

    def pair_with_table(self) -> tuple[ResultColumn, ResultColumn]:
        """Return this column and the one for the whole table's value."""
        return self, ResultColumn(f"table_{self.name}", self.sql_type, "overall", self.format)

    def pair_with_rest(self) -> tuple[ResultColumn, ResultColumn]:
        """Return this column and the one for the value outside the subgroup."""
        help_text = "The same figure for the rows outside the subgroup."
        return self, ResultColumn(f"rest_{self.name}", self.sql_type, "elsewhere", self.format, help_text)


MEAN_COLUMNS = ResultColumn("mean", "DOUBLE", "mean", NUMBER_FORMAT).pair_with_table()


@dataclass(frozen=True)
class HeadlineStatistic:
    """The statistic by which the overview chart and the report compare a subgroup with the table.

    Attributes
    ----------
    column : str
        Its column in `subgroups`. The table's value is ``table_<column>``, or 0 if there is no such column.
    title : str
        The axis title: a template over the target's arguments and ``{target}``, its label.
    sentence : str
        The report's sentence: a template over the same names, the printed columns, ``{title}``, the value
        ``{subgroup}``, and ``{comparison}``, which has that value, the rest's if it is reported, and the table's.
    subject_column : str, optional
        A text column that says which label or class the value refers to.
    is_series_mean : bool
        If true, `column` names a histogram series per subgroup, and the statistic is the mean of that series.
    is_share : bool
        Whether the axis shows percentages, from 0.
    is_correlation : bool
        Whether its confidence interval is symmetric after the Fisher transform.
    starts_at_zero : bool
        Whether the axis starts at 0.
    axis_min : float
        The value below which any other axis does not extend.
    """

    column: str
    title: str
    sentence: str = "The {title} is {comparison}"
    subject_column: str | None = None
    is_series_mean: bool = False
    is_share: bool = False
    is_correlation: bool = False
    starts_at_zero: bool = False
    axis_min: float = -float("inf")


@dataclass(frozen=True)
class Presentation:
    """How the results of a target are stored, printed and plotted.

    Attributes
    ----------
    columns : sequence of ResultColumn
        The target's columns in any result table, in the order in which they are printed.
    headline : HeadlineStatistic
        Applies unless the run's measure has a different one.
    chart : str
        The chart of a subgroup's distribution; see `plots.dispatch`.
    extra_charts : sequence of str
        "roc" reads the columns `positives` and `table_rate`, "matrices" the table `preferences`, and "waterfall" the
        table `contributions`.
    short_label : str, optional
        Replaces the target's label in titles if it has many histogram series: a template over ``{count}``.
    overall : (str, str), optional
        A text column that describes the whole table, and the report's sentence, with ``{}`` for its value.
    """

    columns: Sequence[ResultColumn]
    headline: HeadlineStatistic
    chart: DistributionChart = "histogram"
    extra_charts: Sequence[Literal["roc", "matrices", "waterfall"]] = ()
    short_label: str | None = None
    overall: tuple[str, str] | None = None


@dataclass(frozen=True)
class CommandLineForm:
    """How the command line selects a target and passes its arguments.

    Attributes
    ----------
    is_kind : bool
        Whether ``--kind`` accepts the target's name.
    options : mapping of str to (str, str)
        The metavar and help of each option that the target adds. An option is passed as the argument of the same
        name, as a float if its metavar is NUMBER. It is required if that argument has no default.
    main_option : str
        The option that gives the first argument. Any but "target" is in `options`, and takes a list of columns.
    takes_pair : bool
        Whether that list has two columns, which are the first two arguments.
    wraps : sequence of str
        Targets that can be the first argument, by combining their options with ``--kind``.
    """

    is_kind: bool = False
    options: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    main_option: str = "target"
    takes_pair: bool = False
    wraps: Sequence[str] = ()
