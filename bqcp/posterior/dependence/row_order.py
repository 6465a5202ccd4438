"""Tests of whether rows that stand near each other, or a period apart, are alike.

They look at ranks, and between them raise about 1 false alarm in 1,000 independent tables.
"""

import math
from itertools import repeat

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, ratio
from bqcp.inputs.codes import dense_ranks, stable_order, sum_by
from bqcp.posterior.dependence.period import find_period, lag_scores
from bqcp.posterior.dependence.serial import FEWEST_DETECTED_ROWS, Series
from bqcp.posterior.dependence.sums import sums_of_values

WINDOW = 2**14
"""Short lags are tested on this many rows. Longer tables are also tested in sums of blocks."""
BAND_LEVEL = 1e-4
"""The level of the test of each band of low frequencies."""
TREND_TERMS = 5
TREND_LEVELS = 0.005, 0.02
"""For scores and for signed errors. Sorting by a covariate more often gives the first a trend."""
MOST_BORROWED = 4
"""Large units that happen to be quiet leave the tail no sign of themselves. So the design effect
is at least that of the signed errors, up to this."""
SHORTEST_PANEL = 13
"""A fixed pattern with a shorter period is taken for design, such as groups that take turns."""
STILL_ALIKE = 2.6
"""Unless rows a period apart are alike by this many standard errors even without the pattern."""


def detect(
    values: Floats, groups: Ints | None = None, errors: Floats | None = None
) -> Series | None:
    """The rows as a series, if their order shows dependence within `groups`; otherwise None.

    `values` are scores or losses. The first rows' signed `errors` show a shared bias much
    sooner than those do.
    """
    if len(values) <= FEWEST_DETECTED_ROWS:
        return None
    ordered, within = _by_group(values, groups)
    first = None if within is None else within[:WINDOW]
    tested = [_ranks(ordered[:WINDOW], first)]
    uneven = _unevenness(tested[0], first)
    if errors is not None:
        some = None if groups is None else groups[: len(errors)]
        tested.append(_ranks(*_by_group(errors, some), tail=False))
    periods = [period for one in tested if (period := _shared_period(one)) > 1]
    alike = bool(periods) or any(map(_neighbours_alike, tested, repeat(uneven), TREND_LEVELS))
    if not alike and not (len(values) > 2 * WINDOW and _blocks_alike(ordered, within)):
        return None
    period = periods[-1] if periods else 1
    least = 1.0 if errors is None else min(_effect(tested[-1], period), MOST_BORROWED)
    # The period was counted within groups, so each group's rows become consecutive steps.
    steps = np.arange(len(values)) if groups is None else np.argsort(stable_order(groups))
    return Series(steps, len(values), period=period, detected=True, least=least)


def period_of(values: Floats, steps: Ints | None) -> int:
    """The number of `steps` after which a series' `values` are alike again, or 1."""
    if steps is None:
        return find_period(_ranks(values[:WINDOW], None))
    early = np.flatnonzero(steps < WINDOW)
    ranks = _ranks(values[early], None) if len(early) <= 4 * WINDOW else _high(values[early])
    return find_period(np.bincount(steps[early], ranks).astype(np.float64))


def _effect(ranks: Floats, period: int) -> float:
    series = Series(np.arange(len(ranks)), len(ranks), period=period, detected=True)
    sums = sums_of_values(series.codes, series.count, ranks[None, None], np.ones((1, len(ranks))))
    return float(np.fmax(series.design_effect(sums)[0, 0], 1))


def _by_group(values: Floats, groups: Ints | None) -> tuple[Floats, Ints | None]:
    if groups is None:
        return values, None
    order = stable_order(groups)
    return values[order], groups[order]


def _ranks(values: Floats, groups: Ints | None, tail: bool = True) -> Floats:
    """Centred ranks within each group, as shares. Cubing them stresses the `tail`."""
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
    return _centred(shares * shares * shares if tail else shares, groups)


def _high(values: Floats, groups: Ints | None = None) -> Floats:
    """Whether each value is in the top quarter, centred: a rank that needs no sort."""
    sample = np.sort(values[:: max(1, len(values) // 1009)])
    return _centred((values > sample[3 * len(sample) // 4]).astype(np.float64), groups)


def _blocks_alike(values: Floats, groups: Ints | None) -> bool:
    high, size = _high(values, groups), len(values) // 1024
    sums = high[: 1024 * size].reshape(1024, size).sum(axis=1)
    return _neighbours_alike(_centred(sums, None), _unevenness(high, groups), TREND_LEVELS[0])


def _centred(values: Floats, groups: Ints | None) -> Floats:
    if groups is None:
        values -= values.mean()
    else:
        sizes = np.bincount(groups).astype(np.float64)
        values -= ratio(sum_by(groups, len(sizes), values), sizes)[groups]
    return values


def _unevenness(ranks: Floats, groups: Ints | None) -> float:
    """By what factor chance moves the power more, where ties give the groups unequal variances."""
    if groups is None or not ranks.any():
        return 1.0
    sizes = np.bincount(groups).astype(np.float64)
    squares = sum_by(groups, len(sizes), ranks * ranks)
    return float(len(ranks) * ratio(squares * squares, sizes).sum() / squares.sum() ** 2)


def _neighbours_alike(ranks: Floats, uneven: float, trend_level: float) -> bool:
    """Whether low frequencies have too much power, even once a trend is taken out.

    A trend is what independent rows show when they are sorted by a covariate, or drift in a way
    that weights are meant for. It is fitted by a monotone curve and the slowest cosines.
    """
    if _excess_power(ranks, 0, uneven) > BAND_LEVEL:
        return False
    from scipy.optimize import isotonic_regression

    fits = [ranks - isotonic_regression(ranks, increasing=way).x for way in (True, False)]
    detrended = min(fits, key=lambda rest: float(rest @ rest))
    return max(_excess_power(one, TREND_TERMS, uneven) for one in (ranks, detrended)) <= trend_level


def _excess_power(values: Floats, skipped: int, uneven: float) -> float:
    """The smallest p-value of the power in the lowest half, quarter, ... of the frequencies."""
    from scipy import fft

    power = np.cumsum(fft.dct(values)[1 + skipped :] ** 2)
    if power[-1] < 1e-9:
        return 1.0
    bands = len(power) >> np.arange(1, (len(power) // 12).bit_length())
    shares = power[bands - 1] / power[-1]
    # Among rare values, two that happen to be neighbours would otherwise pass for a pattern.
    skewness = np.mean(values * values * values) / np.mean(values * values) ** 1.5
    half = 1 / (2 * uneven + skewness**4 / len(values))
    return float(special.betaincc(bands * half, (len(power) - bands) * half, shares).min(initial=1))


def _shared_period(ranks: Floats) -> int:
    """The period of `ranks`, unless it is only that of a short pattern that never changes."""
    period, pattern = find_period(ranks), 1
    while pattern < (pattern := math.lcm(pattern, period)) < SHORTEST_PANEL:
        changes = _centred(ranks.copy(), np.arange(len(ranks)) % pattern)
        if changes @ changes > 1e-9 and lag_scores(changes)[0][period] > STILL_ALIKE:
            break
        period = find_period(changes)
    return period
