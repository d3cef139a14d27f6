-- One row per value of a numeric input, with its weight and the weight of the smaller values.
-- Each bucket is sorted on its own, so that no operator has to order the whole table.
WITH weighted_values AS MATERIALIZED (
    SELECT value, value_weight, {{ bucket }} AS bucket
    FROM (SELECT {{ value }} AS value, CAST(sum(weight) AS BIGINT) AS value_weight FROM {{ rows }} AS input_rows GROUP BY 1) AS distinct_values
    {% if grid_lookup %}CROSS JOIN {{ grid_lookup }} AS grid_lookup{% endif +%}
),
-- One row per bucket, all in one partition. Spark logs a warning unless the window names it.
offsets AS (
    SELECT bucket, sum(bucket_weight) OVER (PARTITION BY bucket_weight >= 0 ORDER BY bucket) - bucket_weight AS bucket_offset
    FROM (SELECT bucket, sum(value_weight) AS bucket_weight FROM weighted_values GROUP BY bucket) AS buckets
)
SELECT value, value_weight, CAST(
    bucket_offset + sum(value_weight) OVER (PARTITION BY bucket ORDER BY value ROWS UNBOUNDED PRECEDING) - value_weight AS BIGINT
) AS preceding_weight
FROM weighted_values JOIN offsets USING (bucket)
