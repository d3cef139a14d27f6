-- One row per table row, with the values that belong to the set of descriptions that it fails.
SELECT * FROM (SELECT *{{ exclusion_masks | more_columns }} FROM {{ encoded }}) AS masked_rows
JOIN {{ pattern_values }} AS pattern_values USING ({{ exclusion_masks | list | columns }})
