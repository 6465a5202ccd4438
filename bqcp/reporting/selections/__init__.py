"""Reports on rules that select rows: decisions, and flags for outliers."""
