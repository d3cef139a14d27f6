-- One row per column: its number of values, and the share of a standardized value's variance that they explain.
-- The share is rounded so that the order of the additions cannot change it.
SELECT list_position, count(*), round(sum(total * total / size) / sum(size), 6) AS explained
FROM (
    SELECT list_position, sum(weight) AS size, sum(weight * value) AS total
    FROM (SELECT [{{ labels | columns }}] AS labels, {{ value }} AS value, weight FROM {{ rows }}) AS row_lists
    CROSS JOIN {{ positions }} AS positions
    GROUP BY list_position, labels[list_position]
) AS strata
GROUP BY list_position
ORDER BY explained DESC, list_position
