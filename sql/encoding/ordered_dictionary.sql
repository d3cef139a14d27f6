-- One row per value of a column that a DOUBLE cannot hold exactly. The code keeps the order of the values and
-- roughly their distances: its high bits are a bucket of the column's range, and its low bits the rank there.
SELECT value, bucket * 4294967296 + row_number() OVER (PARTITION BY bucket ORDER BY value) AS code
FROM (
    SELECT value, floor(greatest(0, least(1048576, ({{ approximate_key }} - {{ min_key }}) * {{ scale }}))) AS bucket
    FROM (SELECT DISTINCT {{ column }} AS value FROM {{ rows }} WHERE {{ column }} IS NOT NULL) AS distinct_values
) AS bucketed_values
