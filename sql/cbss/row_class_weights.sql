-- One row per class of rows that no condition of the batch separates, with its weight after the selections so far.
SELECT {{ intervals | list | columns }}, sum(size * pow({{ decay }}, cover_count)) AS weight
FROM (SELECT {{ intervals | columns }}, size, cover_count FROM {{ rows }} AS covered_rows) AS classified_rows
GROUP BY {{ intervals | list | columns }}
-- The driver adds the weights up in this order, so the last digits are always the same.
ORDER BY {{ intervals | list | columns }}
LIMIT {{ row_limit }}
