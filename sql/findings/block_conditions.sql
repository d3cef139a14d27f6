-- One row per condition, with its totals. A block gives up to four `form`s of condition: 0 selects the ranks up to
-- it, 1 those from it on, 2 the block alone, and 3 the other non-null rows. `condition_costs` lists those offered.
{% set nonnull = "nonnull_" if has_rare_values else "ranked_" %}
SELECT parent_id, column_index, operator_id, form, block_rank, CASE form WHEN 1 THEN min_key ELSE max_key END AS cut_key
    , cost, complexity{{ sums | more_columns }}
FROM (
    SELECT parent_id, column_index, form, block_rank, rank_count, min_key, max_key
        , CASE block_type WHEN 'ordered' THEN 0 WHEN 'nominal' THEN 4 WHEN 'null' THEN 8 END + form AS form_id
        , CASE WHEN block_type <> 'nominal' OR form > 1 THEN 1 WHEN form = 0 THEN block_rank
            ELSE rank_count - block_rank + 1 END AS value_count
    {% for sum in sums %}
        , CASE form WHEN 0 THEN prefix_{{ sum }} WHEN 1 THEN ranked_{{ sum }} - prefix_{{ sum }} + {{ sum }} WHEN 2 THEN {{ sum }}
            ELSE {{ nonnull }}{{ sum }} - CASE WHEN block_type = 'null' THEN 0 ELSE {{ sum }} END END AS {{ sum }}
    {% endfor %}
    FROM ranked_blocks CROSS JOIN (SELECT unnest([0, 1, 2, 3]) AS form) AS forms
) AS all_forms
JOIN {{ condition_costs }} AS condition_costs USING (column_index, form_id, value_count)
UNION ALL
-- Each parent itself, as a condition without an operator.
SELECT parent_id, -1, -1, -1, 0, 0e0, 0e0, 0e0{% for sum in sums %}, CAST(sum({{ sum }}) AS BIGINT){% endfor +%}
FROM ranked_blocks WHERE column_index = {{ first_column_index }} GROUP BY parent_id
