"""From the source's values to keys, blocks and integer sums."""
