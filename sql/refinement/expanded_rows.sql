-- One row per row of `requests`, which names a block and a filter, and table row that is in both.
SELECT requests.*, keys[list_position] AS row_key{{ row_columns | more_columns }}
FROM (
    SELECT *, block_ids[list_position] AS block_id
    FROM (
        SELECT *, {{ filters.keys }} AS filter_keys, {{ unpivot.block_ids }} AS block_ids, {{ unpivot.keys }} AS keys FROM {{ encoded }}
    ) AS row_lists
    CROSS JOIN {{ unpivot.positions }} AS positions
) AS unpivoted_rows
JOIN {{ requests }} AS requests USING (block_id{% if has_replicates %}, replicate_id{% endif %})
WHERE {{ filters.match_sql }}
