-- One row: a list in which each number from 1 up is repeated as often as `run_lengths` says.
SELECT flatten(list_transform(
    generate_series(1, {{ run_count }}), lambda run: list_transform(generate_series(1, run_lengths[run]), lambda slot: run)
)) AS grid_blocks
FROM {{ run_lengths }} AS lengths
