"""A set on the line as a union of intervals, found without a grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats
from bqcp.metric.scores import LocalScore

FIRST_KNOTS = 16
ROUNDS = 6
CUTS = np.arange(1, 4) / 4


def line_intervals(local: LocalScore, threshold: float) -> Floats:
    """The points with a score of at most `threshold`, as sorted (lower, upper) rows.

    The radius changes no faster than y, so a stretch whose ends are far enough from the limit holds
    no edge of the set. The others are cut finer, to 1/4096 of their first length. The radius is
    piecewise linear, so interpolating within the last stretch is nearly always exact.
    """
    limit = local.scale.limit(np.array([threshold]))[0]
    if limit == np.inf:
        return np.array([[-np.inf, np.inf]])
    responses = np.sort(local.responses[:, 0])
    spread_out = responses[np.linspace(0, len(responses) - 1, FIRST_KNOTS).astype(int)]
    # A value that repeats can be in the set all alone, where no search would come upon it.
    knots = np.union1d(spread_out, responses[1:][responses[1:] == responses[:-1]])
    # At a distance s beyond the outermost response, the radius is at least s - that response's.
    reach = 2 * (limit + local.radii(knots[[0, -1], None])) + np.spacing(abs(knots).max() or 1.0)
    knots = np.concatenate([[knots[0] - reach[0]], knots, [knots[-1] + reach[1]]])
    radii = local.radii(knots[:, None])
    for _ in range(ROUNDS):
        margins, widths = abs(radii - limit), np.diff(knots)
        unsettled = margins[:-1] + margins[1:] <= 1.001 * widths
        cuts = (knots[:-1][unsettled, None] + widths[unsettled, None] * CUTS).ravel()
        knots, order = np.unique(np.append(knots, cuts), return_index=True)
        radii = np.append(radii, local.radii(cuts[:, None]))[order]
    before = np.flatnonzero(np.diff(local.scale.score(radii) <= threshold))
    share = np.clip((limit - radii[before]) / (radii[before + 1] - radii[before]), 0, 1)
    left, right = knots[before], knots[before + 1]
    edges: Floats = np.where(share == 1, right, left + share * (right - left))
    return edges.reshape(-1, 2)


def total_lengths(intervals: NDArray[Any]) -> Floats:
    """The length of each set in an array of results of `line_intervals`."""
    return np.reshape([np.diff(each).sum() for each in intervals.flat], intervals.shape)
