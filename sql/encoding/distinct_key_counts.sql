-- One row per column: its number of distinct non-null keys.
SELECT list_position, count(*)
FROM (
    SELECT DISTINCT list_position, keys[list_position] AS row_key
    FROM (SELECT {{ unpivot.keys }} AS keys FROM {{ encoded }}) AS row_lists
    CROSS JOIN {{ unpivot.positions }} AS positions
) AS distinct_keys
WHERE NOT isnan(row_key)
GROUP BY list_position
