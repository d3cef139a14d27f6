-- One row per `x IS NULL` and `x IS NOT NULL`.
SELECT parent_id, column_index, condition_type, CAST(NULL AS DOUBLE[]) AS set_keys
    {% for sum in sums %}, CASE WHEN condition_type = 'IS_NULL' THEN {{ sum }} ELSE nonnull_{{ sum }} END AS {{ sum }}{% endfor +%}
FROM annotated_block_totals CROSS JOIN (SELECT unnest(['IS_NULL', 'IS_NOT_NULL']) AS condition_type) AS condition_types
WHERE block_type = 'null' AND list_contains({{ column_indexes }}, column_index)
