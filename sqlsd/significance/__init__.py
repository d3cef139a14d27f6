"""P-values that are corrected for the search."""
