-- One row per pair of chunks that can still hold the best condition of its selection group.
SELECT * FROM (
    SELECT *, max(CASE WHEN isfinite(estimated_quality) THEN estimated_quality END)
        OVER (PARTITION BY parent_id, column_index, selection_group) AS group_cutoff
    FROM {{ pair_bounds }}
    WHERE quality_bound >= effective_cutoff
) AS pairs_with_cutoffs
WHERE selection_group IS NULL OR group_cutoff IS NULL OR quality_bound >= group_cutoff
