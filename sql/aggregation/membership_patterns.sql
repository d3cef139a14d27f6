-- One row per group and set of descriptions that some rows fail, which is a bit each in the exclusion masks.
SELECT {{ exclusion_masks | list | columns }}, group_id{% for sum in sums %}, CAST(sum({{ sum }}) AS BIGINT){% endfor +%}
FROM (
    SELECT {{ exclusion_masks | columns }}, {{ group_expression }} AS group_id{{ sums | more_columns }} FROM {{ encoded }}
) AS masked_rows
GROUP BY {{ exclusion_masks | list | columns }}, group_id
