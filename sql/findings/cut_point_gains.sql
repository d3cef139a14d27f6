-- One row per cut and key near its cut point, with the gain of the subgroup if the cut point lay from that key up to
-- the next. A key is negated for a lower limit, so that the subgroup is always a prefix.
SELECT cut_id, row_key, next_key, size, {{ gain }} AS gain
FROM (
    SELECT *{{ score_columns | more_columns }} FROM (
        SELECT cut_id, row_key, lead(row_key) OVER (PARTITION BY cut_id ORDER BY row_key) AS next_key
            {% for sum in aggregates %}, CAST(sum({{ sum }}) OVER prefix AS BIGINT) AS {{ sum }}{% endfor +%}
        FROM (
        {% for cut in cuts %}
            SELECT {{ loop.index0 }} AS cut_id, {{ cut.clamped_key }} AS row_key{{ aggregates | more_columns }}
            FROM {{ residuals }} WHERE {{ cut.row_filter }} GROUP BY 2
            {% if not loop.last %}UNION ALL{% endif +%}
        {% endfor %}
        ) AS key_totals
        WINDOW prefix AS (PARTITION BY cut_id ORDER BY row_key ROWS UNBOUNDED PRECEDING)
    ) AS prefixes
) AS scores
WHERE next_key IS NOT NULL AND size BETWEEN {{ min_size }} AND {{ max_size }} AND {{ has_valid_sign }}
