-- One row per subgroup: the share of its pairs of a positive and a negative that the score orders correctly.
-- A tie counts half.
SELECT parent_id, sum(positives * (cumulative_negatives - negatives / 2))
    / nullif(CAST(sum(positives) AS DOUBLE) * sum(negatives), 0)
FROM (
    SELECT *, CAST(sum(negatives) OVER (PARTITION BY parent_id ORDER BY score_rank ROWS UNBOUNDED PRECEDING) AS DOUBLE) AS cumulative_negatives
    FROM (
        SELECT parent_id, score_rank, CAST(sum(sign * positives) AS BIGINT) AS positives
            , CAST(sum(sign * (size - positives)) AS BIGINT) AS negatives
        FROM scanned_rows JOIN parent_segments USING (segment_id)
        GROUP BY parent_id, score_rank
    ) AS score_totals
) AS cumulative_totals
GROUP BY parent_id
