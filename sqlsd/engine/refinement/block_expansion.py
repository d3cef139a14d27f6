"""The CTEs that group the rows of a block by their exact keys."""

from collections.abc import Mapping, Sequence

from sqlsd.backends.base import Relation
from sqlsd.engine.aggregation.filters import FilterTable
from sqlsd.engine.aggregation.scan_sql import ScanPlan
from sqlsd.engine.encoding.table import Unpivot
from sqlsd.engine.refinement.candidate_ranges import build_annotated_totals
from sqlsd.engine.refinement.config import RefinementConfig
from sqlsd.language.descriptions import Candidate, build_key_filter
from sqlsd.sqlgen.expressions import render_values_table
from sqlsd.sqlgen.templates import Columns, Cte, build_query, load_cte, render_template


def _build_parent_filters(parents: Mapping[int, Candidate]) -> tuple[FilterTable, Cte]:
    filters = FilterTable([build_key_filter(parent.description) for parent in parents.values()])
    ids = {"parent_id": list(parents), "replicate_id": [parent.replicate_id for parent in parents.values()]}
    return filters, Cte("parent_filters", render_values_table({**ids, **filters.columns}))


def _build_expanded_rows(
    config: RefinementConfig, requests: Cte, filters: FilterTable, columns: Columns, name: str | None = None
) -> Cte:
    return load_cte(
        "refinement/expanded_rows",
        name=name,
        requests=requests,
        filters=filters,
        row_columns=columns,
        encoded=config.table.relation,
        unpivot=Unpivot(config.column_indexes),
        has_replicates=config.table.has_replicates,
    )


def build_key_totals_ctes(config: RefinementConfig, plan: ScanPlan, parents: Mapping[int, Candidate]) -> list[Cte]:
    """Return the CTEs from `blocks_to_expand`, exclusive, to `key_totals`.

    Expanding per scan group takes more CTEs, and pays only where many parents expand the same large blocks.
    """
    table, cost_model, sums = config.table, config.table.cost_model, config.key_columns
    aggregates = table.render_aggregates(sums)
    if (
        config.strategy.has_local_bins
        or plan.parent_count < cost_model.min_parents_per_scan_group * len(plan.scans)
        or table.row_count * len(table.encoders) < cost_model.min_shared_value_count
    ):
        filters, parent_filters = _build_parent_filters(parents)
        requests = Cte("requests", "SELECT * FROM blocks_to_expand JOIN parent_filters USING (parent_id)")
        key_totals = load_cte("refinement/key_totals_by_parent", name="key_totals", aggregates=aggregates)
        return [parent_filters, requests, _build_expanded_rows(config, requests, filters, sums), key_totals]
    segments_sql = "SELECT * FROM blocks_to_expand JOIN parent_segments USING (parent_id)"
    group_blocks = "(SELECT DISTINCT group_id, block_id FROM segments_to_expand) AS group_blocks"
    requests = Cte("requests", f"SELECT * FROM {group_blocks} JOIN scan_groups USING (group_id)", True)
    columns = {"split_key": "filter_keys[split_position]", **{name: name for name in sums}}
    expanded_rows = _build_expanded_rows(config, requests, plan.filters, columns)
    return [
        plan.parent_segments,
        plan.scan_groups,
        Cte("segments_to_expand", segments_sql, materialized=True),
        requests,
        expanded_rows,
        Cte("segmented_rows", plan.render_segment_search(expanded_rows)),
        load_cte("refinement/key_totals_by_scan_group", name="key_totals", aggregates=aggregates),
    ]


def render_equal_width_query(config: RefinementConfig, parents: Sequence[Candidate], running_totals: Relation) -> str:
    """Return the query for the position of each equal-width cut point among the rows of its parent."""
    filters, parent_filters = _build_parent_filters(dict(enumerate(parents)))

    def expand_blocks(blocks: Cte, *columns: str) -> list[Cte]:
        multi_key_blocks = f"SELECT * FROM {blocks} JOIN parent_filters USING (parent_id) WHERE NOT is_single_key"
        requests = Cte(f"{blocks}_requests", multi_key_blocks)
        rows = _build_expanded_rows(config, requests, filters, {"row_size": "unpivoted_rows.size"}, f"{blocks}_rows")
        keys = render_template(
            "refinement/equal_width_block_keys", blocks=blocks, expanded_rows=rows, output_columns=columns
        )
        return [blocks, requests, rows, Cte(f"{blocks}_keys", keys)]

    cut_numbers = render_values_table({"cut_number": range(1, config.bin_count)})
    edge_blocks = load_cte(
        "refinement/bin_edge_blocks", materialized=True, bin_count=config.bin_count, cut_numbers=cut_numbers
    )
    ctes = [
        parent_filters,
        build_annotated_totals(config, running_totals, is_subset=False),
        Cte("ordered_blocks", "SELECT * FROM annotated_block_totals WHERE block_type = 'ordered'", True),
        *expand_blocks(load_cte("refinement/outermost_blocks", materialized=True)),
        *expand_blocks(edge_blocks, "cut_number", "edge", "preceding_size"),
    ]
    return build_query(ctes, render_template("refinement/equal_width_positions"))
