"""One level of the default search, in one query: the conditions that add the most merit to some parents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlsd.engine.aggregation.block_totals import build_block_totals_ctes
from sqlsd.engine.aggregation.subgroup_totals import plan_scans
from sqlsd.findings.costs import DescriptionCosts
from sqlsd.findings.residuals import Residuals
from sqlsd.language.descriptions import Condition, Description, Operator, add_conditions
from sqlsd.settings import MIN_FINDING_SIZE
from sqlsd.sqlgen.expressions import Numbers, render_double_literal, render_values_table
from sqlsd.sqlgen.templates import Cte, build_query, load_cte, render_template

# As in sql/findings/block_conditions.sql.
_FORM_IDS = {
    Operator.LESS_EQUAL: [0],
    Operator.GREATER_EQUAL: [1],
    Operator.IN: [4, 5],
    Operator.EQUAL: [6],
    Operator.NOT_EQUAL: [7],
    Operator.IS_NULL: [10],
    Operator.IS_NOT_NULL: [11],
}
# A nominal value's mean residual is shrunk as if it had this many more rows at zero.
_PRIOR_SIZE = 10
# On a wider table, a query returns only the best rows.
_MAX_UNLIMITED_COLUMN_COUNT, _MIN_ROW_LIMIT = 25, 200
_MAX_ROOT_COUNT = 10


class Status(IntEnum):
    FINDING = 0
    OVERSIZED = 1
    PARENT_ONLY = 2
    BELOW_MIN_SIZE = 3


class Refinement(NamedTuple):
    description: Description = ()
    replicate_id: int = 0
    # The score in which it deviates most, by which its refinements form sets of values.
    score_index: int = 0
    merit: float = -np.inf
    size: int = 0
    status: Status = Status.PARENT_ONLY
    # Each score's total residual, in standard deviations.
    residuals: np.ndarray | None = None
    # The index of its parent in the query, and the column of its last condition, or -1 if it is that parent.
    parent_index: int = 0
    column_index: int = -1

    def get_sort_key(self) -> tuple[float, int, int, Description]:
        return -self.merit, len(self.description), -self.size, self.description


@dataclass(frozen=True)
class LevelQuery:
    residuals: Residuals
    costs: DescriptionCosts
    min_size: int
    # A larger subgroup is a finding only if it is the simplification of a smaller one.
    max_size: int
    # With less, a subgroup can only be a parent.
    min_deviation: float
    _cache: dict[tuple, list[Refinement]] = field(default_factory=dict, init=False)

    @cached_property
    def _condition_costs(self) -> str:
        rows = [
            (index, form_id, count, int(operator), self.costs.get_condition_cost(index, operator, count), penalty)
            for index, operator, count in self.costs.iterate_offered_conditions()
            for penalty in [self.costs.get_condition_penalty(operator, count)]
            for form_id in _FORM_IDS[operator]
        ]
        names = ("column_index", "form_id", "value_count", "operator_id", "cost", "complexity")
        return render_values_table(dict(zip(names, zip(*rows, strict=True), strict=True)))

    def _render_category_order(self) -> str:
        """Return the sort key of nominal values. A value that does not deviate by itself joins no set."""
        residual = f"([{', '.join(self.residuals.render_residuals())}])[score_index + 1]"
        return (
            f"(CASE WHEN {self.residuals.render_deviation()} > 0 THEN {residual} ELSE 0 END / (weight + {_PRIOR_SIZE}))"
        )

    def list_roots(self, replicate_id: int) -> list[Refinement]:
        """Return the whole table as a parent, once for each score by which sets of values are formed."""
        score_count = len(self.residuals.model.table_means) if self.residuals.table.blocks.multiclass_columns else 1
        return [Refinement((), replicate_id, index) for index in range(min(score_count, _MAX_ROOT_COUNT))]

    def find_refinements(self, parents: Sequence[Refinement]) -> list[Refinement]:
        """Return the parents themselves, and their best refinement by each column, with the highest merit first."""
        if missing := list({parent[:3]: parent for parent in parents if parent[:3] not in self._cache}.values()):
            refinements = self._fetch_refinements(missing)
            self._cache.update({parent[:3]: [] for parent in missing})
            for refinement in refinements:
                self._cache[missing[refinement.parent_index][:3]].append(refinement)
        refinements = [r._replace(parent_index=i) for i, parent in enumerate(parents) for r in self._cache[parent[:3]]]
        return sorted(refinements, key=lambda refinement: (refinement.get_sort_key(), refinement[-2:]))

    def _fetch_refinements(self, parents: Sequence[Refinement]) -> list[Refinement]:
        residuals, costs, table = self.residuals, self.costs, self.residuals.table
        sums, has_rare_values = table.target_columns, table.blocks.has_rare_values
        parent_columns: dict[str, Numbers] = {
            "parent_id": range(len(parents)),
            "replicate_id": [parent.replicate_id for parent in parents],
            "score_index": [parent.score_index for parent in parents],
            "parent_cost": [float(costs.compute_cost(parent.description, added_count=1)) for parent in parents],
            "parent_divisor": [costs.compute_divisor(parent.description) for parent in parents],
        }
        plan = plan_scans(table, [(parent.replicate_id, parent.description) for parent in parents])
        ctes = [
            Cte("parents", render_values_table(parent_columns)),
            *build_block_totals_ctes(plan, sums, costs.column_indexes),
            load_cte(
                "findings/ranked_blocks",
                materialized=True,
                sums=sums,
                blocks=table.blocks.relation,
                column_count=len(table.encoders),
                score_columns=residuals.render_score_columns(),
                category_order=self._render_category_order(),
                has_rare_values=has_rare_values,
            ),
            load_cte(
                "findings/block_conditions",
                sums=sums,
                condition_costs=self._condition_costs,
                first_column_index=costs.column_indexes[0],
                has_rare_values=has_rare_values,
            ),
            load_cte(
                "findings/best_conditions",
                materialized=True,
                score_columns=residuals.render_score_columns(),
                gain=residuals.render_gain(),
                priority=residuals.render_priority(),
                deviation=residuals.render_deviation(),
                has_valid_sign=residuals.render_sign_test(),
                smallest_size=min(self.min_size, MIN_FINDING_SIZE),
                table_size=residuals.table_size,
                min_size=self.min_size,
                max_size=self.max_size,
                min_deviation=render_double_literal(self.min_deviation),
                row_limit=len(costs.column_indexes) > _MAX_UNLIMITED_COLUMN_COUNT
                and max(_MIN_ROW_LIMIT, 10 * len(parents)),
            ),
        ]
        select = render_template("findings/best_refinements", sums=sums, set_operator_id=int(Operator.IN))
        refinements = []
        for (
            parent_index,
            column_index,
            operator_id,
            key,
            set_keys,
            status,
            gain,
            priority,
            *totals,
        ) in table.backend.fetch(build_query(ctes, select)):
            description, replicate_id = parents[parent_index][:2]
            if operator_id >= 0:
                keys = sorted(set_keys or [key]) if operator_id < Operator.IS_NULL else ()
                description = add_conditions(description, Condition(column_index, Operator(operator_id), tuple(keys)))
            merit, scores = costs.compute_merit(description, gain, priority), residuals.compute_residuals(totals)
            measures = int(np.abs(scores).round(6).argmax()), merit, totals[0], Status(status), scores
            refinements.append(Refinement(description, replicate_id, *measures, parent_index, column_index))
        return refinements
