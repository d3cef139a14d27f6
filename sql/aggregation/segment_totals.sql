-- One row per segment and block. This is the only CTE that visits every column of every scanned row.
{% for scanned_rows in inputs %}
SELECT segment_id
    , {% if positions %}block_ids[list_position]{% else %}coalesce({{ block_columns | columns }}){% endif %} AS block_id
    {{ aggregates | more_columns }}
FROM {{ scanned_rows }}
{% if positions %}
CROSS JOIN {{ positions }} AS positions GROUP BY 1, 2
{% else %}
GROUP BY GROUPING SETS ({% for column in block_columns %}(segment_id, {{ column }}){{ "" if loop.last else ", " }}{% endfor %})
{% endif %}
{% if not loop.last %}UNION ALL{% endif +%}
{% endfor %}
