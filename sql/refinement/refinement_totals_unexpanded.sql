-- One row per surviving condition, where each block has one key and so none has to be expanded.
SELECT parent_id, column_index, condition_type, set_keys, selection_group, rank_partition, effective_cutoff
    , lower_key, upper_key{{ parent_columns | more_columns }}
    {% for sum in sums %}, block_start_{{ sum }} AS {{ sum }}{% endfor +%}
FROM surviving_ranges
