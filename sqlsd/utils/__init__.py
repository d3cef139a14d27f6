"""General utilities, independent of subgroup discovery."""
