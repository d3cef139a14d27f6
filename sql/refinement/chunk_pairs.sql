-- One row per pair of chunks within a surviving pair of blocks or larger chunks. Each is a candidate range.
SELECT r.parent_id, r.column_index, condition_type, set_keys, selection_group, effective_cutoff
    , lower_block_id, lower_position, lower_key, upper_block_id, upper_position, upper_key
    , l.chunk AS lower_chunk, u.chunk AS upper_chunk
{% for sum in sums %}
    , block_start_{{ sum }}
    , block_start_{{ sum }} - coalesce(l.preceding_{{ sum }}, 0) + coalesce(u.preceding_{{ sum }} + u.{{ sum }}, 0) AS superset_{{ sum }}
    , CASE WHEN l.block_id = u.block_id AND l.chunk = u.chunk THEN 0 ELSE
        block_start_{{ sum }} - coalesce(l.preceding_{{ sum }} + l.{{ sum }}, 0) + coalesce(u.preceding_{{ sum }}, 0) END AS subset_{{ sum }}
{% endfor %}
FROM {{ ranges }} AS r
{% for alias, side in [("l", "lower"), ("u", "upper")] %}
LEFT JOIN {{ chunks }} AS {{ alias }} ON {{ alias }}.parent_id = r.parent_id AND {{ alias }}.block_id = {{ side }}_block_id
    {% if not is_first_split %}AND {{ alias }}.parent_chunk = {{ side }}_chunk{% endif +%}
{% endfor %}
