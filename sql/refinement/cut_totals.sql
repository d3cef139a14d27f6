-- One row per range condition. Until its block is expanded, the condition is known to cover at least the subset
-- totals and at most the superset totals. In a block of one key the two are equal, and `block_id` is NULL.
{% set covers_cut_key = "NOT is_lower" if is_strict else "TRUE" %}
SELECT parent_id, column_index, is_lower, cut_number, position_in_block, cut_key
    , CASE WHEN NOT is_single_key THEN block_id END AS block_id
{% for sum in sums %}
    , full_blocks_{{ sum }} + CASE WHEN is_single_key AND {{ covers_cut_key }} THEN {{ sum }} ELSE 0 END AS subset_{{ sum }}
    , full_blocks_{{ sum }} + CASE WHEN {{ covers_cut_key }} OR NOT is_single_key THEN {{ sum }} ELSE 0 END AS superset_{{ sum }}
    , nonnull_{{ sum }}
{% endfor %}
FROM cut_points
