"""Reading, writing and querying result tables."""
