"""Tests of whether rows that stand near each other, or a period apart, are alike.

They look at ranks, and between them raise about 2 false alarms in 1,000 independent tables.
"""

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.posterior.dependence.serial import FEWEST_DETECTED_ROWS, Series
from bqcp.posterior.dependence.sums import dense_ranks, ratio, stable_order, sum_by

WINDOW = 2**14
"""Short lags are tested on this many rows. Longer tables are also tested in sums of blocks."""
BAND_LEVEL = 2e-4
"""The level of the test of each band of low frequencies."""
PERIOD_LEVEL = 3e-4
TREND_TERMS = 5
TREND_LEVEL = 0.005
SHORTEST_PANEL = 13
"""A fixed pattern with a shorter period is taken for design, such as groups that take turns."""


def detect(values: Floats, groups: Ints | None = None, signs: Bools | None = None) -> Series | None:
    """The rows as a series, if their order shows dependence within `groups`; otherwise None.

    `values` are scores or losses. The `signs` of the first rows' errors show a shared bias much
    sooner than those do.
    """
    if len(values) <= FEWEST_DETECTED_ROWS:
        return None
    ordered, within = _by_group(values, groups)
    tested = [_ranks(ordered[:WINDOW], None if within is None else within[:WINDOW])]
    if signs is not None:
        some = None if groups is None else groups[: len(signs)]
        tested.append(_centred(*_by_group(signs.astype(np.float64), some)))
    periods = [period for one in tested if (period := _shared_period(one)) > 1]
    if len(values) > 2 * WINDOW:
        tested.append(_block_sums(ordered, within))
    if not periods and not any(map(_neighbours_alike, tested)):
        return None
    period = periods[-1] if periods else 1
    if groups is None:
        return Series(np.arange(len(values)), len(values), period=period, detected=True)
    # The period was counted within groups, so each group's rows become consecutive steps.
    steps = np.argsort(stable_order(groups))
    return Series(steps, len(values), period=period, detected=True)


def period_of(values: Floats, steps: Ints | None) -> int:
    """The number of `steps` after which a series' `values` are alike again, or 1."""
    if steps is None:
        return _period(_ranks(values[:WINDOW], None))
    early = np.flatnonzero(steps < WINDOW)
    ranks = _ranks(values[early], None) if len(early) <= 4 * WINDOW else _high(values[early])
    return _period(np.bincount(steps[early], ranks).astype(np.float64))


def _by_group(values: Floats, groups: Ints | None) -> tuple[Floats, Ints | None]:
    if groups is None:
        return values, None
    order = stable_order(groups)
    return values[order], groups[order]


def _ranks(values: Floats, groups: Ints | None) -> Floats:
    """Centred ranks within each group, as shares that are cubed to stress the tail."""
    codes = dense_ranks(values)[0]
    if groups is not None:
        codes = dense_ranks(groups * len(values) + codes)[0]
    counts = np.bincount(codes)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    if groups is None:
        shares = ranks / len(values)
    else:
        sizes = np.bincount(groups)
        shares = (ranks - (np.cumsum(sizes) - sizes)[groups]) / sizes[groups]
    return _centred(shares * shares * shares, groups)


def _high(values: Floats, groups: Ints | None = None) -> Floats:
    """Whether each value is in the top quarter, centred: a rank that needs no sort."""
    sample = np.sort(values[:: max(1, len(values) // 1009)])
    return _centred((values > sample[3 * len(sample) // 4]).astype(np.float64), groups)


def _block_sums(values: Floats, groups: Ints | None) -> Floats:
    size = len(values) // 1024
    sums: Floats = _high(values, groups)[: 1024 * size].reshape(1024, size).sum(axis=1)
    return _centred(sums, None)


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
