"""The rows to mine, projected to the descriptors x0, x1, ..., the target's inputs t0, t1, ..., and `weight`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlglot import exp

from sqlsd.backends.base import Backend, Relation, RelationSql, Workload
from sqlsd.engine.cost_model import ACTIVE_COST_MODEL, CostModel
from sqlsd.language.types import Descriptor
from sqlsd.sqlgen.templates import render_template


@dataclass(frozen=True)
class InputTable:
    backend: Backend
    cost_model: CostModel
    relation: Relation
    descriptors: Sequence[Descriptor]
    target_types: Sequence[exp.DataType]
    workload: Workload
    # The sum of the weights.
    size: int

    @property
    def row_count(self) -> int:
        return self.workload.row_count


@contextmanager
def open_input_table(
    backend: Backend,
    rows: exp.Select,
    descriptors: Sequence[Descriptor],
    target_inputs: Sequence[exp.Expr],
    weight: exp.Expr,
    row_count: int,
    size: int,
    more_columns: Mapping[str, exp.Expr],
) -> Iterator[InputTable]:
    """Project `rows` in a session that suits their number. The relations of that session end with it."""
    columns = {f"x{index}": descriptor.expression for index, descriptor in enumerate(descriptors)}
    target_columns = {f"t{index}": expression for index, expression in enumerate(target_inputs)}
    columns |= target_columns | {"weight": weight, **more_columns}
    query = rows.select(*(expression.as_(name) for name, expression in columns.items()), append=False)
    cost_model, workload = ACTIVE_COST_MODEL.get(), Workload(row_count, len(columns))
    with backend.open_session(workload) as session:
        is_copied = workload.value_count <= cost_model.max_copied_value_count
        relation = (session.materialize if is_copied else session.create_view)("input_rows", query)
        target_types = session.fetch_types(f"SELECT {', '.join(target_columns)} FROM {relation}")
        yield InputTable(session, cost_model, relation, descriptors, [*target_types.values()], workload, size)


@dataclass(frozen=True)
class Lookup:
    """A relation of which at most one row meets `condition`, and the columns that it adds to an input row."""

    relation: Relation
    condition: str
    columns: Mapping[str, str]


def render_with_lookups(rows: RelationSql, *lookups: Lookup | None) -> RelationSql:
    if not any(lookups):
        return rows
    return f"(\n{render_template('encoding/joined_lookups', rows=rows, lookups=[*filter(None, lookups)])})"
