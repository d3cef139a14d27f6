-- One row per parent and block, with the totals up to it in its column: by key, or for a nominal column by
-- residual. NULL and rare values take no rank. `ranked_` totals cover the ranked blocks.
SELECT parent_id, column_index, block_id, block_type, min_key, max_key
    , row_number() OVER prefix AS block_rank, sum(is_ranked) OVER whole_column AS rank_count
{% for sum in sums %}
    , {{ sum }}, CAST(sum({{ sum }}) OVER prefix AS BIGINT) AS prefix_{{ sum }}
    , CAST(sum({{ sum }} * is_ranked) OVER whole_column AS BIGINT) AS ranked_{{ sum }}
    {% if has_rare_values %}
    , CAST(sum(CASE WHEN block_type <> 'null' THEN {{ sum }} END) OVER whole_column AS BIGINT) AS nonnull_{{ sum }}
    {% endif %}
{% endfor %}
FROM (
    SELECT *, CAST(parent_id * {{ column_count }} + column_index AS INTEGER) AS parent_column
        , CAST(block_type IN ('ordered', 'nominal') AS INTEGER) AS is_ranked
        , CASE block_type WHEN 'ordered' THEN 0e0 WHEN 'nominal' THEN -{{ category_order }} ELSE 1e300 END AS sort_key
    FROM (SELECT *{{ score_columns | more_columns }} FROM parent_block_totals) AS scores
    JOIN {{ blocks }} USING (block_id) JOIN parents USING (parent_id)
) AS annotated_totals
WINDOW
    prefix AS (PARTITION BY parent_column ORDER BY sort_key, block_id ROWS UNBOUNDED PRECEDING),
    whole_column AS (PARTITION BY parent_column ORDER BY sort_key, block_id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
