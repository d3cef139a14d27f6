-- One row per parent and block that holds any of its rows: a parent is a signed sum of segments.
SELECT parent_id, block_id
    {% for sum in sums %}, CAST(sum(sign * {{ sum }}) AS BIGINT) AS {{ sum }}{% endfor +%}
FROM segment_totals JOIN parent_segments USING (segment_id)
GROUP BY parent_id, block_id
-- The first sum is the size, or holds it.
HAVING sum(sign * {{ sums[0] }}) <> 0
