-- One row per parent and block, with the block's metadata, and the size unpacked into columns of its own.
SELECT parent_id, column_index, block_id, block_type, cut_key, min_key, max_key
    , is_single_key{{ totals | more_columns }}
FROM {{ running_totals }} JOIN {{ blocks }} USING (block_id)
{% if is_subset_of_parents %}WHERE parent_id IN (SELECT parent_id FROM parents){% endif %}
