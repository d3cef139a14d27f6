-- One row per candidate range: the conditions whose cut points lie in the same block or pair of blocks.
{% for ranges in ordered_inputs %}
{% if not loop.first %}UNION ALL {% endif %}SELECT 'RANGE' AS condition_type, CAST(NULL AS DOUBLE[]) AS set_keys, * FROM {{ ranges }}
{% endfor %}
-- Any other condition is a range of its own, has exact totals, and is in no selection group.
{% for conditions in exact_inputs %}
UNION ALL SELECT condition_type, set_keys, parent_id, column_index, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    {% for sum in sums %}, {{ sum }}, {{ sum }}, {{ sum }}{% endfor +%}
FROM {{ conditions }}
{% endfor %}
