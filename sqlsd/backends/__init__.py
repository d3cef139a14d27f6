"""The databases that run the queries."""
