"""Evaluates given subgroups: on new data, or condition by condition."""
