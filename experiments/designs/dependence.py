"""Calibration tables whose rows are not independent, each with its true coverage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import signal, special

import bqcp

from ..data import read_r
from ..study import Array, Rng


@dataclass(frozen=True)
class Tables:
    """Signed `errors` (tables, n) with the same `units`, sorted by unit or by time."""

    errors: Array
    units: Any
    coverage: Callable[[Array], Array] = lambda thresholds: special.erf(thresholds / 2**0.5)
    """The share of new rows whose absolute error is within each threshold."""
    weights: Array | None = None


Design = Callable[[Rng], Tables]
TOGETHER = 20
"""Tables that are drawn at once, and so share their units' sizes."""


def _mixed(rng: Rng, shared: Array, correlation: float) -> Array:
    mixed: Array = correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(
        size=shared.shape
    )
    return mixed


def _autoregressive(rng: Rng, correlation: float, shape: tuple[int, ...]) -> Array:
    """Stationary along axis 1, with variance 1."""
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= (1 - correlation**2) ** 0.5
    return np.asarray(signal.lfilter([1], [1, -correlation], shocks, axis=1))


def subjects(rng: Rng, count: int, size: float, spread: float, correlation: float) -> Tables:
    """Sizes are lognormal, with mean about `size` and a log standard deviation of `spread`."""
    sizes = np.ceil(size * np.exp(spread * rng.normal(size=count) - spread**2 / 2))
    units = np.repeat(np.arange(count), sizes.astype(int))
    return Tables(_mixed(rng, rng.normal(size=(TOGETHER, count))[:, units], correlation), units)


def large_subjects_err_more(rng: Rng) -> Tables:
    """One subject in five has 30 rows and errors twice as large; the others have 3 rows."""
    large = rng.random(150) < 0.2
    units = np.repeat(np.arange(150), np.where(large, 30, 3))
    errors = _mixed(rng, rng.normal(size=(TOGETHER, 150))[:, units], 0.5) * (1 + large[units])

    def coverage(thresholds: Array) -> Array:
        within = special.erf(thresholds[..., None] / 2**0.5 / [2, 1])
        return np.asarray(np.average(within, axis=-1, weights=[0.2 * 30, 0.8 * 3]))

    return Tables(errors, units, coverage)


