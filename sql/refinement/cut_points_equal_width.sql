-- One row per equal-width cut point of a parent, with the block that holds it and its position there.
SELECT * FROM (
    SELECT *
        , CASE WHEN is_lower AND NOT {{ is_strict }} THEN lower_position ELSE upper_position END - preceding_size AS position_in_block
    FROM block_directions JOIN {{ equal_width_positions }} USING (parent_id, column_index)
) AS positioned_cuts
WHERE position_in_block BETWEEN 1 AND size
