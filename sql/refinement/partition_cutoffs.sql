-- One row per rank partition whose distinct estimates reach `rank_limit`: the quality below which nothing is
-- expanded. A cutoff that proves too high costs a second query, never a result.
SELECT replicate_id, rank_partition, estimated_quality - 1e-9 * abs(estimated_quality) AS estimated_cutoff
FROM (
    SELECT *
    {% if is_round_robin %}
        -- The partitions share the limit, which is reached in one round.
        , rank() OVER (PARTITION BY replicate_id ORDER BY estimate_rank) AS first_rank
        , count(*) OVER (PARTITION BY replicate_id ORDER BY estimate_rank) AS last_rank
    {% else %}
        , estimate_rank AS first_rank, estimate_rank AS last_rank
    {% endif %}
    FROM (
        SELECT *, row_number() OVER (PARTITION BY replicate_id, rank_partition ORDER BY estimated_quality DESC) AS estimate_rank
        -- Equal estimates are mostly one description, reached from several parents.
        FROM (SELECT DISTINCT replicate_id, rank_partition, estimated_quality FROM {{ estimates }} WHERE isfinite(estimated_quality)) AS estimates
    ) AS ranked_estimates
    WHERE estimate_rank <= {{ rank_limit }}
) AS rounds
WHERE first_rank <= {{ rank_limit }} AND last_rank >= {{ rank_limit }}
