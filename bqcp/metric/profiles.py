"""Averages of weighted quantile functions. The quantile function of distances is a *profile*.

Each row is worked on alone, so its result is the same to the last bit in any batch.
"""

import numpy as np

from bqcp.inputs.arrays import Floats


def lower_tail_means(values: Floats, weights: Floats, mass: float) -> Floats:
    """Each row's mean quantile over the levels (0, mass), for (k,) weights that sum to 1.

    >>> lower_tail_means(np.array([[9.0, 1.0, 3.0]]), np.array([0.5, 0.25, 0.25]), mass=0.5)
    array([2.])
    """
    ordered = weights.take(values.argsort(axis=1))
    still_needed = np.maximum(mass - (ordered.cumsum(axis=1) - ordered), 0)
    means: Floats = (np.minimum(ordered, still_needed) * np.sort(values, axis=1)).sum(axis=1) / mass
    return means


def sliced_quantiles(values: Floats, weights: Floats, slices: int) -> Floats:
    """Each row's mean quantile over `slices` equal ranges of levels, shape (rows, slices).

    >>> sliced_quantiles(np.array([[9.0, 1.0, 3.0]]), np.array([0.5, 0.25, 0.25]), slices=2)
    array([[2., 9.]])
    """
    ordered = weights.take(values.argsort(axis=1))
    rising = np.sort(values, axis=1)
    lowest = rising[:, :1]
    levels = ordered.cumsum(axis=1)
    integrals = (ordered * (rising - lowest)).cumsum(axis=1)
    edges = np.arange(slices + 1) / slices
    at_edges = np.array([np.interp(edges, *row) for row in zip(levels, integrals, strict=True)])
    means: Floats = lowest + (at_edges[:, 1:] - at_edges[:, :-1]) * slices
    return means
