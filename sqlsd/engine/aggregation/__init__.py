"""Totals of many descriptions in few scans of the encoded table."""
