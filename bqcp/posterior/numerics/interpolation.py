"""A smooth, costly function at many points, from its values at a few."""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from bqcp.inputs.arrays import Floats

NODES = 7
TOLERANCE = 1e-10


def interpolated(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """``function(points)``, (m, d) to (m, k), to about `TOLERANCE` of each output's size.

    It fits a Chebyshev polynomial on the points' bounding box. If the terms of highest degree
    still matter, it halves the points, and in the end it evaluates the last few directly.
    """
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    counts = np.where(span > 0, NODES, 1)
    if len(points) <= 3 * counts.prod():
        return function(points)

    nodes = np.array(list(product(*map(chebyshev.chebpts1, counts))))
    values = function(low + span * (nodes + 1) / 2)
    if np.isfinite(values).all():
        coefficients = np.linalg.solve(_terms(nodes, counts), values)
        highest = np.indices(counts.tolist()).max(axis=0).ravel() == NODES - 1
        if (np.abs(coefficients[highest]) <= TOLERANCE * np.abs(values).min(axis=0)).all():
            inside = 2 * (points - low) / np.where(span > 0, span, 1) - 1
            return _terms(inside, counts) @ coefficients

    result = np.empty((len(points), values.shape[1]))
    for half in np.array_split(np.argsort(points[:, 0]), 2):
        result[half] = interpolated(function, points[half])
    return result


def _terms(points: Floats, counts: np.ndarray) -> Floats:
    """Every product of one Chebyshev polynomial for each coordinate, at each point."""
    factors: list[Any] = list(map(chebyshev.chebvander, points.T, counts - 1))
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(points), -1), factors)
