-- One row per ordered block and direction: `x <= cut point`, or if `is_lower`, `x >= cut point` or `x > cut point`.
-- A condition that cuts this block covers the blocks on one side of it in full.
SELECT parent_id, column_index, block_id, is_single_key, cut_key, preceding_size, is_lower
{% for sum in sums %}
    , {{ sum }}, nonnull_{{ sum }}
    , CASE WHEN is_lower THEN nonnull_{{ sum }} - preceding_{{ sum }} - {{ sum }} ELSE preceding_{{ sum }} END AS full_blocks_{{ sum }}
{% endfor %}
FROM annotated_block_totals CROSS JOIN (SELECT unnest([FALSE, TRUE]) AS is_lower) AS directions
WHERE block_type = 'ordered'
