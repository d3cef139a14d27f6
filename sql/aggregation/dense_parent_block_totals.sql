-- One row per parent and block, empty ones too: a global cut point is offered even if no row is beside it.
SELECT parent_id, block_id
    {% for sum in sums %}, coalesce({{ sum }}, 0) AS {{ sum }}{% endfor +%}
FROM (SELECT parent_id, block_id FROM {{ parents }} AS parents CROSS JOIN {{ blocks }}) AS all_blocks
LEFT JOIN parent_block_totals USING (parent_id, block_id)
