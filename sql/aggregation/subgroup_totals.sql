-- One row per description that covers any rows, with its totals.
SELECT parent_id{% for sum in aggregates %}, CAST(sum(sign * {{ sum }}) AS BIGINT) AS {{ sum }}{% endfor +%}
FROM (SELECT segment_id{{ aggregates | more_columns }} FROM scanned_rows GROUP BY segment_id) AS segment_totals
JOIN parent_segments USING (segment_id)
GROUP BY parent_id
