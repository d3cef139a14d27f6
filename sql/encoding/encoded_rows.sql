-- One row per input row: its keys and sums, and the block ids and packed sums that derive from them.
SELECT keyed_rows.*{{ derived_columns | more_columns }}
FROM (SELECT {{ columns | columns }} FROM {{ rows }} AS input_rows) AS keyed_rows
{% if grid_lookup %}CROSS JOIN {{ grid_lookup }} AS grid_lookup{% endif %}
