"""Metrics on labelled rows, and Monte Carlo checks."""
