"""The number of steps after which a series is alike again: a season, or a panel's length."""

from functools import lru_cache

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints

LEVEL = 1e-4
"""About the chance that independent values are given a period."""
LONGEST_FADING = 12
"""Beyond this lag, likeness that fades seldom passes for a period."""


def find_period(values: Floats) -> int:
    """The lag at which `values` are alike beyond what neighbours explain; 1 if there is none."""
    if len(values) < 24 or values @ values < 1e-9:
        return 1
    scores = lag_scores(values)
    scores[:, _fading_lags(values)] = 0
    alone, together = scores
    # The sums are skewed like a chi-square, which Wilson and Hilferty's cube root undoes.
    step = np.sqrt(2 / (9 * np.maximum(np.arange(len(alone)), 1)))
    normal = np.maximum(alone, (np.cbrt(1 + 3 * step * together) - 1) / step + step)
    if normal.max() < -special.ndtri(LEVEL / len(alone)):
        return 1
    # Twice or half the true period scores about 0.7 of it, and half of it would hide dependence.
    scores = np.maximum(alone, together)
    best = int(scores.argmax())
    return best * int(np.flatnonzero(scores[::best] >= 0.87 * scores[best])[-1])


def _fading_lags(values: Floats) -> Ints:
    """The first lags, for as long as likeness only fades. Subjects and overlaps give those."""
    lags = np.arange(1, min(LONGEST_FADING, len(values) // 3) + 1)
    alike = np.array([values[lag:] @ values[:-lag] for lag in lags]) / (values @ values)
    noise = 3 / np.sqrt(len(values))
    fades = (alike < np.minimum.accumulate(alike) + noise) & (alike[0] > noise)
    return np.asarray(lags[np.logical_and.accumulate(fades)])


def lag_scores(values: Floats) -> Floats:
    """For lags up to a third of the rows: how alike rows that far apart are, in standard errors.

    The first row of scores is for each lag alone, as in a season whose effect fades. The second
    adds all its multiples, as in a panel whose series are laid end to end.
    """
    from scipy import fft

    size, longest = len(values), len(values) // 3
    news = values[1:] - values[:-1] * (values[1:] @ values[:-1] / (values @ values))
    news -= news.mean()
    length = fft.next_fast_len(2 * size, real=True)
    power = np.abs(fft.rfft([news, news**2], length)) ** 2
    # A trend would lift every lag, so the lowest frequencies get the power of the others.
    slow = len(power[0]) // 16
    power[0, :slow] = power[0, slow:].mean()
    products, squares = fft.irfft(power, length)[:, :size]
    # Scaled by their own squares, a few rare values that happen to line up prove nothing.
    squares = np.maximum(squares, (news @ news / size) ** 2 * np.arange(size, 0, -1)) + 1e-12
    starts, multiples = _multiples(size)
    summed, spread = (np.add.reduceat(one[multiples], starts) for one in (products, squares))
    scores = np.zeros((2, longest + 1))
    scores[:, 2:] = (products / np.sqrt(squares))[2 : longest + 1], summed / np.sqrt(spread)
    return scores


@lru_cache(maxsize=4)
def _multiples(size: int) -> tuple[Ints, Ints]:
    """Where the multiples of each lag from 2 start, and all of them laid end to end."""
    lags = np.arange(2, size // 3 + 1)
    counts = (size - 1) // lags
    starts = np.cumsum(counts) - counts
    factors = np.arange(counts.sum()) - np.repeat(starts - 1, counts)
    return starts, np.repeat(lags, counts) * factors
