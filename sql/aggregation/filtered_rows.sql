-- One row per scan group and table row that matches the group's filter.
SELECT *, filter_keys[split_position] AS split_key
FROM (
    SELECT {{ columns | columns }}, {{ filters.keys }} AS filter_keys{% if has_replicates %}, replicate_id{% endif +%}
    FROM {{ encoded }}
) AS encoded
JOIN scan_groups ON {{ filters.match_sql }}
    {% if has_replicates %}AND encoded.replicate_id = scan_groups.replicate_id{% endif %}
