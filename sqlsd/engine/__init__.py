"""The queries that touch rows: encoding, aggregation and refinement."""
