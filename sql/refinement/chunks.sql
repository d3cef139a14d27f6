-- One row per chunk, which is a run of consecutive keys in an expanded block. Two blocks hold too many pairs of
-- keys to list, so they are split into ever smaller chunks, and only the surviving pairs are split again.
SELECT parent_id, block_id, key_number // {{ chunk_size }} AS chunk, min(key_number) // {{ parent_chunk_size }} AS parent_chunk
{% for sum in sums %}
    , CAST(sum({{ sum }}) AS BIGINT) AS {{ sum }}, arg_min(preceding_{{ sum }}, key_number) AS preceding_{{ sum }}
{% endfor %}
FROM running_key_totals
GROUP BY 1, 2, 3
