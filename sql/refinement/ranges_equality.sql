-- One row per `x = value` on a nominal column.
SELECT parent_id, column_index, 'EQUAL' AS condition_type, [cut_key] AS set_keys{{ sums | more_columns }}
FROM annotated_block_totals
WHERE block_type = 'nominal'
