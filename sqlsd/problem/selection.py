"""Which of the source's rows are mined, and which of its columns describe them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlsd.backends.base import Backend
from sqlsd.errors import Error, OptionError, QueryError, SourceError, TargetError
from sqlsd.language.parsing import find_used_columns, parse_row_expression
from sqlsd.language.types import Descriptor, attach_metadata, build_not_null, get_metadata, get_type_kind
from sqlsd.problem.column_screening import find_code_columns, screen_columns
from sqlsd.problem.literals import resolve_literals
from sqlsd.settings import Settings
from sqlsd.sources.dispatch import SourceSession
from sqlsd.targets.base import Target
from sqlsd.utils.names import find_name

MAX_COLUMN_COUNT = 5000
MAX_TOTAL_WEIGHT = 10**13


@dataclass(frozen=True)
class Selection:
    # The rows that meet `where` and have a target, with all the source's columns.
    rows: exp.Select
    types: Mapping[str, exp.DataType]
    # Bound to the source's columns.
    target: Target | None
    target_inputs: list[exp.Expr]
    weight: exp.Expr
    where: exp.Expr | None
    row_count: int
    # These two are sums of weights.
    size: int
    size_without_target: int


def _fetch_types(
    source: SourceSession, expressions: list[exp.Expr], parameter: str, error: type[Error] = OptionError
) -> list[exp.DataType]:
    if any(tree.find(exp.AggFunc, exp.Window, exp.Rand) for tree in expressions if not tree.find(exp.Query)):
        raise error(
            f"{parameter} must depend on its own row alone. Compute aggregates, windows and samples in `query`."
        )
    aliases = (expression.as_(f"t{index}") for index, expression in enumerate(expressions))
    try:
        return list(source.backend.fetch_types(source.build_query().select(*aliases, append=False)).values())
    except QueryError as cause:
        raise error(f"{parameter} cannot be computed. {cause}") from cause


def _bind_subqueries(source: SourceSession, expression: exp.Expr) -> exp.Expr:
    """Return `expression` for use outside the WITH clause of `Selection.rows`, which defines `source`."""
    if all(cte.alias.lower() != "source" for cte in expression.find_all(exp.CTE)):
        for table in list(expression.find_all(exp.Table)):
            if table.name.lower() == "source" and not table.db:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                table.set("this", exp.to_identifier(source.relation.name))
    return expression


def parse_conditions(
    source: SourceSession, texts: list[str], types: Mapping[str, exp.DataType], parameter: str
) -> list[exp.Expr]:
    """Parse Boolean expressions over the source's columns. `parameter` names them in errors."""
    conditions = [parse_row_expression(text, types, source.backend.dialect, parameter) for text in texts]
    for text, data_type in zip(texts, _fetch_types(source, conditions, parameter), strict=True):
        if get_type_kind(data_type) != "boolean":
            raise OptionError(f"{parameter} must be a condition, such as age >= 18, not: {text}")
    return resolve_literals(source, conditions, types)


def _parse_weight(source: SourceSession, rows: exp.Select, text: str, names: Iterable[str]) -> exp.Expr:
    weight = parse_row_expression(text, names, source.backend.dialect, "weight")
    (data_type,) = _fetch_types(source, [weight], "weight")
    if get_type_kind(data_type) != "number":
        raise OptionError(f"weight must be a number, but the type of {text} is {data_type.sql('duckdb')}.")
    value = exp.paren(weight)
    violations = {
        "missing": exp.paren(build_not_null(weight, data_type)).is_(exp.true()).not_(),
        "negative": value < 0,
        f"above {MAX_TOTAL_WEIGHT:,}": value > MAX_TOTAL_WEIGHT,
        "not a whole number": value.neq(exp.Floor(this=weight.copy())),
    }
    counts = (exp.Count(this=exp.case().when(condition, "1")) for condition in violations.values())
    for violation, count in zip(violations, source.backend.fetch(rows.select(*counts, append=False))[0], strict=True):
        if count:
            raise OptionError(f"weight counts rows, but {text} is {violation} in {count:,} of them.")
    return _bind_subqueries(source, exp.cast(weight, "BIGINT"))


def _reject_division_by_weight(inputs: list[exp.Expr], weight_names: set[str], names: Iterable[str]) -> None:
    """A rate per segment is one observation, but `weight` would count it as that many identical ones."""
    for division in (node for tree in inputs for node in tree.find_all(exp.Div)):
        if weight_names and find_used_columns(division.right, names) == weight_names:
            raise OptionError(
                "The target divides by `weight`, so its rows are segments and not copies. Leave out `weight`, and use "
                f"the target sum({division.left.unnest().sql('duckdb')}) / sum({', '.join(sorted(weight_names))})."
            )


