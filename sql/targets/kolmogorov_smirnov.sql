-- One row per subgroup: the largest distance between its distribution function and the table's.
-- The distance peaks at one of the subgroup's own values or just before it, so no other value is needed.
SELECT parent_id, max(greatest(
    abs(cumulative_size / subgroup_size - (preceding_weight + value_weight) / {{ table_size }}),
    abs((cumulative_size - size) / subgroup_size - preceding_weight / {{ table_size }})
))
FROM (
    SELECT *
        , CAST(sum(size) OVER (PARTITION BY parent_id ORDER BY preceding_weight ROWS UNBOUNDED PRECEDING) AS DOUBLE) AS cumulative_size
        , CAST(sum(size) OVER (PARTITION BY parent_id) AS DOUBLE) AS subgroup_size
    FROM (
        SELECT parent_id, preceding_weight, value_weight, sum(sign * size) AS size
        FROM scanned_rows JOIN parent_segments USING (segment_id)
        GROUP BY parent_id, preceding_weight, value_weight
    ) AS subgroup_values
    WHERE size > 0
) AS cumulative_values
GROUP BY parent_id
