-- One row per unit of weight, with its keys and block ids and its part of each sum.
SELECT 0 AS replicate_id{{ descriptors | more_columns }}{{ unit_columns | more_columns }}{% for sum in sums %}, {{ sum }} // size AS {{ sum }}{% endfor +%}
FROM {% if is_weighted %}(SELECT *, unnest(generate_series(1, size)) AS unit FROM {{ encoded }}) AS units{% else %}{{ encoded }}{% endif %}
