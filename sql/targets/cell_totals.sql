-- The input rows with more `columns`. If `cell` lists any descriptors, the first row of each cell has their totals.
{% if cell %}
SELECT *{% for name, value in columns.items() %}
    , CASE WHEN row_number() OVER ordered_cell = 1 THEN sum({{ value }}) OVER whole_cell ELSE 0e0 END AS {{ name }}
{% endfor %}
FROM {{ rows }}
WINDOW ordered_cell AS (PARTITION BY {{ cell | columns }} ORDER BY {{ columns.values() | list | columns }}),
    whole_cell AS (
        PARTITION BY {{ cell | columns }} ORDER BY {{ columns.values() | list | columns }}
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
    )
{% else %}
SELECT *{{ columns | more_columns }} FROM {{ rows }}
{% endif %}
