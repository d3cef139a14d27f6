"""Fits a metric linearly on the descriptors, whose main effects would otherwise mask a treatment's."""

from collections.abc import Iterator

import numpy as np

from sqlsd.backends.base import RelationSql
from sqlsd.engine.encoding.input_table import InputTable
from sqlsd.language.quoting import quote_string
from sqlsd.language.types import get_type_kind
from sqlsd.sqlgen.expressions import render_balanced_sum, render_double_literal
from sqlsd.utils.numbers import round_significant

_MAX_FITTED_ROW_COUNT, _MAX_COLUMN_COUNT, _MAX_LEVEL_COUNT = 10_000, 100, 12
# A term needs this many rows, and is kept if its coefficient is this many standard errors.
_MIN_ROWS_PER_TERM, _MIN_T = 5, 2.0
# The fit is limited to this many standard deviations of the metric.
MAX_FITTED_VALUE = 4


def _iterate_terms(sql: str, values: np.ndarray, is_number: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Yield SQL for each of a column's terms, with its values."""
    if is_number:
        numbers = values.astype(float)
        if len(finite := numbers[np.isfinite(numbers)]):
            low, center, high = limits = np.quantile(finite, [0.005, 0.5, 0.995], method="lower")
            low_sql, center_sql, high_sql = map(render_double_literal, limits)
            clipped = (
                f"CASE WHEN isfinite({sql}) THEN least(greatest({sql}, {low_sql}), {high_sql}) ELSE {center_sql} END"
            )
            yield clipped, np.where(np.isfinite(numbers), numbers.clip(low, high), center)
    elif len(levels := sorted(set(values) - {None})) <= _MAX_LEVEL_COUNT:
        for level in filter(str.isprintable, levels[len(levels) == 2 :]):
            yield f"CASE WHEN {sql} = {quote_string(level)} THEN 1e0 ELSE 0e0 END", 1.0 * (values == level)


def _fit_terms(design: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and their t statistics. The ridge leaves the arm's effect to the first column."""
    weighted = design.T * weights
    inverse = np.linalg.inv(weighted @ design + np.diag([1e-6] + [weights.sum() / 200] * (design.shape[1] - 1)))
    coefficients = inverse @ weighted @ target
    variance = weights @ (target - design @ coefficients) ** 2 / weights.sum()
    gram_diagonal = (inverse @ weighted @ design @ inverse).diagonal()
    return coefficients, coefficients / np.sqrt(variance * gram_diagonal + 1e-300)


def fit_covariates(table: InputTable, rows: RelationSql, value: str) -> str:
    """Return SQL for the fit of `value`, which has a variance of at most 1, in a model that includes the arm t1."""
    columns = {
        f"CAST(x{index} AS {'DOUBLE' if is_number else 'VARCHAR'})": is_number
        for index, descriptor in enumerate(table.descriptors[:_MAX_COLUMN_COUNT])
        if (is_number := descriptor.is_ordered and get_type_kind(descriptor.type) == "number")
        or get_type_kind(descriptor.type) in ("text", "boolean", "number")
    }
    step = -(-table.row_count // _MAX_FITTED_ROW_COUNT)
    if not columns or not (
        sample := table.backend.fetch(f"""
            SELECT {value}, CASE WHEN t1 THEN 1 ELSE 0 END, weight, {", ".join(columns)} FROM {rows} AS input_rows
            WHERE hash({", ".join(f"x{index}" for index in range(len(table.descriptors)))}) % {step} = 0
            LIMIT {5 * _MAX_FITTED_ROW_COUNT}""")
    ):
        return "0e0"
    target, arm, weights, *values = np.array(sample, dtype=object).T
    target, weights = target.astype(float), weights.astype(float)
    terms = [
        t
        for (sql, is_number), column in zip(columns.items(), values, strict=True)
        for t in _iterate_terms(sql, column, is_number)
    ]
    terms = [(sql, column) for sql, column in terms if 1e-100 < np.ptp(column) < 1e100]
    if not terms or len(terms) * _MIN_ROWS_PER_TERM > len(sample):
        return "0e0"
    design = np.column_stack([arm.astype(float), *(column for _, column in terms)])
    means = np.average(design, axis=0, weights=weights)
    stds = np.sqrt(np.average((design - means) ** 2, axis=0, weights=weights)) + 1e-300
    design, target = (design - means) / stds, target - np.average(target, weights=weights)
    kept = np.flatnonzero(np.abs(_fit_terms(design, target, weights)[1][1:]) >= _MIN_T) + 1
    coefficients = _fit_terms(design[:, [0, *kept]], target, weights)[0][1:] / stds[kept]
    # Rounded so that the order of the rows cannot change them.
    fit = [
        f"({terms[index - 1][0]} - {render_double_literal(round_significant(means[index], 9))})"
        f" * {render_double_literal(round_significant(coefficient, 4))}"
        for index, coefficient in zip(kept, coefficients, strict=True)
    ]
    return f"least(greatest({render_balanced_sum(fit)}, -{MAX_FITTED_VALUE}), {MAX_FITTED_VALUE})" if fit else "0e0"
