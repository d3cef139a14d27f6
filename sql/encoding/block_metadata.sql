-- One row per block that holds rows. A cut point after it lies at `cut_key`, and none lies within a
-- block that `is_single_key`.
SELECT block_id, column_index, min_key, max_key, row_count
    , CASE WHEN isnan(min_key) THEN 'null' WHEN ({{ ordered_flags }})[column_index + 1] = 1 THEN 'ordered'
        WHEN min_key < 0 THEN 'rare' ELSE 'nominal' END AS block_type
{% if last_bin_ids %}
    -- Each block is a global bin. Its largest key is its cut point, except in the last bin of a column.
    , TRUE AS is_single_key, CASE WHEN NOT list_contains({{ last_bin_ids }}, block_id) THEN max_key END AS cut_key
{% else %}
    , min_key = max_key AS is_single_key, max_key AS cut_key
{% endif %}
FROM (
    SELECT block_ids[list_position] AS block_id, min(list_position) - 1 AS column_index
        , min(keys[list_position]) AS min_key, max(keys[list_position]) AS max_key, count(*) AS row_count
    FROM (SELECT {{ unpivot.block_ids }} AS block_ids, {{ unpivot.keys }} AS keys FROM {{ encoded }}) AS row_lists
    CROSS JOIN {{ unpivot.positions }} AS positions
    GROUP BY 1
) AS key_ranges
