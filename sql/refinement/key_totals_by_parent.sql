-- One row per parent and key in the blocks that it expands.
SELECT parent_id, block_id, row_key{{ aggregates | more_columns }}
FROM expanded_rows
GROUP BY parent_id, block_id, row_key
