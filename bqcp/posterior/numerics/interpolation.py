"""A smooth, costly function at many points, from its values at a few."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from bqcp.inputs.arrays import Floats, row_blocks

FIRST_NODES, MOST_NODES = 5, 17
TOLERANCE = 1e-9


def interpolated(function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """``function(points)``, (2, m) to (k, m), to about `TOLERANCE` of each output's size.

    It fits Chebyshev polynomials of rising degree on the points' bounding box, until the terms of
    highest degree no longer matter. Failing that it halves the box, and few points are evaluated
    directly.
    """
    low, span = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True)
    counts = np.where(span[:, 0] > 0, FIRST_NODES, 1)
    while counts.max() <= MOST_NODES:
        axes = list(map(chebyshev.chebpts1, counts))
        nodes = np.array(list(product(*axes))).T
        if points.shape[1] <= 2 * nodes.shape[1]:
            return function(points)
        values = function(low + span * (nodes + 1) / 2)
        if not span.any():
            return np.repeat(values, points.shape[1], axis=1)
        if not np.isfinite(values).all():
            break
        first, second = (np.linalg.inv(chebyshev.chebvander(one, len(one) - 1)) for one in axes)
        terms = first @ values.reshape(-1, len(first), len(second)) @ second.T
        matter = np.abs(terms) > TOLERANCE * np.abs(values).min(axis=1)[:, None, None]
        coarse = np.array([matter[:, -1].any(), matter[:, :, -1].any()]) & (counts > 1)
        counts = np.where(coarse, counts + 4, counts)
        if not coarse.any():
            return _evaluated(terms, 2 * (points - low) / np.where(span > 0, span, 1) - 1)

    result, widest = np.empty((len(values), points.shape[1])), span.argmax()
    lower = points[widest] - low[widest] < span[widest] / 2
    for half in (lower, ~lower):
        result[:, half] = interpolated(function, np.compress(half, points, axis=1))
    return result


def _evaluated(terms: Floats, points: Floats) -> Floats:
    result = np.empty((len(terms), points.shape[1]))
    for block in row_blocks(points.shape[1], terms.shape[1]):
        first, second = map(chebyshev.chebvander, points[:, block], np.array(terms.shape[1:]) - 1)
        result[:, block] = np.einsum("kim,im->km", terms @ second.T, first.T)
    return result
