"""The distributions that a posterior returns."""
