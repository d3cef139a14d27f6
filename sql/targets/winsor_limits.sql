-- One row: the limits to which the most extreme rows of each tail are winsorized, and the mean and the mean square
-- of the winsorized values' distances from the median.
SELECT low, high, sum(value_weight * distance) / {{ size }}, sum(value_weight * distance * distance) / {{ size }}
FROM (
    SELECT low, high, value_weight, least(greatest(value, low), high) - {{ median }} AS distance
    FROM {{ value_ranks }} CROSS JOIN (
        SELECT min(CASE WHEN preceding_weight + value_weight > {{ tail_size }} THEN value END) AS low
            , max(CASE WHEN preceding_weight < {{ size }} - {{ tail_size }} THEN value END) AS high
        FROM {{ value_ranks }}
    ) AS limits
) AS winsorized_values
GROUP BY low, high
