-- One row per parent and key in an expanded block, with the totals of the preceding keys in that block.
SELECT parent_id, block_id, row_key
    {% if has_key_numbers %}, row_number() OVER (PARTITION BY parent_id, block_id ORDER BY row_key) AS key_number{% endif +%}
    {% for sum in sums %}, {{ sum }}, CAST(sum({{ sum }}) OVER prefix AS BIGINT) - {{ sum }} AS preceding_{{ sum }}{% endfor +%}
FROM key_totals
WINDOW prefix AS (PARTITION BY parent_id, block_id ORDER BY row_key ROWS UNBOUNDED PRECEDING)
