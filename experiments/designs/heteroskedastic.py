"""Snell and Griffiths' model: X ~ U[0, 4], Y ~ N(0, X^2), and intervals [-t, t]."""

import numpy as np
from scipy import special

from ..study import Array, Rng


def draw_scores(rng: Rng, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Covariates, and the score abs(Y) at each."""
    x = rng.uniform(0, 4, shape)
    return x, abs(rng.normal(scale=x))


def true_risk(thresholds: Array, tilt: float = 0) -> Array:
    """P(abs(Y) > t), by quadrature, when the density of X is multiplied by exp(tilt X)."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    x = 2 + 2 * nodes
    misses = 2 * special.ndtr(-thresholds[:, None] / x)
    return np.asarray(np.average(misses, axis=1, weights=weights * np.exp(tilt * x)))
