-- One row per replicate and row: the row's descriptors beside the whole target of another row.
SELECT replicate_id{{ descriptors | more_columns }}{{ packed_sums | more_columns }}{{ sums | more_columns }}
FROM row_numbers
JOIN (SELECT row_id{{ descriptors | more_columns }} FROM {{ numbered_rows }}) AS descriptor_rows USING (row_id)
ORDER BY replicate_id
