"""From the staging table of text to a typed table."""
