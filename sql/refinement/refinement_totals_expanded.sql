-- One row per condition in the surviving ranges, with its exact totals.
SELECT r.parent_id, r.column_index, condition_type, set_keys, selection_group, rank_partition, effective_cutoff
    , coalesce(l.row_key, lower_key) AS lower_key, coalesce(u.row_key, upper_key) AS upper_key{{ parent_columns | more_columns }}
{% for sum in sums %}
    , block_start_{{ sum }} - coalesce(l.preceding_{{ sum }}{% if strategy.is_strict %} + l.{{ sum }}{% endif %}, 0)
        + coalesce(u.preceding_{{ sum }} + u.{{ sum }}, 0) AS {{ sum }}
{% endfor %}
FROM {{ ranges }} AS r
{% for alias, side in [("l", "lower"), ("u", "upper")] %}
LEFT JOIN running_key_totals AS {{ alias }} ON {{ alias }}.parent_id = r.parent_id AND {{ alias }}.block_id = {{ side }}_block_id
{% if strategy.has_local_bins %}
    AND {{ side }}_position > {{ alias }}.preceding_size AND {{ side }}_position <= {{ alias }}.preceding_size + {{ alias }}.size
{% elif strategy.has_all_intervals %}
    AND {{ alias }}.key_number // {{ chunk_size }} = {{ side }}_chunk
{% endif %}
{% endfor %}
