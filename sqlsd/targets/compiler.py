"""Compiles a fitted target's formulas to SQL over the columns that the engine totals.

A name in a formula is a sum or a statistic of the subgroup. A prefix selects another scope: `table_`,
`rest_` (the table without the subgroup), and in bounds `subset_` and `superset_`.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from sqlsd.engine.encoding.table import EncodedTable
from sqlsd.engine.refinement.config import Objective
from sqlsd.sqlgen.expressions import render_double_literal, render_values_table
from sqlsd.targets.base import DirectedMeasure, FittedTarget
from sqlsd.targets.formulas.intervals import Interval, UnboundedError, compute_tree_interval
from sqlsd.targets.formulas.parsing import parse_formula
from sqlsd.targets.formulas.sums import Statistic, Sum

_SCOPES = ("table", "rest", "subset", "superset")
# Exceeds every quality.
_TRIVIAL_BOUND = 1e300
# Maps the name of a column to SQL for its total over some set of rows.
type TotalRenderer = Callable[[str], str]


def _split_scope(scoped_name: str) -> tuple[str, str]:
    scope, _, name = scoped_name.partition("_")
    return (scope, name) if scope in _SCOPES else ("", scoped_name)


def _subtract_totals(whole: TotalRenderer, part: TotalRenderer) -> TotalRenderer:
    return lambda column: f"({whole(column)} - {part(column)})"


def get_all_sums(fitted: FittedTarget) -> dict[str, Sum]:
    return {"size": Sum(("1",), max_abs_term=1), **fitted.sums}


def render_row_values(fitted: FittedTarget) -> dict[str, str]:
    """Return by column the term that one of `fitted.rows` adds to its total."""
    return {
        column: f"CAST({limb} AS BIGINT) * weight"
        for name, sum_ in get_all_sums(fitted).items()
        for column, limb in zip(sum_.get_columns(name), sum_.limbs, strict=True)
    }


class FormulaCompiler:
    """Renders, bounds and evaluates formulas, with the table's totals as constants."""

    def __init__(self, fitted: FittedTarget, encoded_table: EncodedTable) -> None:
        self._fitted, self._backend, self._sums = fitted, encoded_table.backend, get_all_sums(fitted)
        self._definitions: dict[str, Sum | Statistic] = {**fitted.statistics, **self._sums}
        columns = list(render_row_values(fitted))
        aggregates = ", ".join(f"CAST(sum({column}) AS BIGINT)" for column in columns)
        (totals,) = self._backend.fetch(f"SELECT {aggregates} FROM {encoded_table.relation}")
        self.table_totals: dict[str, int] = dict(zip(columns, totals, strict=True))
        self._table_values = {name: sum_.compute_value(name, self.table_totals) for name, sum_ in self._sums.items()}
        (values,) = self.evaluate(list(fitted.statistics), columns, [totals])
        self._table_values |= dict(zip(fitted.statistics, values.tolist(), strict=True))

    def _get_total_renderer(self, scope: str) -> TotalRenderer:
        if scope == "table":
            return lambda column: f"({self.table_totals[column]})"
        return lambda column: f"{scope}_{column}" if scope else column

    def _bind(
        self,
        formula: str,
        render_total: TotalRenderer,
        sum_values: Mapping[str, str] | None = None,
    ) -> str:
        """`sum_values` overrides the subgroup's sums."""

        def resolve_name(scoped_name: str) -> str:
            scope, name = _split_scope(scoped_name)
            if scope == "table" and (value := self._table_values.get(name)) is not None:
                return "CAST(NULL AS DOUBLE)" if math.isnan(value) else render_double_literal(value)
            if scope == "rest":
                return self._bind(name, _subtract_totals(self._get_total_renderer("table"), render_total))
            if scope:
                return self.render(name, scope)
            if isinstance(definition := self._definitions[name], Statistic):
                return parse_formula(definition.formula).bind(resolve_name)
            return sum_values[name] if sum_values else definition.render_value(name, render_total)

        return parse_formula(formula).bind(resolve_name)

    def render(self, formula: str, scope: str = "") -> str:
        """Return SQL for the formula over the subgroup's columns, or over those with the prefix `scope`."""
        return self._bind(formula, self._get_total_renderer(scope))

    def compute_interval(self, formula: str, is_rest: bool = False) -> Interval:
        """Return the formula's interval over the subgroups of a candidate range, or over their complements."""
        table, smallest, largest = map(self._get_total_renderer, ("table", "subset", "superset"))
        sizes = ["range_min_size", "range_max_size"]
        if is_rest:
            smallest, largest = _subtract_totals(table, largest), _subtract_totals(table, smallest)
            sizes = [f"{self.table_totals['size']} - {size}" for size in reversed(sizes)]

        def resolve_name(scoped_name: str) -> Interval:
            scope, name = _split_scope(scoped_name)
            if scope == "table":
                return Interval.from_constant(self._table_values[name])
            if scope == "rest":
                return self.compute_interval(name, is_rest=True)
            if name == "size":
                return Interval(f"CAST({sizes[0]} AS DOUBLE)", f"CAST({sizes[1]} AS DOUBLE)", is_nonnegative=True)
            definition = self._definitions[name]
            if limit := definition.variation_limit:
                # The distances from the two ends add up to the variation at most.
                center = f"(({self._bind(name, smallest)} + {self._bind(name, largest)}) / 2)"
                variation = f"({self._bind(limit, largest)} - {self._bind(limit, smallest)})"
                return Interval.from_center(center, f"({variation} / 2)")
            if definition.is_nondecreasing:
                return Interval(self._bind(name, smallest), self._bind(name, largest), is_nonnegative=True)
            if isinstance(definition, Sum):
                raise UnboundedError
            return self.compute_interval(definition.formula, is_rest)

        return compute_tree_interval(parse_formula(formula).tree, resolve_name)

    def _render_bound(self, measure: DirectedMeasure) -> str:
        """Return SQL for an upper bound on the measure in a candidate range."""
        if not measure.is_bounded:
            return render_double_literal(_TRIVIAL_BOUND)
        if measure.argmax_totals:
            return self._bind(measure.formula, self._get_total_renderer(""), sum_values=measure.argmax_totals)
        try:
            return self.render(measure.bound) if measure.bound else self.compute_interval(measure.formula).high
        except UnboundedError:
            return render_double_literal(math.inf)

    def _find_dependencies(self, formulas: Iterable[str], with_limits: bool = False) -> set[str]:
        """Return the sums and statistics that the formulas read, directly or not, outside the table's scope."""
        names: set[str] = set()
        pending = list(formulas)
        while pending:
            scoped_names = map(_split_scope, parse_formula(pending.pop()).names)
            for name in {name for scope, name in scoped_names if scope != "table"} - names:
                names.add(name)
                if isinstance(definition := self._definitions[name], Statistic):
                    pending.append(definition.formula)
                if with_limits and definition.variation_limit:
                    pending.append(definition.variation_limit)
        return names

    def find_columns(self, formulas: Iterable[str], bounded: Iterable[str] = ()) -> list[str]:
        """Return the columns needed to evaluate `formulas` and to evaluate and bound `bounded`, the size first."""
        names = {"size"} | self._find_dependencies(formulas) | self._find_dependencies(bounded, with_limits=True)
        return [column for name, sum_ in self._sums.items() if name in names for column in sum_.get_columns(name)]

    def build_objective(self) -> Objective:
        fitted = self._fitted
        evaluated = [*fitted.reported, fitted.deviation, *fitted.detail_formulas, fitted.contrast_z or "size"]
        bounded = [measure.formula for measure in fitted.directed_measures]
        columns = self.find_columns(evaluated, bounded)
        limits = self._sums.keys() & {definition.variation_limit for definition in self._definitions.values()}
        limits -= self._find_dependencies([*evaluated, *bounded, "size"])
        variation_columns = {column for name in limits for column in self._sums[name].get_columns(name)}
        return Objective(
            sums=[column for column in columns if column not in variation_columns],
            variation_sums=[column for column in columns if column in variation_columns],
            quality=self.render(fitted.quality),
            bound=f"greatest({', '.join(map(self._render_bound, fitted.directed_measures))})",
        )

    def evaluate(self, formulas: Sequence[str], columns: Sequence[str], totals: Sequence[Sequence[int]]) -> np.ndarray:
        """Return a row of values for each row of `totals`, which follows `columns`. An undefined value is NaN."""
        if not len(totals) or not formulas:
            return np.empty((len(totals), len(formulas)))
        values = dict(zip(columns, zip(*totals, strict=True), strict=True))
        subgroups = render_values_table({"row_index": range(len(totals)), **values})
        selected = ", ".join(f"CAST({self.render(formula)} AS DOUBLE)" for formula in formulas)
        rows = self._backend.fetch(f"SELECT {selected} FROM {subgroups} AS subgroups ORDER BY row_index")
        return np.array(rows, dtype=float)
