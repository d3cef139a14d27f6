-- One row per value of a nominal column that is frequent enough to describe a subgroup.
-- These few rows are all in one partition. Spark logs a warning unless the window names it.
SELECT value, CAST(row_number() OVER (PARTITION BY row_count > 0 ORDER BY CAST(value AS VARCHAR)) - 1 AS DOUBLE) AS code
FROM (
    SELECT {{ column }} AS value, count(*) AS row_count FROM {{ rows }} WHERE {{ column }} IS NOT NULL
    GROUP BY {{ column }} HAVING sum(weight) >= {{ min_size }}
) AS frequent_values
