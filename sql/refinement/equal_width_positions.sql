-- One row per parent, column and bin edge. A cut point is an observed key: `<=` takes the last one up to the
-- edge, and `>=` the first one from it on.
SELECT parent_id, column_index, cut_number
    , CAST(preceding_size + sum(CASE WHEN row_key <= edge THEN row_size ELSE 0 END) AS BIGINT) AS upper_position
    , CAST(preceding_size + sum(CASE WHEN row_key < edge THEN row_size ELSE 0 END) AS BIGINT) + 1 AS lower_position
FROM bin_edge_blocks_keys
GROUP BY parent_id, column_index, cut_number, preceding_size
