-- One row per parent: its optimistic estimate, which is the bound of a range from no rows to all of its own.
SELECT CASE WHEN isfinite(raw_quality_bound) THEN {% include "refinement/bound_with_tolerance.sql" %} ELSE CAST('Infinity' AS DOUBLE) END
FROM (
    SELECT parent_id, {{ bound }} AS raw_quality_bound
    FROM (
        SELECT *, {{ min_size }} AS range_min_size, greatest({{ min_size }}, least(superset_size - 1, {{ max_size }})) AS range_max_size
            {% for sum in sums %}, 0 AS subset_{{ sum }}{% endfor +%}
        FROM {{ parents }} AS parents
    ) AS ranges
) AS bounds
ORDER BY parent_id
