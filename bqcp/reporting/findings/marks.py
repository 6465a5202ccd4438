"""Covered and missed rows for a picture: counted, or on a grid too coarse to give one away."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.sampling import random_rows
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.findings.places import coarse

MOST_DOTS = 800
CELLS_ACROSS = 20
GRID = (CELLS_ACROSS + 1,) * 2
SKEWED = 10
"""Axes are logarithmic if high predictions are this many times the median."""
BINS = 20
EDGE = 0.005
"""This share of the values on each side is drawn at the picture's edge."""


@dataclass(frozen=True)
class Dots:
    points: Floats
    missed: Bools
    band: Floats | None
    """(3, steps): predictions, and the median lower and upper end of their intervals."""
    in_logs: bool


@dataclass(frozen=True)
class Cells:
    """The squares of a map that hold test rows, and their mean loss as a share of its bound."""

    centres: Floats
    rows: Ints
    losses: Floats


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
    kept, some = sample.kept, random_rows(len(sample), MOST_DOTS)
    if kept.predicted is None or kept.likeliest is not None or not np.ptp(kept.predicted):
        return None
    low, middle, high = np.quantile(kept.predicted, [EDGE, 0.5, 1 - EDGE])
    in_logs = low > 0 and high > SKEWED * middle
    if kept.observed is None or sample.losses is None:
        return None if band is None else Dots(np.empty((0, 2)), np.empty(0, bool), band, in_logs)
    values = np.column_stack([_clipped(one)[some] for one in (kept.predicted, kept.observed)])
    if in_logs := in_logs and values.min() > 0:
        points = np.exp(coarse(np.log(values)))
    else:
        points = np.hstack([coarse(one) for one in np.hsplit(values, 2)])
    return Dots(points, sample.losses[some] > 0, band, bool(in_logs))


def losses_by_place(places: Floats, losses: Floats) -> Cells:
    side = np.ptp(places, axis=0).max() / CELLS_ACROSS or 1.0
    corner = places.min(axis=0)
    cells = np.ravel_multi_index(((places - corner) / side).astype(np.intp).T, GRID)
    rows, totals = np.bincount(cells), np.bincount(cells, losses)
    held = np.flatnonzero(rows)
    centres = corner + side * (np.transpose(np.unravel_index(held, GRID)) + 0.5)
    return Cells(centres, rows[held], totals[held] / rows[held])


def _stacks(measure: str, values: NDArray[Any], losses: Floats, edges: Floats) -> Stacks:
    counts = [np.histogram(values[rows], edges)[0] for rows in (losses == 0, losses > 0)]
    return Stacks(measure, edges, np.divide(counts, len(values)))


def _clipped(values: Floats) -> Floats:
    low, high = np.quantile(values, [EDGE, 1 - EDGE])
    return np.clip(values, low, high) if high > low else values
