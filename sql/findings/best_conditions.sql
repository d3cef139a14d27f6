-- One row per parent, column and status, with the condition of the highest merit, up to any `row_limit` per replicate.
-- The status is a `Status` of findings/level.py.
SELECT * FROM (
    SELECT *{% if row_limit %}
        , row_number() OVER (PARTITION BY replicate_id, status ORDER BY merit DESC, parent_id, column_index) AS merit_rank
    {% endif +%}
    FROM (
        SELECT *, row_number() OVER (
            PARTITION BY parent_id, column_index, status ORDER BY merit DESC, size DESC, operator_id, form, block_rank
        ) AS column_rank
        FROM (
            SELECT *, CASE WHEN size < {{ min_size }} THEN 3 WHEN deviation < {{ min_deviation }} THEN 2
                    WHEN size > {{ max_size }} THEN 1 ELSE 0 END AS status
                , round(least((gain - parent_cost - cost) / priority, (gain - parent_cost - cost) * priority / (parent_divisor + complexity)), 6) AS merit
            FROM (
                SELECT *, {{ gain }} AS gain, {{ priority }} AS priority, {{ deviation }} AS deviation
                FROM (SELECT *{{ score_columns | more_columns }} FROM block_conditions) AS scores JOIN parents USING (parent_id)
                WHERE size >= {{ smallest_size }} AND size < {{ table_size }} AND {{ has_valid_sign }}
            ) AS gains
        ) AS merits
    ) AS column_rankings
    WHERE column_rank = 1
) AS merit_rankings
{% if row_limit %}WHERE merit_rank <= {{ row_limit }} OR operator_id = -1{% endif %}
