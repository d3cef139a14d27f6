-- One row per candidate range whose quality_bound reaches every cutoff that applies to it.
-- A missing cutoff is NULL, which greatest() ignores.
SELECT * FROM (
    SELECT range_bounds.*
        , greatest(requested_cutoff, estimated_cutoff{% if has_group_cutoffs %}, group_cutoffs.estimated_quality{% endif %}) AS effective_cutoff
    FROM range_bounds
    LEFT JOIN partition_cutoffs USING (replicate_id, rank_partition)
    {% if has_group_cutoffs %}LEFT JOIN group_cutoffs USING (parent_id, column_index, selection_group, replicate_id, rank_partition){% endif +%}
) AS ranges_with_cutoffs
WHERE quality_bound >= effective_cutoff
