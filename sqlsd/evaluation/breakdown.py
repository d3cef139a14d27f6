"""Evaluates every group of some columns, without a search."""

from collections.abc import Sequence

from sqlglot import exp

from sqlsd.errors import OptionError
from sqlsd.evaluation.predicates import evaluate_predicates
from sqlsd.evaluation.run_spec import RunSpec
from sqlsd.language.descriptions import Operator
from sqlsd.language.predicates import Clause, format_description, render_predicate
from sqlsd.language.types import FLOATS, Descriptor, build_not_null, get_type_kind
from sqlsd.problem.selection import select_rows
from sqlsd.results.schema import ResultTables
from sqlsd.sources.dispatch import SourceSession
from sqlsd.utils.names import find_name

MAX_GROUP_COUNT = 1000


def _list_groups(source: SourceSession, run_spec: RunSpec, names: Sequence[str]) -> list[list[Clause]]:
    """Return each group's conditions, in the order of the values. NULL and NaN are one group, the last."""
    selection = select_rows(source, run_spec.target, run_spec.settings)
    names = list(dict.fromkeys(find_name(name, selection.types, "column") for name in names))
    descriptors = [Descriptor.from_column(name, selection.types[name]) for name in names]
    if unsupported := [d.name for d in descriptors if get_type_kind(d.type) == "other"]:
        raise OptionError(f'by cannot group "{unsupported[0]}", whose type is not a number, a time or text.')
    aliases = [f"value_{index}" for index in range(len(names))]
    values = (exp.case().when(build_not_null(d.expression, d.type), d.expression) for d in descriptors)
    groups = selection.rows.select(*map(exp.alias_, values, aliases, strict=True), append=False).distinct()
    with source.backend.create_view("groups", groups) as view:
        texts = ", ".join(f"CAST({alias} AS VARCHAR)" for alias in aliases)
        order = ", ".join(f"{alias} NULLS LAST" for alias in aliases)
        rows = source.backend.fetch(f"SELECT {texts} FROM {view} ORDER BY {order} LIMIT {MAX_GROUP_COUNT + 1}")
    if len(rows) > MAX_GROUP_COUNT:
        raise OptionError(
            f"by gives more than {MAX_GROUP_COUNT:,} groups. Bin the values in `query`, or use `discover`."
        )

    def build_clause(descriptor: Descriptor, text: str | None) -> Clause:
        if text is None:
            return Clause(descriptor, Operator.IS_NULL, (), descriptor.type.this in FLOATS, source.backend.sql_dialect)
        text = text.removesuffix(".0") if descriptor.type.this in FLOATS else text
        return Clause(descriptor, Operator.EQUAL, (text,), False, source.backend.sql_dialect)

    return [list(map(build_clause, descriptors, row, strict=True)) for row in rows]


def compute_breakdown(run_spec: RunSpec, names: Sequence[str]) -> ResultTables:
    with run_spec.open() as source:
        groups = _list_groups(source, run_spec, names)
        tables = evaluate_predicates(source, run_spec, list(map(render_predicate, groups)))
    tables.frames["subgroups"]["description"] = list(map(format_description, groups))
    return tables
