-- One row per input row, with the columns of the lookup rows that match it.
SELECT input_rows.*{% for lookup in lookups %}{{ lookup.columns | more_columns }}{% endfor +%}
FROM {{ rows }} AS input_rows
{% for lookup in lookups %}
LEFT JOIN {{ lookup.relation }} ON {{ lookup.condition }}
{% endfor %}
