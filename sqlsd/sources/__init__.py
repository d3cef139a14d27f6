"""Files, DataFrames and databases, opened as one typed relation."""
