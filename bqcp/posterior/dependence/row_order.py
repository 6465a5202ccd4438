"""Tests of whether rows that stand near each other, or a period apart, are alike.

They look at ranks, and between them raise about 2 false alarms in 1,000 independent tables.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.dependence.serial import FEWEST_DETECTED_ROWS, Series
from bqcp.posterior.dependence.units import dense_ranks, ratio, sum_by

WINDOW = 2**14
"""Short lags are tested on this many rows. Longer tables are also tested in sums of blocks."""
BAND_LEVEL = 2e-4
"""The level of the test of each band of low frequencies."""
PERIOD_LEVEL = 3e-4
TREND_TERMS = 5
TREND_LEVEL = 0.005
SHORTEST_PANEL = 13
"""A fixed pattern with a shorter period is taken for design, such as groups that take turns."""


def detect(
    values: Floats, series: Series, groups: Ints | None = None, residuals: Floats | None = None
) -> Series | None:
    """The `series` to allow for, if its order shows dependence within `groups`; otherwise None.

    `values` are scores or losses. Signed `residuals` show a shared bias much sooner than those do.
    """
    if len(values) <= FEWEST_DETECTED_ROWS:
        return None
    order = _order(series, groups)
    head = order[:WINDOW] if isinstance(order, np.ndarray) else slice(WINDOW)
    within = None if groups is None else groups[head]
    ranked = [_ranks(values[head], within, power=3)]
    if residuals is not None:
        ranked.append(_centred(np.sign(_ranks(residuals[head], within, power=1)), within))
    periods = [period for one in ranked if (period := _shared_period(one)) > 1]
    if len(values) > 2 * WINDOW:
        ranked.append(_block_sums(values[order], None if groups is None else groups[order]))
    if not periods and not any(map(_neighbours_alike, ranked)):
        return None
    found = replace(series, detected=True)
    if series.count < len(values):  # the lags above were counted in rows, not in steps
        return with_period(found, values)
    return replace(found, period=periods[-1] if periods else 1)


def with_period(series: Series, values: Floats) -> Series:
    """`series` with the period after which its `values` are alike again, if they have one."""
    early = np.flatnonzero(series.codes < WINDOW)
    ranks = (
        _ranks(values[early], None, power=3) if len(early) <= 4 * WINDOW else _high(values[early])
    )
    return replace(series, period=_period(np.bincount(series.codes[early], ranks)))


def is_sorted(values: NDArray[Any]) -> bool:
    """Whether `values` rise throughout or fall throughout. A constant does neither."""

    def monotone(some: NDArray[Any]) -> bool:
        return bool((some[1:] >= some[:-1]).all() or (some[1:] <= some[:-1]).all())

    # A few rows settle the usual case, so that calibrating costs nothing more.
    glimpse = values[:: max(1, len(values) // 64)]
    return bool(values[0] != values[-1]) and monotone(glimpse) and monotone(values)


def is_grouped(codes: Ints) -> bool:
    """Whether there are several classes, and the rows of each stand together."""
    changes = np.flatnonzero(codes[1:] != codes[:-1]) if _few_changes(codes) else np.empty(0, int)
    return len(changes) > 0 and len(np.unique(codes[np.append(changes, -1)])) == len(changes) + 1


def _few_changes(codes: Ints) -> bool:
    glimpse = codes[:1024]
    return np.count_nonzero(glimpse[1:] != glimpse[:-1]) < len(np.unique(glimpse))


def _order(series: Series, groups: Ints | None) -> Ints | slice:
    """The rows by group, and then by time."""
    in_order = not (series.codes[1:] < series.codes[:-1]).any()
    if groups is None:
        return slice(None) if in_order else np.argsort(series.codes, kind="stable")
    small = groups.astype(np.min_scalar_type(groups.max()))  # which NumPy sorts by radix
    return np.argsort(small, kind="stable") if in_order else np.lexsort((series.codes, small))


def _ranks(values: Floats, groups: Ints | None, power: int) -> Floats:
    """Centred ranks within each group, as shares raised to a `power` that stresses the tail."""
    codes = dense_ranks(values)[0]
    if groups is not None:
        codes = dense_ranks(groups * len(values) + codes)[0]
    counts = np.bincount(codes)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    if groups is None:
        return _centred((ranks / len(values)) ** power, None)
    sizes = np.bincount(groups)
    return _centred(((ranks - (np.cumsum(sizes) - sizes)[groups]) / sizes[groups]) ** power, groups)


def _high(values: Floats, groups: Ints | None = None) -> Floats:
    """Whether each value is in the top quarter, centred: a rank that needs no sort."""
    sample = np.sort(values[:: max(1, len(values) // 1009)])
    return _centred((values > sample[3 * len(sample) // 4]).astype(np.float64), groups)


def _block_sums(values: Floats, groups: Ints | None) -> Floats:
    size = len(values) // 1024
    sums: Floats = _high(values, groups)[: 1024 * size].reshape(1024, size).sum(axis=1)
    return sums - sums.mean()


def _centred(values: Floats, groups: Ints | None) -> Floats:
    if groups is None:
        values -= values.mean()
    else:
        sizes = np.bincount(groups).astype(np.float64)
        values -= ratio(sum_by(groups, len(sizes), values), sizes)[groups]
    return values


def _neighbours_alike(ranks: Floats) -> bool:
    """Whether low frequencies have too much power, even once a trend is taken out.

    A trend is what independent rows show when they are sorted by a covariate, or drift in a way
    that weights are meant for. It is fitted by a monotone curve and the slowest cosines.
    """
    if _excess_power(ranks, 0) > BAND_LEVEL:
        return False
    from scipy.optimize import isotonic_regression

    fits = [ranks - isotonic_regression(ranks, increasing=way).x for way in (True, False)]
    detrended = min(fits, key=lambda rest: float(rest @ rest))
    return max(_excess_power(one, TREND_TERMS) for one in (ranks, detrended)) <= TREND_LEVEL


def _excess_power(values: Floats, skipped: int) -> float:
    """The smallest p-value of the power in the lowest half, quarter, ... of the frequencies."""
    from scipy import fft

    power = np.cumsum(fft.dct(values)[1 + skipped :] ** 2)
    if power[-1] < 1e-9:
        return 1.0
    bands = len(power) >> np.arange(1, (len(power) // 12).bit_length())
    shares = power[bands - 1] / power[-1]
    return float(special.betaincc(bands / 2, (len(power) - bands) / 2, shares).min(initial=1))


def _shared_period(ranks: Floats) -> int:
    """The period of `ranks`, unless it is only that of a short pattern that never changes."""
    period = _period(ranks)
    if 1 < period < SHORTEST_PANEL:
        return _period(_centred(ranks.copy(), np.arange(len(ranks)) % period))
    return period


def _period(values: Floats) -> int:
    """The lag at which `values` are alike beyond what neighbours explain; 1 if there is none."""
    from scipy import fft

    longest = len(values) // 3
    if longest < 8 or values @ values < 1e-9:
        return 1
    news = values[1:] - values[:-1] * (values[1:] @ values[:-1] / (values @ values))
    news -= news.mean()
    size = fft.next_fast_len(len(news) + longest, real=True)
    power = np.abs(fft.rfft([news, news**2], size)) ** 2
    # A trend would lift every lag, so the lowest frequencies get the power of the others.
    slow = len(power[0]) // 16
    power[0, :slow] = power[0, slow:].mean()
    products, squares = fft.irfft(power, size)[:, : longest + 1]
    # Scaled by their own squares, a few rare values that happen to line up prove nothing.
    z = products / np.sqrt(np.maximum(squares, squares.mean()) + 1e-12)
    z[:2] = 0
    best = int(z.argmax())
    if z[best] < -special.ndtri(PERIOD_LEVEL / longest):
        return 1
    divisors = np.flatnonzero(best % np.arange(1, best + 1) == 0) + 1
    return int(divisors[np.argmax(z[divisors] >= z[best] / 2)])
