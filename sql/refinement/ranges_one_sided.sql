-- One row per candidate range of conditions with one limit. A best-only strategy keeps one condition per
-- selection group. The block_start totals are those with each cut point at the start of its block.
SELECT parent_id, column_index, CAST(is_lower AND {{ has_group_per_direction }} AS INTEGER) AS selection_group
    , CASE WHEN is_lower THEN block_id END AS lower_block_id, position_in_block AS lower_position
    , CASE WHEN NOT is_lower THEN block_id END AS upper_block_id, position_in_block AS upper_position
    , CASE WHEN is_lower THEN cut_key END AS lower_key, CASE WHEN NOT is_lower THEN cut_key END AS upper_key
{% for sum in sums %}
    , subset_{{ sum }}, superset_{{ sum }}
    , CASE WHEN is_lower THEN superset_{{ sum }} ELSE subset_{{ sum }} END AS block_start_{{ sum }}
{% endfor %}
FROM cut_totals
