"""A measure's bound is at least the quality of every subgroup in its candidate range."""

import itertools

import numpy as np
import pytest

from sqlsd.problem.preparation import open_problem
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import render_template
from tests.support.tables import DESCRIPTORS, KIND_MEASURE_PAIRS, TARGETS, make_planted_table

ROW_COUNT, RANGE_COUNT, OPTIONAL_ROW_COUNT = 120, 30, 6
CASES = [
    (kind, measure, direction)
    for kind, measure in KIND_MEASURE_PAIRS
    for direction in (["high", "low", "both"] if TARGETS[kind].default_direction else [None])
]


def generate_range(rng, row_values):
    """Return the totals of a random range's subset and superset, its size limits, and all its subgroups' totals."""
    rows = rng.permutation(row_values)
    optional_rows, subset_size = rows[:OPTIONAL_ROW_COUNT], rng.choice([0, 1, 4, 12, 60, 110])
    subset = rows[OPTIONAL_ROW_COUNT:][:subset_size].sum(axis=0)
    totals = subset + np.array(list(itertools.product([0, 1], repeat=OPTIONAL_ROW_COUNT))) @ optional_rows
    min_size, max_size = np.sort(rng.integers(max(subset_size, 1), subset_size + OPTIONAL_ROW_COUNT + 1, 2))
    is_in_range = (min_size <= totals[:, 0]) & (totals[:, 0] <= max_size)
    return [*subset, *totals[-1], min_size, max_size], totals[is_in_range]


@pytest.mark.parametrize(("kind", "measure", "direction"), CASES)
def test_bound_is_at_least_every_quality_in_range(kind, measure, direction):
    table = make_planted_table(ROW_COUNT)
    if measure in ("rwcov", "lwnorm"):
        # Incomplete rankings have other formulas.
        table["third"] = table["third"].where(table.index % 5 > 0)
    settings = Settings(columns=DESCRIPTORS, measure=measure, direction=direction)
    with open_source(table, settings) as source, open_problem(source, TARGETS[kind], settings) as problem:
        encoded, sums = problem.encoded_table, problem.objective.all_sums
        query = f"SELECT {', '.join(sums)} FROM {encoded.relation} ORDER BY ALL"
        row_values, rng = np.array(encoded.backend.fetch(query)), np.random.default_rng(0)
        ranges, subgroup_totals = zip(*(generate_range(rng, row_values) for _ in range(RANGE_COUNT)), strict=True)
        names = [f"{scope}_{name}" for scope in ("subset", "superset") for name in sums]
        columns = dict(zip([*names, "range_min_size", "range_max_size"], np.array(ranges).T.tolist(), strict=True))
        bounds = encoded.backend.fetch(f"""
            SELECT {render_template("refinement/bound_with_tolerance")}
            FROM (
                SELECT range_index, {problem.objective.bound} AS raw_quality_bound
                FROM {render_values_table({"range_index": range(RANGE_COUNT), **columns})}
            )
            ORDER BY range_index""")
        totals = np.vstack(subgroup_totals).tolist()
        qualities = problem.compiler.evaluate([problem.fitted_target.quality], sums, totals)[:, 0]
    subgroup_bounds = np.repeat(bounds, [len(totals) for totals in subgroup_totals])
    is_defined = np.isfinite(qualities)
    assert np.isfinite(subgroup_bounds[is_defined]).mean() > 0.5
    assert (qualities[is_defined] <= subgroup_bounds[is_defined]).all()
