-- One row per replicate and row, with the row's sums and a random sort key.
-- One round of DuckDB's hash gives related orders for different seeds, and two rounds do not.
SELECT replicate_id, row_id AS original_row_id{{ sums | more_columns }}
{% if has_units %}
    , stratum, hash(CASE WHEN unit_key IS NULL THEN hash(row_id, replicate_seed) ELSE hash(replicate_seed, unit_key) END) AS random_key
{% else %}
    , hash(hash(row_id, replicate_seed)) AS random_key
{% endif %}
FROM {{ numbered_rows }} CROSS JOIN {{ replicates }} AS replicates
