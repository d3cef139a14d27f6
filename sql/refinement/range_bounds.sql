-- One row per candidate range that may hold a refinement of a valid size: an estimate of its quality, and a bound
-- that none of its conditions exceeds.
SELECT parent_id, column_index, condition_type, set_keys, selection_group
    , lower_block_id, lower_position, lower_key, upper_block_id, upper_position, upper_key
    , {% if is_round_robin %}column_index{% else %}0{% endif %} AS rank_partition{{ output_columns | more_columns }}, quality_bound
    , CASE WHEN size BETWEEN {{ min_size }} AND max_size THEN quality END AS estimated_quality
FROM (
    SELECT *, {% include "refinement/bound_with_tolerance.sql" %} AS quality_bound
    FROM (
        SELECT *, {{ objective.quality }} AS quality, {{ objective.bound }} AS raw_quality_bound
        FROM (
            SELECT *, greatest(subset_size, {{ min_size }}) AS range_min_size, least(superset_size, max_size) AS range_max_size
                -- A local bin ends somewhere within its block. Any other strategy offers the block's edge.
            {% for sum in objective.sums %}
                , {% if has_local_bins %}(subset_{{ sum }} + superset_{{ sum }}) / 2{% else %}superset_{{ sum }}{% endif %} AS {{ sum }}
            {% endfor %}
            FROM (SELECT *{{ unpacked_sums | more_columns }} FROM {{ ranges }}) AS unpacked JOIN parents USING (parent_id)
            WHERE superset_size >= {{ min_size }} AND subset_size <= max_size
        ) AS estimated_totals
    ) AS estimates
) AS bounds
WHERE quality_bound >= requested_cutoff
