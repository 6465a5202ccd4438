"""Integrals, quantiles and searches that know nothing of conformal prediction."""
