-- One row per best condition. A set of values comes with its keys.
SELECT parent_id, column_index, operator_id, cut_key, set_keys, status, gain, priority{{ sums | more_columns }}
FROM best_conditions LEFT JOIN (
    SELECT parent_id, column_index, status, list(max_key) AS set_keys
    FROM ranked_blocks JOIN (
        SELECT parent_id, column_index, status, form, block_rank AS last_rank FROM best_conditions WHERE operator_id = {{ set_operator_id }}
    ) AS value_sets USING (parent_id, column_index)
    WHERE block_type = 'nominal' AND CASE form WHEN 0 THEN block_rank <= last_rank ELSE block_rank >= last_rank END
    GROUP BY parent_id, column_index, status
) AS set_members USING (parent_id, column_index, status)
