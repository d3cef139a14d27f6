"""One reader per untyped file format. Its `read_file` returns the rows as a table of text."""
