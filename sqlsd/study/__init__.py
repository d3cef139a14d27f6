"""Compares the strategies for discretizing numeric columns, on one table or several."""
