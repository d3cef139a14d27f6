-- One row per value of a nominal column and sort direction, with the values and totals up to it in that order.
SELECT *, row_number() OVER ranking AS value_rank
    , [cut_key, lag(cut_key, 1) OVER ranking, lag(cut_key, 2) OVER ranking] AS set_keys
    {% for sum in sums %}, CAST(sum({{ sum }}) OVER (ranking ROWS UNBOUNDED PRECEDING) AS BIGINT) AS set_{{ sum }}{% endfor +%}
FROM (
    SELECT parent_id, column_index, block_id, cut_key, sort_direction, sort_direction * {{ quality }} AS sort_key
        , count(*) OVER (PARTITION BY parent_id, column_index, sort_direction) AS value_count
        {% for sum in sums %}, {{ sum }}, nonnull_{{ sum }}{% endfor +%}
    FROM (SELECT *{{ unpacked_sums | more_columns }} FROM annotated_block_totals) AS unpacked
    JOIN parents USING (parent_id) CROSS JOIN (SELECT unnest([1, -1]) AS sort_direction) AS directions
    WHERE block_type = 'nominal' AND list_contains({{ column_indexes }}, column_index)
) AS categories
WINDOW ranking AS (PARTITION BY parent_id, column_index, sort_direction ORDER BY sort_key DESC NULLS LAST, block_id)
