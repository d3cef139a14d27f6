"""Custom measures: a user's formula over the statistics that a target documents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sqlglot import exp

from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.errors import OptionError, QueryError
from sqlsd.language.descriptions import Candidate
from sqlsd.language.parsing import parse_expression
from sqlsd.language.validation import check_row_local
from sqlsd.settings import Measure, Settings
from sqlsd.targets.base import Details, FittedTarget, Target, apply_direction
from sqlsd.targets.formulas.sums import Statistic
from sqlsd.utils.names import find_name


def _validate_formula(measure: Measure, names: Sequence[str], table: InputTable) -> str:
    """Return the measure as a formula, if it is a numeric expression over `names`."""
    tree = parse_expression(measure.sql, "duckdb", "The measure")
    check_row_local(tree, "duckdb", "The measure")
    for reference in tree.find_all(exp.Column):
        find_name(".".join(part.name for part in reference.parts), names, "statistic")
    formula = tree.sql("duckdb", comments=False)
    if "$" in formula:
        raise OptionError(f'The measure must not contain "$": {measure.sql}')
    try:
        columns = ", ".join(f"1e0 AS {name}" for name in names)
        table.backend.fetch(f"SELECT abs({formula}) FROM (SELECT {columns}) AS statistics")
    except QueryError as cause:
        raise OptionError(f"The measure must be a number. {str(cause).splitlines()[0]}") from cause
    return f"({formula})"


def fit_target(target: Target, table: InputTable, settings: Settings) -> FittedTarget:
    """Fit the target. If `settings.measure` is a custom measure, it replaces the default one."""
    if not isinstance(measure := settings.measure, Measure):
        return target.fit(table, settings)
    fitted = target.fit(table, replace(settings, direction=None))
    documented = ["size", *fitted.target.statistics]
    names = [fitted.measure, *(scope + name for name in documented for scope in ("", "table_", "rest_"))]
    formula, direction = _validate_formula(measure, names, table), settings.direction or "high"

    def compute_details(encoded: EncodedTable, candidates: Sequence[Candidate], values: np.ndarray) -> Details:
        assert fitted.compute_details
        details = fitted.compute_details(encoded, candidates, values)
        return replace(details, columns={name: column for name, column in details.columns.items() if name != "quality"})

    return replace(
        fitted,
        measure=measure.sql,
        direction=direction,
        directed_measures=apply_direction(formula, direction, fitted.directed_measures[0].is_bounded),
        statistics={**fitted.statistics, fitted.measure: Statistic(fitted.quality)},
        row_scores=[],
        build_response=None,
        contrast_z=None,
        compute_details=compute_details if fitted.compute_details else None,
    )
