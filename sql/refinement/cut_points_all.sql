-- One row per block and direction that has cut points, at any of its keys.
-- Under a global strategy a block is a bin: its one cut point is its upper edge, and the last has none.
SELECT *, block_id AS cut_number, CAST(NULL AS BIGINT) AS position_in_block
FROM block_directions
WHERE cut_key IS NOT NULL
