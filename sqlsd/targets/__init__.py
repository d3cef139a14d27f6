"""One module per target type, with its sums, statistics and measures."""
