-- One row per candidate range of intervals, with the columns of ranges_one_sided.
SELECT coalesce(l.parent_id, u.parent_id) AS parent_id, coalesce(l.column_index, u.column_index) AS column_index
    , 0 AS selection_group, l.block_id AS lower_block_id, l.position_in_block AS lower_position
    , u.block_id AS upper_block_id, u.position_in_block AS upper_position, l.cut_key AS lower_key, u.cut_key AS upper_key
{% for sum in sums %}
    , CASE WHEN l.block_id = u.block_id THEN 0 ELSE
        coalesce(l.subset_{{ sum }} + u.subset_{{ sum }} - l.nonnull_{{ sum }}, l.subset_{{ sum }}, u.subset_{{ sum }}) END AS subset_{{ sum }}
    , coalesce(l.superset_{{ sum }} + u.superset_{{ sum }} - l.nonnull_{{ sum }}, l.superset_{{ sum }}, u.superset_{{ sum }}) AS superset_{{ sum }}
    , coalesce(l.superset_{{ sum }} + u.subset_{{ sum }} - l.nonnull_{{ sum }}, l.superset_{{ sum }}, u.subset_{{ sum }}) AS block_start_{{ sum }}
{% endfor %}
FROM (SELECT * FROM cut_totals WHERE is_lower) AS l
-- Between consecutive cut points, the full join adds the first and the last interval.
{% if is_consecutive %}FULL {% endif %}JOIN (SELECT * FROM cut_totals WHERE NOT is_lower) AS u
    ON l.parent_id = u.parent_id AND l.column_index = u.column_index
    AND {% if is_consecutive %}l.cut_number + 1 = u.cut_number{% else %}l.cut_number <= u.cut_number{% endif %}
