-- One row per selection group: the best quality, then the largest size, the fewest limits and the lowest limits.
-- The conditions outside any group all stay.
SELECT * FROM (
    SELECT *, row_number() OVER (
        PARTITION BY parent_id, column_index, selection_group
        ORDER BY quality DESC, size DESC, lower_key + upper_key IS NOT NULL, lower_key NULLS FIRST, upper_key
    ) AS group_rank
    FROM refinement_qualities
) AS ranked
WHERE group_rank = 1 OR selection_group IS NULL
