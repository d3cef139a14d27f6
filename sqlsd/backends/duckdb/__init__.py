"""The DuckDB backend."""
