-- One row per selection group with its highest estimate, and per distinct estimate outside any group.
SELECT parent_id, column_index, selection_group, replicate_id, rank_partition, max(estimated_quality) AS estimated_quality
FROM range_bounds
WHERE isfinite(estimated_quality)
GROUP BY parent_id, column_index, selection_group, replicate_id, rank_partition
    , CASE WHEN selection_group IS NULL THEN estimated_quality END
