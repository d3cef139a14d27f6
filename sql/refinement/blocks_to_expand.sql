-- One row per parent and block whose keys are needed.
SELECT * FROM (SELECT DISTINCT parent_id, unnest([lower_block_id, upper_block_id]) AS block_id FROM surviving_ranges) AS range_ends
WHERE block_id IS NOT NULL
