"""Epanechnikov weights along one covariate, or along a fitted single index of several."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.optimize import least_squares

from bqcp.inputs.arrays import Floats, Ints, as_vector
from bqcp.inputs.errors import InputError
from bqcp.metric.neighbors import Neighbors
from bqcp.storage.objects import Stored

FEWEST_NEIGHBORS = 10
MOST_NEIGHBORS = 400
ROWS_TO_FIT = 2000
LINK_DEGREE = 8


@dataclass(frozen=True)
class IndexKernel(Stored):
    """Local weights proportional to 1 - ((t_i - t) / h)^2 within h of the index t = x . direction.

    Parameters
    ----------
    bandwidth
        h, in units of the index; by default its standard deviation times n^(-1/5). Where a window
        would hold fewer than 10 training rows, it widens. One that holds over 400 keeps a
        sample of 400, spread evenly along the index.
    direction
        One coefficient for each covariate, scaled to length 1. By default it is fitted.
    """

    bandwidth: float | None = None
    direction: Any = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None and not 0 < self.bandwidth < np.inf:
            raise InputError(
                f"bandwidth must be positive and finite, not {self.bandwidth!r}.", field="bandwidth"
            )

    def learn(self, X: Floats, features: Floats, rng: np.random.Generator) -> "IndexWeights":
        """Settle the direction and the bandwidth."""
        if self.direction is None:
            rows = rng.permutation(len(X))[:ROWS_TO_FIT]
            direction = fit_direction(X[rows], features[rows])
        else:
            direction = as_vector(self.direction, "direction")
            if len(direction) != X.shape[1] or not direction.any():
                raise InputError(
                    f"direction must have {X.shape[1]} entries, one for each column of X, and not "
                    f"all zero; it is {direction}.",
                    field="direction",
                )
        direction = direction / np.linalg.norm(direction)
        index = _project(X, direction)
        order = index.argsort(kind="stable")
        # A constant index makes all rows neighbours at any bandwidth.
        bandwidth = self.bandwidth or float(index.std() or 1.0) * len(X) ** -0.2
        sample = (np.arange(MOST_NEIGHBORS) + rng.random(MOST_NEIGHBORS)) / MOST_NEIGHBORS
        return IndexWeights(direction, bandwidth, order, index[order], sample)


@dataclass(frozen=True, eq=False)
class IndexWeights(Stored):
    """Training rows in the `order` of their index, so that each window is a slice of `ascending`.

    `sample` has the places, as shares of its length, at which a crowded window is read.
    """

    direction: Floats
    bandwidth: float
    order: Ints
    ascending: Floats
    sample: Floats

    def at(self, X: Floats) -> Iterator[Neighbors]:
        for rows, weights in self._windows(X):
            yield Neighbors(rows, weights / weights.sum())

    def held_out(self, X: Floats) -> Iterator[Neighbors]:
        for own, (rows, weights) in enumerate(self._windows(X)):
            kept = rows != own
            yield Neighbors(rows[kept], weights[kept] / weights[kept].sum())

    def _windows(self, X: Floats) -> Iterator[Neighbors]:
        index, ascending = _project(X, self.direction), self.ascending
        widths = np.maximum(self.bandwidth, 1.1 * self._reach(index))
        starts = ascending.searchsorted(index - widths, "left")
        sizes = ascending.searchsorted(index + widths, "right") - starts
        for center, width, start, size in zip(index, widths, starts, sizes, strict=True):
            places = start + self._places(size)
            weights = 1 - ((ascending[places] - center) / width) ** 2
            inside = weights > 0
            yield Neighbors(self.order[places[inside]], weights[inside])

    def _reach(self, index: Floats) -> Floats:
        """The distance to the tenth nearest training row: the ten nearest are consecutive."""
        fewest = min(FEWEST_NEIGHBORS, len(self.ascending))
        firsts = self.ascending.searchsorted(index) - np.arange(fewest + 1)[:, None]
        firsts = firsts.clip(0, len(self.ascending) - fewest)
        spans = np.maximum(
            index - self.ascending[firsts], self.ascending[firsts + fewest - 1] - index
        )
        reach: Floats = spans.min(axis=0)
        return reach

    def _places(self, size: int) -> Ints:
        """Distinct places in a window of `size` rows: all of them, or a sample."""
        most = len(self.sample)
        if size <= most:
            return np.arange(size)
        return np.arange(most) + (self.sample * (size - most + 1)).astype(np.intp)


def _project(X: Floats, direction: Floats) -> Floats:
    # A matrix product would round a row differently from batch to batch.
    index: Floats = np.multiply(X, direction, order="C").sum(axis=1)
    return index


def fit_direction(X: Floats, features: Floats) -> Floats:
    """The direction along which a smooth curve best predicts the responses' kernel features.

    The search starts from the best of the linear fit's direction and the single covariates, so it
    also finds a link that is symmetric.
    """
    varying = np.ptp(X, axis=0) > 0
    if varying.sum() < 2:
        return np.eye(1, X.shape[1], int(varying.argmax())).ravel()
    scales = X[:, varying].std(axis=0)
    standard = (X[:, varying] - X[:, varying].mean(axis=0)) / scales

    def residuals(direction: Floats) -> Floats:
        index = standard @ direction
        basis = legvander(np.tanh(index / (2 * index.std() or 1.0)), LINK_DEGREE)
        coefficients = np.linalg.lstsq(basis.T @ basis, basis.T @ features)[0]
        misses: Floats = (features - basis @ coefficients).ravel()
        return np.append(misses, direction @ direction - 1)  # Pins the length, which is free.

    linear = np.linalg.svd(np.linalg.lstsq(standard, features)[0], full_matrices=False)[0][:, 0]
    start = min([linear, *np.eye(len(scales))], key=lambda each: np.linalg.norm(residuals(each)))
    best = least_squares(residuals, start, ftol=1e-5, max_nfev=30).x
    direction = np.zeros(X.shape[1])
    direction[varying] = best * np.sign(best[abs(best).argmax()]) / scales
    return direction
