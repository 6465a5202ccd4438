"""Bounds on n sorted uniform variables that hold at all ranks together.

The bounds at rank j cut the same `tail` probability off each side of Beta(j, n + 1 - j). The tail
is the one at which all of them hold with the probability asked for.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.numerics.beta import beta_ppf

EXACT_UP_TO = 400
"""Past this size the recursion is continued by its limit, in `_tails_of_large_sizes`."""
RESOLUTION = 1e-8
"""Of the recursion. A confidence closer to 1 gets Bonferroni's tail."""
KNOT_RATIO = 1.01


def lower_bounds(ranks: Ints, size: int, confidence: float) -> Floats:
    """The bounds at these ranks, from 0 to n + 1. The upper one at j is 1 less that at n + 1 - j.

    They are exact at the hundred ranks nearest each end, and from there at ranks 1% apart. Straight
    lines between those are within 0.0001 standard deviations.
    """
    steps = np.arange(math.ceil(math.log(size / 2 + 1, KNOT_RATIO)))
    half = np.append(0, np.rint(KNOT_RATIO**steps))
    knots = np.unique([half, size + 1 - half])
    first, last = np.searchsorted(knots, [ranks.min(), ranks.max()])
    knots = knots[max(first - 1, 0) : last + 1]
    if ranks.size < len(knots):
        after = np.searchsorted(knots, ranks)
        knots = knots[np.unique([np.maximum(after - 1, 0), after])]
    tail = equal_tail(size, max(confidence, RESOLUTION))
    return np.asarray(np.interp(ranks, knots, beta_ppf(knots, size + 1 - knots, tail)))


@lru_cache(maxsize=4096)
def equal_tail(size: int, confidence: float) -> float:
    """The tail probability at which the bounds on `size` ranks hold with `confidence`."""
    failure = 1 - confidence
    bonferroni = failure / (2 * max(size, 1))
    if size <= 1 or failure < RESOLUTION:
        return bonferroni
    if size > EXACT_UP_TO:
        return math.exp(_tails_of_large_sizes(confidence)(math.log(size)))

    def excess(log_tail: float) -> float:
        return math.log1p(-probability_inside(size, math.exp(log_tail))) - math.log(failure)

    return math.exp(_root(excess, math.log(bonferroni), math.log(failure / 2)))


def probability_inside(size: int, tail: float) -> float:
    """The exact probability that every rank is within its bounds.

    Sorted uniforms are the points of a Poisson process, given that there are n. The recursion
    carries the distribution of the count so far from one bound to the next, and drops the counts
    that break one. It stops at 1/2, because the second half mirrors the first.
    """
    ranks = np.arange(1, size + 1)
    lower = beta_ppf(ranks, size + 1 - ranks, tail)
    upper = 1 - lower[::-1]
    stops = np.unique([0, 0.5, *lower[lower < 0.5], *upper[upper < 0.5]])
    fewest, most = np.searchsorted(upper, stops[1:], "right"), np.searchsorted(lower, stops[1:])
    starts = np.append(0, fewest[:-1])
    jumps, rates = np.arange((most - starts).max() + 1), size * np.diff(stops)[:, None]
    poisson = np.exp(jumps * np.log(rates) - rates - special.gammaln(jumps + 1))

    counts = np.ones(1)
    for kernel, start, low, high in zip(poisson, starts, fewest, most, strict=True):
        counts = np.convolve(counts, kernel[: high - start + 1])[low - start : high - start + 1]
    half = np.zeros(size + 1)
    half[fewest[-1] : most[-1] + 1] = counts
    return float(half @ half[::-1]) / math.exp(size * math.log(size) - size - math.lgamma(size + 1))


@lru_cache(maxsize=64)
def _tails_of_large_sizes(confidence: float) -> Callable[[float], float]:
    """The log of the tail as a function of the log of the size.

    In standard deviations, and with half the log odds as time, the ranks follow an
    Ornstein-Uhlenbeck process. A larger size leaves the two ends as they are, and makes the middle
    last longer by the log of the ratio of sizes. So each tail suits one size.
    """
    from scipy.interpolate import CubicSpline

    def log_size(tail: float) -> float:
        spare = math.log(probability_inside(EXACT_UP_TO, tail) / confidence)
        return math.log(EXACT_UP_TO) + spare / _escape_rate(tail)

    log_tails = math.log(equal_tail(EXACT_UP_TO, confidence)) - np.linspace(0, 2.5, 13)
    spline = CubicSpline(list(map(log_size, np.exp(log_tails))), log_tails)
    return lambda log_size: float(spline(log_size))


def _escape_rate(tail: float) -> float:
    """The rate at which a standard Ornstein-Uhlenbeck process passes its two `tail` quantiles."""
    edge = special.ndtri(tail) ** 2 / 2
    # It is the first rate at which Kummer's function is 0 at the edge. The second lies past `high`.
    high = math.log(max(1.99, math.pi**2 / (8 * edge)))
    return math.exp(_root(lambda log: special.hyp1f1(-math.exp(log) / 2, 0.5, edge), -60, high))


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, low, high, xtol=1e-9))
