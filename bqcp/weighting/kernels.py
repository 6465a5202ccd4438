"""Kernel shapes, as functions of the squared distance over the squared bandwidth."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats
from bqcp.posterior.numerics.beta import beta_ppf

LOWEST_EXPONENT = -300.0
"""Weights stop falling at exp(-300): as good as 0, and their squares avoid slow subnormals."""


@dataclass(frozen=True)
class Kernel:
    weigh: Callable[[Floats], Floats]
    """Turns ``factor * (d / h)**2`` into weights, in place."""
    factor: float
    """Callers fold this into their own scaling, which saves a pass over every pair."""
    reach: Callable[[float], float]
    """The distance, in bandwidths, beyond which weights are at most this small value."""
    radius: Callable[[Floats, int], Floats]
    """The quantile function of a draw's distance from the centre, in this many dimensions."""
    mass: float
    """In the plane, the sum of the weights over the number of points within one bandwidth."""
    compact: bool = False


def _gaussian(squares: Floats) -> Floats:
    if squares.min() < LOWEST_EXPONENT:
        squares.clip(LOWEST_EXPONENT, 0, out=squares)
    return np.exp(squares, out=squares)


def _exponential(squares: Floats) -> Floats:
    return _gaussian(np.negative(np.sqrt(squares, out=squares), out=squares))


def _bisquare(squares: Floats) -> Floats:
    np.subtract(1, squares.clip(0, 1, out=squares), out=squares)
    return np.square(squares, out=squares)


KERNELS = {
    "gaussian": Kernel(
        _gaussian,
        factor=-0.5,
        reach=lambda weight: np.sqrt(-2 * np.log(weight)),
        radius=lambda u, dimensions: np.sqrt(2 * special.gammaincinv(dimensions / 2, u)),
        mass=2,
    ),
    "exponential": Kernel(
        _exponential,
        factor=1,
        reach=lambda weight: -np.log(weight),
        radius=lambda u, dimensions: special.gammaincinv(dimensions, u),
        mass=2,
    ),
    "bisquare": Kernel(
        _bisquare,
        factor=1,
        reach=lambda weight: 1.0,
        radius=lambda u, dimensions: np.sqrt(beta_ppf(dimensions / 2, 3, u)),
        mass=1 / 3,
        compact=True,
    ),
}