def series(rng: Rng, steps: int, correlation: float, season: int = 1) -> Tables:
    errors = _autoregressive(rng, correlation, (TOGETHER, steps // season, season))
    return Tables(errors.reshape(TOGETHER, -1), bqcp.Serial())


def overlapping(rng: Rng, steps: int, horizon: int) -> Tables:
    """The errors of forecasts of a random walk, made at every step."""
    walk = rng.normal(size=(TOGETHER, steps + horizon)).cumsum(axis=1)
    return Tables((walk[:, horizon:] - walk[:, :-horizon]) / horizon**0.5, bqcp.Serial())


def slow_under_noise(rng: Rng) -> Tables:
    return Tables(_mixed(rng, _autoregressive(rng, 0.99, (TOGETHER, 2000)), 0.5), bqcp.Serial())


def panel(rng: Rng, share: float, persistence: float, by_time: bool) -> Tables:
    """20 series at 60 times, whose shared shock has this `share` of the variance."""
    times = np.repeat(np.arange(60), 20) if by_time else np.tile(np.arange(60), 20)
    shocks = _autoregressive(rng, persistence, (TOGETHER, 60))
    return Tables(_mixed(rng, shocks[:, times], share), bqcp.Serial(times))


def lecturers(rng: Rng, count: int) -> Tables:
    """Lecturers drawn with replacement, each with all their ratings."""
    errors, ascending = _rating_errors()
    drawn = [errors[one] for one in rng.integers(len(errors), size=count)]
    units = np.repeat(np.arange(count), list(map(len, drawn)))

    def coverage(thresholds: Array) -> Array:
        return np.asarray(np.searchsorted(ascending, thresholds, "right") / len(ascending))

    return Tables(np.concatenate(drawn)[None], units, coverage)


@cache
def _rating_errors() -> tuple[list[Array], Array]:
    """Each lecturer's errors around the mean for the department and kind of lecture and student."""
    ratings = read_r("InstEval.rda")["InstEval"]
    cells = ratings.groupby(["dept", "service", "lectage", "studage"], observed=True)
    errors = (ratings.y - cells.y.transform("mean")).astype(float)
    each = [one.to_numpy() for _, one in errors.groupby(ratings.d, observed=True)]
    return each, np.sort(abs(errors.to_numpy()))


def _kernel(places: Array) -> Array:
    return np.asarray(np.exp(-((places - 0.5) ** 2).sum(axis=-1) / (2 * 0.2**2)))


def clustered_sites(rng: Rng, correlation: float) -> Tables:
    """200 clusters of 8 sites, under a Gaussian kernel at the centre of the unit square."""
    units = np.arange(1600) // 8
    places = rng.random((200, 2))[units] + 0.01 * rng.normal(size=(1600, 2))
    errors = _mixed(rng, rng.normal(size=(TOGETHER, 200))[:, units], correlation)
    return Tables(errors, units, weights=_kernel(places))


def periods_of_a_map(rng: Rng, periods: int) -> Tables:
    """50 sites in each period, with a fresh smooth field that has 80% of the variance."""
    places = rng.random((50, 2))
    covariance = np.exp(-((places[:, None] - places) ** 2).sum(axis=2) / 0.4**2)
    fields = rng.multivariate_normal(np.zeros(50), covariance, (TOGETHER, periods), method="eigh")
    errors = _mixed(rng, fields.reshape(TOGETHER, -1), 0.8)
    return Tables(errors, np.arange(50 * periods) // 50, weights=np.tile(_kernel(places), periods))


def _subjects(count: int, size: int, spread: float, *correlations: float) -> dict[str, Design]:
    sizes = f"about {size}, unequal" if spread else f"{size}"
    return {
        f"{count} units of {sizes}, correlation {one:g}": partial(
            subjects, count=count, size=size, spread=spread, correlation=one
        )
        for one in correlations
    }


INDEPENDENT, BEYOND = "independent rows", "a slow signal"
FAMILIES: dict[str, dict[str, Design]] = {
    INDEPENDENT: _subjects(30, 20, 0, 0)
    | _subjects(300, 4, 0, 0)
    | _subjects(100, 10, 1.25, 0)
    | {"a series of 500, correlation 0": partial(series, steps=500, correlation=0)},
    "equal units": _subjects(30, 20, 0, 0.3, 0.6, 0.95)
    | _subjects(100, 10, 0, 0.5, 0.8)
    | _subjects(300, 4, 0, 0.95),
    "unequal units": _subjects(30, 10, 1.25, 0.35, 0.6, 0.95)
    | _subjects(100, 10, 1.25, 0.3, 0.8)
    | _subjects(300, 4, 1.25, 0.5, 0.95)
    | {"150 units, of which the large err more": large_subjects_err_more},
    "series": {
        **{
            f"AR(1) {correlation}, {steps:,} steps": partial(
                series, steps=steps, correlation=correlation
            )
            for correlation, steps in [(0.5, 300), (0.8, 200), (0.95, 600), (0.95, 2000)]
        },
        "seasonal AR 0.8, 30 periods of 24": partial(series, steps=720, correlation=0.8, season=24),
        "seasonal AR 0.9, 60 periods of 7": partial(series, steps=420, correlation=0.9, season=7),
        "overlapping horizon 6, 300 steps": partial(overlapping, steps=300, horizon=6),
        "overlapping horizon 24, 500 steps": partial(overlapping, steps=500, horizon=24),
    },
    "panels": {
        "panel by time, shock 50%": partial(panel, share=0.5, persistence=0, by_time=True),
        "panel by time, lasting shock 50%": partial(
            panel, share=0.5, persistence=0.6, by_time=True
        ),
        "panel by series, shock 50%": partial(panel, share=0.5, persistence=0, by_time=False),
    },
    "lecturers": {f"{count} lecturers": partial(lecturers, count=count) for count in (30, 100)},
    "maps": {
        "clustered sites, correlation 0.5": partial(clustered_sites, correlation=0.5),
        "clustered sites, correlation 0.8": partial(clustered_sites, correlation=0.8),
        "30 periods of a map": partial(periods_of_a_map, periods=30),
    },
    BEYOND: {"AR(1) 0.99 under equal noise, 2,000 steps": slow_under_noise},
}
