import jinja2
import numpy as np
import pytest
import sqlglot
from sqlglot import exp

import sqlsd
from sqlsd.engine.cost_model import ACTIVE_COST_MODEL, CostModel
from sqlsd.sqlgen.templates import SQL_DIRECTORY, render_template
from tests.support.tables import DESCRIPTORS, TARGETS, make_planted_table

TEMPLATE_PATHS = sorted(SQL_DIRECTORY.rglob("*.sql"))


@pytest.mark.parametrize("parameters", [{}, {"rows": "t", "column": "x0", "min_size": 1, "max_size": 2}])
def test_render_template_rejects_missing_and_unused_parameters(parameters):
    with pytest.raises(TypeError, match=r"takes \['column', 'min_size', 'rows'\]"):
        render_template("encoding/nominal_dictionary", **parameters)


@pytest.mark.parametrize("path", TEMPLATE_PATHS, ids=lambda path: path.stem)
def test_template_starts_with_comment(path):
    assert path.read_text("utf-8").startswith("-- ")


def list_strings(value):
    if isinstance(value, str):
        return [value]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else []
    return [text for item in items for text in list_strings(item)]


def test_templates_parse_alone_and_take_only_expressions(monkeypatch):
    """A keyword, a join or a fragment with a leading comma does not parse as an expression."""
    calls, render = {}, jinja2.Template.render

    def record_call(template, parameters):
        sql = render(template, parameters)
        calls[sql] = parameters
        return sql

    monkeypatch.setattr(jinja2.Template, "render", record_call)
    table = make_planted_table()
    table.loc[::7, "noise"] = None
    table["level"] += np.random.default_rng(0).random(len(table))
    runs = [
        ("binary", {"permutations": 1}),
        ("binary", {"prune": False, "strategy": "lxfb", "search": "complete"}),
        ("numeric", {"prune": False, "strategy": "gbfa", "binning": "width", "search": "cbss"}),
        ("change", {}),
        ("distribution", {}),
    ]
    alternative_plans = CostModel(min_inline_scan_row_count=0, min_parents_per_scan_group=0, min_shared_value_count=0)
    for cost_model in (CostModel(), alternative_plans):
        with ACTIVE_COST_MODEL.set(cost_model):
            for kind, options in runs:
                sqlsd.discover(table, TARGETS[kind], columns=DESCRIPTORS, depth=2, width=3, top=3, **options)

    first_lines = {sql.partition("\n")[0] for sql in calls}
    assert len(first_lines) >= 0.8 * len(TEMPLATE_PATHS)
    for sql in calls:
        assert isinstance(sqlglot.parse_one(sql, read="duckdb"), exp.Query)
    for text in {text for parameters in calls.values() for text in list_strings(parameters)}:
        assert sqlglot.parse_one(text, read="duckdb", into=exp.Condition), text
