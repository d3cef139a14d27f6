-- The best refinements of each rank partition with all their ties, and one row per estimated cutoff.
SELECT replicate_id, rank_partition, FALSE AS is_cutoff_row, quality_rank, quality
    , parent_id, column_index, condition_type, set_keys, lower_key, upper_key{{ sums | more_columns }}
FROM (
    SELECT *, dense_rank() OVER (PARTITION BY replicate_id, rank_partition ORDER BY quality DESC, size DESC) AS quality_rank
    FROM {{ refinements }}
) AS ranked
WHERE quality_rank <= {{ rank_limit }}
UNION ALL
SELECT replicate_id, rank_partition, TRUE, NULL, estimated_cutoff
    , NULL, NULL, NULL, NULL, NULL, NULL{% for sum in sums %}, NULL{% endfor +%}
FROM partition_cutoffs
