-- An expression: `raw_quality_bound` with a tolerance for rounding errors, or infinity where it is undefined.
coalesce(raw_quality_bound + 1e-9 * least(abs(raw_quality_bound), 1e300) + 1e-13, CAST('Infinity' AS DOUBLE))
