-- One row per key range and evenly spaced slot in it that holds any rows.
SELECT min(list_position), min(row_key), max(row_key), CAST(sum(weight) AS BIGINT)
FROM (
    SELECT range_id, list_position, min_key, max_key, scale, keys[list_position] AS row_key, weight
    FROM (SELECT [{{ keys | columns }}] AS keys, weight FROM {{ rows }} AS input_rows) AS row_lists
    CROSS JOIN {{ key_ranges }} AS key_ranges
) AS unpivoted_rows
WHERE row_key BETWEEN min_key AND max_key
GROUP BY range_id * {{ slot_count }} + CAST(floor((row_key / 2 - min_key / 2) * scale) AS BIGINT)
