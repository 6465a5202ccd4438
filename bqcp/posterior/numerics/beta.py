"""The Beta distribution's functions, for the whole package. Arguments broadcast."""

from typing import Any

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats
from bqcp.posterior.numerics.interpolation import interpolated

INTERPOLATED_FROM = 10_000


def beta_cdf(a: Any, b: Any, x: Any) -> Floats:
    """P(Beta(a, b) <= x). A shape of 0 puts all the mass at one end: at 0 for a, at 1 for b."""
    proper = (a > 0) & (b > 0)
    inside = special.betainc(np.where(proper, a, 1), np.where(proper, b, 1), np.clip(x, 0, 1))
    return np.asarray(np.where(proper, inside, x >= np.where(a > 0, 1.0, 0.0)))


def beta_ppf(a: Any, b: Any, q: Any) -> Floats:
    """The quantile of Beta(a, b), with shapes of 0 as in `beta_cdf`.

    SciPy 1.17 and 1.18 invert wrongly at some shapes of exactly 1,000. So each answer is checked
    against the distribution function, and one that fails is found by bisection. One quantile of
    very many distributions is interpolated between such answers, to about nine digits.
    """
    if np.ndim(q) or np.size(a) < INTERPOLATED_FROM or not 1e-6 < q < 1 - 1e-6:
        return _checked(a, b, q)

    def odds(log_shapes: Floats) -> Floats:
        x = _checked(np.exp(log_shapes[0]), np.exp(log_shapes[1]), q)
        return x[None] / (1 - x)

    a, b = np.broadcast_arrays(a, b)
    x, smooth = np.empty(a.shape), (np.minimum(a, b) >= 1) & (a < 1e6 * b)
    x[~smooth] = _checked(a[~smooth], b[~smooth], q)
    if smooth.any():
        x[smooth] = 1 / (1 + 1 / interpolated(odds, np.log([a[smooth], b[smooth]]))[0])
    return x


def beta_with_moments(mean: Any, variance: Any) -> tuple[Floats, Floats]:
    """The shapes (a, b) of the Beta distribution with this mean and variance.

    Without variance they add up to 1, which at a mean of 0 or 1 is that value for certain.
    """
    total = np.where(variance > 0, mean * (1 - mean) / np.where(variance > 0, variance, 1) - 1, 1)
    return mean * total, (1 - mean) * total


def _checked(a: Any, b: Any, q: Any) -> Floats:
    a, b, q = np.broadcast_arrays(a, b, q)
    proper = (a > 0) & (b > 0)
    x = np.where(
        proper, special.betaincinv(np.where(proper, a, 1), np.where(proper, b, 1), q), a > 0
    )
    allowed = 1e-9 * np.minimum(q, 1 - q) + 1e-15 * q
    wrong = proper & ~(np.abs(beta_cdf(a, b, x) - q) <= allowed)
    if wrong.any():
        x[wrong] = _bisected(a[wrong], b[wrong], q[wrong], x[wrong])
    return np.asarray(x)


def _bisected(a: Floats, b: Floats, q: Floats, x: Floats) -> Floats:
    """The quantile, from a guess `x` that is kept if rounding alone explains its error."""
    near = np.nextafter(x * (1 + np.array([[-1e-14], [1e-14]])), [[-1], [2]])
    below, above = beta_cdf(a, b, near)
    rows = np.flatnonzero(~((below <= q) & (q <= above)))
    # On the scale of log odds, every positive float is within reach.
    odds, step = np.zeros(len(rows)), 512.0
    while len(rows) and step > 1e-16:
        odds += np.where(beta_cdf(a[rows], b[rows], special.expit(odds)) < q[rows], step, -step)
        step /= 2
    x[rows] = special.expit(odds)
    return x
