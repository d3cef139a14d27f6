"""From a source and a target to a table that is ready to search."""
