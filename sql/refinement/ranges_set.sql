-- One row per `x IN (...)` of the first two or three values, and per `x <> value`.
-- Each is offered only where no simpler condition selects the same rows.
SELECT parent_id, column_index, 'IN' AS condition_type, set_keys{% for sum in sums %}, set_{{ sum }} AS {{ sum }}{% endfor +%}
FROM ranked_categories
WHERE value_rank IN (2, 3) AND value_count > value_rank + 1
UNION ALL
SELECT parent_id, column_index, 'NOT_EQUAL', [cut_key]{% for sum in sums %}, nonnull_{{ sum }} - {{ sum }}{% endfor +%}
FROM ranked_categories
WHERE sort_direction = 1 AND value_count > 2
