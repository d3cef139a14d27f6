-- One row per parent, column and edge between bins of equal width, which divide the range of the finite keys.
-- It has the parent's last block that starts at or below the edge, or else its first.
SELECT * FROM ordered_blocks JOIN (
    SELECT parent_id, cut_number, edge, max(block_id) AS block_id
    FROM ordered_blocks JOIN (
        SELECT parent_id, column_index, cut_number, low + (high - low) * cut_number / {{ bin_count }} AS edge
        FROM (
            SELECT parent_id, column_index
                , min(CASE WHEN isfinite(row_key) THEN row_key END) AS low, max(CASE WHEN isfinite(row_key) THEN row_key END) AS high
            FROM outermost_blocks_keys GROUP BY parent_id, column_index
        ) AS key_ranges
        CROSS JOIN {{ cut_numbers }} AS cut_numbers
    ) AS edges USING (parent_id, column_index)
    WHERE min_key <= edge OR preceding_size = 0
    GROUP BY parent_id, column_index, cut_number, edge
) AS located_edges USING (parent_id, block_id)
