-- One row per parent and key in the blocks that it expands, as a signed sum over its segments.
SELECT parent_id, block_id, row_key{% for sum in aggregates %}, CAST(sum(sign * {{ sum }}) AS BIGINT) AS {{ sum }}{% endfor +%}
FROM (
    SELECT segment_id, block_id, row_key{{ aggregates | more_columns }} FROM segmented_rows GROUP BY segment_id, block_id, row_key
) AS segment_key_totals
JOIN segments_to_expand USING (segment_id, block_id)
GROUP BY parent_id, block_id, row_key
HAVING sum(sign * size) > 0