def select_rows(source: SourceSession, target: Target | None, settings: Settings) -> Selection:
    backend, rows = source.backend, source.build_query()
    types = backend.fetch_types(rows)
    for name in types.keys() & source.column_metadata.keys():
        types[name] = attach_metadata(types[name], source.column_metadata[name])
    inputs: list[exp.Expr] = []
    has_target: exp.Expr = exp.true()
    if target := target and target.bind_columns(types, backend.dialect):
        inputs = [
            _bind_subqueries(source, parse_row_expression(text, types, backend.dialect, "The target", TargetError))
            for text in target.get_expressions()
        ]
        has_target = target.build_presence_filter(inputs, _fetch_types(source, inputs, "The target", TargetError))
    where = parse_conditions(source, [settings.where], types, "where")[0] if settings.where else None
    rows = rows.where(where) if where else rows
    weight: exp.Expr = exp.Literal.number(1)
    if settings.weight:
        weight = _parse_weight(source, rows, settings.weight, types)
        rows = rows.where(weight > 0)
        _reject_division_by_weight(inputs, find_used_columns(weight, types), types)
    aggregates = (
        exp.Sum(this=weight.copy()),
        exp.Sum(this=exp.case().when(has_target, weight).else_("0")),
        exp.Count(this=exp.case().when(has_target, "1")),
    )
    ((total_size, size, row_count),) = backend.fetch(rows.select(*aggregates, append=False))
    if not total_size:
        raise SourceError(f"No row meets the condition {settings.where}" if where else "The source has no rows.")
    if size < 2 and target:
        raise TargetError(f"{'Only one' if size else 'No'} row has a target, so there is nothing to compare.")
    if size > MAX_TOTAL_WEIGHT:
        raise OptionError(f"The weights add up to {size:,}, and can be {MAX_TOTAL_WEIGHT:,} at most.")
    rows = rows.where(has_target) if size < total_size else rows
    return _declare_labels(
        backend, Selection(rows, types, target, inputs, weight, where, row_count, size, total_size - size), settings
    )


def _resolve_names(names: Iterable[str], types: Mapping[str, exp.DataType]) -> set[str]:
    by_lowercase = {name.lower(): name for name in types}
    return {
        name if name in types else by_lowercase.get(name.lower()) or find_name(name, types, "column") for name in names
    }


def _declare_labels(backend: Backend, selection: Selection, settings: Settings) -> Selection:
    """Mark the numeric columns in `categorical` as labels, or by default those that hold codes."""
    types, inputs = dict(selection.types), [*selection.target_inputs, selection.weight]
    excluded = _resolve_names(settings.exclude or (), types) | {
        name for tree in inputs for name in find_used_columns(tree, types)
    }
    numeric = [
        name for name, data_type in types.items() if get_type_kind(data_type) == "number" and name not in excluded
    ]
    if settings.categorical is not None:
        names = list(_resolve_names(settings.categorical, types).intersection(numeric))
    else:
        ordered = (
            name for name in numeric if not (get_metadata(types[name]).levels or get_metadata(types[name]).label_count)
        )
        names = find_code_columns(backend, selection.rows, ordered if settings.prune else (), selection.size)
    for name in names:
        # Only a target's number of labels matters.
        types[name] = attach_metadata(types[name], replace(get_metadata(types[name]), label_count=1, levels=()))
    return replace(selection, types=types)


def find_skip_reasons(backend: Backend, selection: Selection, settings: Settings) -> dict[str, str]:
    """Return the reason for each column that is not a descriptor."""
    types = selection.types
    listed_names = types if settings.columns is None else _resolve_names(settings.columns, types)
    names_by_reason = {
        "target": {name for tree in selection.target_inputs for name in find_used_columns(tree, types)},
        "weight": find_used_columns(selection.weight, types),
        "excluded": _resolve_names(settings.exclude or (), types),
        "not listed": types.keys() - listed_names,
        "nested": {name for name, data_type in types.items() if data_type.this in exp.DataType.NESTED_TYPES},
        "unsupported type": {name for name, data_type in types.items() if get_type_kind(data_type) == "other"},
    }
    reasons = {name: reason for reason, names in reversed(names_by_reason.items()) for name in names}
    remaining = {name: data_type for name, data_type in types.items() if name not in reasons}
    if len(remaining) > MAX_COLUMN_COUNT:
        raise SourceError(
            f"sqlsd mines up to {MAX_COLUMN_COUNT:,} columns, not {len(remaining):,}. Pick with `columns`."
        )
    if settings.columns is None:
        reasons |= screen_columns(backend, selection.rows, remaining, selection.weight, selection.size)
    return {name: reasons[name] for name in types if name in reasons}


def list_used_columns(selection: Selection, skipped: Mapping[str, str]) -> list[str]:
    """Return the columns whose values may appear in notes: descriptors, the target's and the weight's."""
    return [name for name in selection.types if skipped.get(name) in (None, "target", "weight")]


def build_descriptors(selection: Selection, skipped: Mapping[str, str], with_parts: bool) -> list[Descriptor]:
    descriptors = [
        Descriptor.from_column(name, data_type) for name, data_type in selection.types.items() if name not in skipped
    ]
    if not descriptors:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(skipped.items())[:12])
        raise SourceError(f"No column is left to describe subgroups with ({reasons}).")
    return [part for column in descriptors for part in [column, *(column.list_date_parts() if with_parts else ())]]
