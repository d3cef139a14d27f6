-- One row per parent and block: its totals, those of the preceding blocks of its column, and those of all
-- non-null rows of the column. The block of NULLs sorts last, so it precedes nothing.
SELECT parent_id, block_id{{ variation_sums | more_columns }}
{% for sum in sums %}
    , {{ sum }}, CAST(sum({{ sum }}) OVER prefix AS BIGINT) - {{ sum }} AS preceding_{{ sum }}
    , CAST(sum(CASE WHEN block_type = 'null' THEN 0 ELSE {{ sum }} END) OVER whole_column AS BIGINT) AS nonnull_{{ sum }}
{% endfor %}
FROM (
    -- One small key sorts faster than two.
    SELECT *, CAST(parent_id * {{ column_count }} + column_index AS INTEGER) AS parent_column
    FROM {{ block_totals }} JOIN {{ blocks }} USING (block_id)
) AS annotated_totals
WINDOW
    prefix AS (PARTITION BY parent_column ORDER BY block_id ROWS UNBOUNDED PRECEDING),
    whole_column AS (PARTITION BY parent_column ORDER BY block_id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
