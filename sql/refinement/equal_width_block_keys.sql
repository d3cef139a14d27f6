-- One row per row of `blocks` and table row of its parent in that block. A block of one key is not expanded.
SELECT parent_id, column_index{{ output_columns | more_columns }}, min_key AS row_key, size AS row_size FROM {{ blocks }} WHERE is_single_key
UNION ALL
SELECT parent_id, column_index{{ output_columns | more_columns }}, row_key, row_size FROM {{ expanded_rows }}
