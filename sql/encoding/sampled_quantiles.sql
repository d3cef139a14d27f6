-- One row per key expression: its finite values at evenly spaced positions, from the smallest to the largest.
SELECT list_position, list_select(sorted_keys, list_transform(
    generate_series(0, {{ quantile_count }}), lambda i: 1 + (key_count - 1) * i // {{ quantile_count }}
))
FROM (
    SELECT list_position, list_sort(list(keys[list_position])) AS sorted_keys, count(*) AS key_count
    FROM (
        SELECT [{{ keys | columns }}] AS keys FROM {{ rows }} AS input_rows
        {% if sample_percent < 50 %}USING SAMPLE {{ "%.8f" % sample_percent }} PERCENT (bernoulli, 0){% endif +%}
    ) AS sampled_rows
    CROSS JOIN {{ positions }} AS positions
    WHERE isfinite(keys[list_position])
    GROUP BY list_position
) AS sorted_samples
