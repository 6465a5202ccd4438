"""Covered and missed rows for a picture: counted, or on a grid too coarse to give one away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.kept import sample_of
from bqcp.inputs.arrays import Bools, Floats
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.findings.places import coarse

MOST_DOTS = 800
MOST_PLACES = 2000
BINS = 20
EDGE = 0.005
"""This share of the values on each side is drawn at the picture's edge."""


@dataclass(frozen=True)
class Dots:
    points: Floats
    missed: Bools
    band: Floats | None = None
    """(3, steps): predictions, and the median lower and upper end of their intervals."""


@dataclass(frozen=True)
class Stacks:
    """The shares of rows that are covered and missed, (2, bins), in bins of a `measure`."""

    measure: str
    edges: Floats
    shares: Floats


def outcomes_by_size(sizes: NDArray[Any], losses: Floats, measure: str) -> Stacks:
    """For sets, whose sizes are counts."""
    step = int(np.ptp(sizes)) // BINS + 1
    edges = np.arange(max(sizes.min() - step, 0), sizes.max() + 2 * step + 1, step) - 0.5
    return _stacks(measure, sizes, losses, edges)


def outcomes_by_probability(sample: Sample) -> Stacks | None:
    """For a classifier's calibration rows, whose sets are not kept."""
    top = sample.kept.predicted
    if sample.kept.likeliest is None or top is None or sample.losses is None:
        return None
    edges = np.linspace(0, 1, BINS + 1)
    return _stacks("top probability", top.clip(0, 1), sample.losses, edges)


def outcomes_by_prediction(sample: Sample, band: Floats | None) -> Dots | None:
    kept, some = sample.kept, sample_of(len(sample), MOST_DOTS)
    if kept.predicted is None or kept.likeliest is not None or not np.ptp(kept.predicted):
        return None
    if kept.observed is None or sample.losses is None:
        return None if band is None else Dots(np.empty((0, 2)), np.empty(0, bool), band)
    axes = [coarse(_clipped(one)[some, None]) for one in (kept.predicted, kept.observed)]
    return Dots(np.hstack(axes), sample.losses[some] > 0, band)


def misses_by_place(places: Floats, losses: Floats) -> Dots:
    some = sample_of(len(places), MOST_PLACES)
    return Dots(coarse(places[some]), losses[some] > 0)


def _stacks(measure: str, values: NDArray[Any], losses: Floats, edges: Floats) -> Stacks:
    counts = [np.histogram(values[rows], edges)[0] for rows in (losses == 0, losses > 0)]
    return Stacks(measure, edges, np.divide(counts, len(values)))


def _clipped(values: Floats) -> Floats:
    low, high = np.quantile(values, [EDGE, 1 - EDGE])
    return np.clip(values, low, high) if high > low else values
