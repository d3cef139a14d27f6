"""A search by a measure prunes by bounds, which must not lose a refinement."""

import math
import operator
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sqlsd.backends.duckdb.backend import DuckDBBackend
from sqlsd.engine.aggregation.filters import FilterTable, render_key_predicate
from sqlsd.engine.refinement.batch import open_refinement_batch
from sqlsd.engine.refinement.config import TopKRequest
from sqlsd.language.descriptions import Condition, Operator, build_key_filter
from sqlsd.problem.preparation import open_problem
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import open_source
from sqlsd.sqlgen.expressions import render_double_literal, render_values_table
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table


def find_all_refinements(config, parents, request):
    with open_refinement_batch(config, parents) as batch:
        return batch.find_best(request)


@pytest.mark.parametrize("kind", TARGETS)
def test_bound_keeps_every_refinement_above_cutoff(kind, monkeypatch):
    for name in ("_DETERMINISTIC_BLOCK_COUNT", "_EXPENSIVE_BLOCK_COUNT"):
        monkeypatch.setattr(f"sqlsd.problem.preparation.{name}", 12)
    options = Settings(columns=DESCRIPTORS, strategy="lbfa")
    table = make_planted_table()
    table["level"] += np.random.default_rng(0).integers(0, 4, len(table)) / 4
    with open_source(table, options) as source, open_problem(source, TARGETS[kind], options) as problem:
        config = problem.build_refinement_config(options)
        assert config.has_extended_conditions
        assert config.expands_blocks
        unbounded = replace(config, objective=replace(config.objective, bound=render_double_literal(math.inf)))
        level_one = find_all_refinements(unbounded, [problem.root], TopKRequest(None, 10))
        parents = [problem.root, *(parent for parent in level_one if parent.size > 150)][::20]
        expected = find_all_refinements(unbounded, parents, TopKRequest(None, 10))
        assert any(candidate.depth == 2 for candidate in expected)
        for cutoff in np.quantile([candidate.quality for candidate in expected], [0, 0.5, 0.9, 1], method="lower"):
            actual = find_all_refinements(config, parents, TopKRequest(None, 10, quality_cutoffs={0: cutoff}))
            assert actual == [candidate for candidate in expected if candidate.quality >= cutoff]


KEYS = [-math.inf, -1.0, 0.0, 1.0, 2.0, 3.0, math.inf, math.nan]
REFERENCE_OPERATORS = {
    Operator.GREATER_EQUAL: operator.ge,
    Operator.GREATER: operator.gt,
    Operator.LESS_EQUAL: operator.le,
    Operator.EQUAL: operator.eq,
    Operator.NOT_EQUAL: operator.ne,
}


@st.composite
def draw_condition(draw):
    operator_ = draw(st.sampled_from(Operator))
    key_count = 1 if operator_ in REFERENCE_OPERATORS else draw(st.integers(2, 4)) * (operator_ == Operator.IN)
    keys = draw(st.sets(st.sampled_from(KEYS[1:-2]), min_size=key_count, max_size=key_count))
    return Condition(draw(st.integers(0, 1)), operator_, tuple(sorted(keys)))


def matches_condition(row, condition):
    key = row[condition.column_index]
    if math.isnan(key) or condition.operator in (Operator.IS_NULL, Operator.IS_NOT_NULL):
        return condition.operator == (Operator.IS_NULL if math.isnan(key) else Operator.IS_NOT_NULL)
    if condition.operator == Operator.IN:
        return key in condition.keys
    return REFERENCE_OPERATORS[condition.operator](key, condition.keys[0])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(draw_condition(), max_size=3, unique=True), min_size=1, max_size=5))
def test_inline_and_table_filters_match_operator_definitions(condition_lists):
    descriptions = [tuple(sorted(conditions)) for conditions in condition_lists]
    rows = [(first, second) for first in KEYS for second in KEYS]
    table = render_values_table({"row_id": range(len(rows)), "v0": [r[0] for r in rows], "v1": [r[1] for r in rows]})
    filters = FilterTable([build_key_filter(description) for description in descriptions])
    filter_rows = render_values_table({"filter_id": range(len(descriptions)), **filters.columns})
    expected = [
        (filter_id, row_id)
        for filter_id, description in enumerate(descriptions)
        for row_id, row in enumerate(rows)
        if all(matches_condition(row, condition) for condition in description)
    ]
    inline_query = " UNION ALL ".join(
        f"SELECT {filter_id}, row_id FROM {table} WHERE {render_key_predicate(description)}"
        for filter_id, description in enumerate(descriptions)
    )
    join_query = f"""SELECT filter_id, row_id FROM (SELECT *, {filters.keys} AS filter_keys FROM {table})
        JOIN {filter_rows} ON {filters.match_sql}"""
    with DuckDBBackend(threads=1) as backend:
        assert sorted(backend.fetch(inline_query)) == expected
        assert sorted(backend.fetch(join_query)) == expected
