"""The continuous ranked probability score of rising atoms a(i) with probabilities w(i).

It is twice the pinball loss averaged over all levels: 2 sum w(i) (1{a(i) > y} - p(i)) (a(i) - y),
where p(i) is the probability below atom i plus half of its own.
"""

import numpy as np

from bqcp.inputs.arrays import Floats


def crps_of_atoms(
    atoms: Floats, weights: Floats, y: Floats, middles: Floats | None = None
) -> Floats:
    """For atoms (m, n). With `middles`, the p(i), these atoms' part of the sum."""
    if middles is None:
        weights = weights / weights.sum(axis=-1, keepdims=True)
        middles = np.cumsum(weights, axis=-1) - weights / 2
    errors = np.where(weights > 0, atoms - y[:, None], 0)
    return np.asarray(2 * np.vecdot(weights * ((errors > 0) - middles), errors))


def crps_of_ramp(
    first: Floats, last: Floats, along: Floats, weights: Floats, middles: Floats, y: Floats
) -> Floats:
    """The same part, in log n a row, for atoms that lie the shares `along` from first to last."""
    start, rise = first - y, last - first
    with np.errstate(divide="ignore", invalid="ignore"):
        passed = np.where(rise > 0, -start / rise, np.where(start > 0, -1, 1))
    count = np.searchsorted(along, passed, side="right")
    weight, moment = (
        np.append(np.cumsum(terms[::-1])[::-1], 0)[count] - terms @ middles
        for terms in (weights, weights * along)
    )
    return np.asarray(2 * (start * weight + rise * moment))
