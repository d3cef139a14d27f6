"""Integer sums, formulas over them, and bounds on those formulas."""
