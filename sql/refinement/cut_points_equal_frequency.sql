-- One row per equal-frequency cut point of a parent, with the block that holds it. Of m non-null rows, cut point b
-- is at position ceil(m * b / bins). `x >= cut point` counts from the largest key, and `x > cut point`, which is
-- the complement of `x <= cut point`, from the smallest. `position_in_block` always ascends.
SELECT *, abs(
    (nonnull_size * cut_number + {{ bin_count }} - 1) // {{ bin_count }} - skipped_size
    {% if not is_strict %}- CASE WHEN is_lower THEN size + 1 ELSE 0 END{% endif +%}
) AS position_in_block
FROM (
    SELECT *, unnest(generate_series(first_cut_number, last_cut_number)) AS cut_number
    FROM (
        SELECT *, skipped_size * {{ bin_count }} // nonnull_size + 1 AS first_cut_number
            , least((skipped_size + size) * {{ bin_count }} // nonnull_size, {{ bin_count }} - 1) AS last_cut_number
        FROM (
            SELECT *, {% if is_strict %}preceding_size{% else %}full_blocks_size{% endif %} AS skipped_size FROM block_directions
        ) AS offsets
    ) AS cut_ranges
    WHERE first_cut_number <= last_cut_number
) AS numbered_cuts
