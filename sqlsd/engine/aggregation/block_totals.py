"""The first query of a level: each parent's totals and running totals by block."""

from collections.abc import Collection, Sequence

from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.engine.encoding.table import Unpivot
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import Cte, build_query, load_cte, render_template


def build_block_totals_ctes(plan: ScanPlan, sums: Sequence[str], column_indexes: Sequence[int]) -> list[Cte]:
    """Return the CTEs up to `parent_block_totals`."""
    table, profile = plan.table, plan.table.backend.profile
    block_columns = [f"b{index}" for index in column_indexes]
    is_unpivoted = not profile.has_cheap_scans or len(block_columns) > table.cost_model.max_grouping_set_count
    unpivot = Unpivot(column_indexes)
    columns = {"block_ids": unpivot.block_ids} if is_unpivoted else {name: name for name in block_columns}
    # One thread would unpivot all rows of a short table, unless they are materialized first.
    materialized = (is_unpivoted and table.row_count <= profile.rows_per_task) or None
    ctes, scanned_rows = plan.build_scan_ctes(columns | {name: name for name in sums}, True, materialized)
    segment_totals = load_cte(
        "aggregation/segment_totals",
        inputs=scanned_rows,
        positions=is_unpivoted and unpivot.positions,
        block_columns=block_columns,
        aggregates=table.render_aggregates(sums),
    )
    return [*ctes, *scanned_rows, segment_totals, load_cte("aggregation/parent_block_totals", sums=sums)]


def render_running_totals_query(
    plan: ScanPlan,
    sums: Sequence[str],
    variation_sums: Collection[str],
    column_indexes: Sequence[int],
    is_dense: bool,
) -> str:
    """Return the query. Those of `sums` that are `variation_sums` need no running totals."""
    blocks, ctes = plan.table.blocks.relation, build_block_totals_ctes(plan, sums, column_indexes)
    if is_dense:
        parents = render_values_table({"parent_id": range(plan.parent_count)})
        ctes.append(load_cte("aggregation/dense_parent_block_totals", sums=sums, parents=parents, blocks=blocks))
    select = render_template(
        "aggregation/running_totals",
        sums=[name for name in sums if name not in variation_sums],
        variation_sums=[name for name in sums if name in variation_sums],
        block_totals=ctes[-1],
        blocks=blocks,
        column_count=len(plan.table.encoders),
    )
    return build_query(ctes, select)
