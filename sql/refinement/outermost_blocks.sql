-- One row per block that may hold a parent's smallest or largest finite key.
SELECT * FROM ordered_blocks JOIN (
    SELECT DISTINCT parent_id, unnest([
        min(block_id), min(CASE WHEN isfinite(min_key) THEN block_id END),
        max(block_id), max(CASE WHEN isfinite(max_key) THEN block_id END)
    ]) AS block_id
    FROM ordered_blocks GROUP BY parent_id, column_index
) AS outermost USING (parent_id, block_id)
