"""Paired Monte Carlo comparisons of methods, with their table and figure."""
