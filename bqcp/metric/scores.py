"""Scores for responses in a metric space.

At each x, a score gives a point y a *radius*, which is small where y is typical, and turns that
into a score by a rising function. Every radius changes by no more than y moves; searches for the
set rely on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Floats, row_blocks
from bqcp.metric.neighbors import LocalWeights, Neighbors
from bqcp.metric.profiles import lower_tail_means, sliced_quantiles
from bqcp.metric.spaces import Coordinates, Space


class Scale(Protocol):
    """The rising function from radius to score at one x, and its inverse."""

    def score(self, radii: Floats) -> Floats:
        """The scores of these radii."""

    def limit(self, thresholds: Floats) -> Floats:
        """The radii at which the score passes these thresholds."""


@dataclass(frozen=True)
class LocalScore:
    """A score at one x. `measure` gives the radii of points, among the `responses` near x."""

    responses: Coordinates
    measure: Callable[[Coordinates], Floats]
    scale: Scale

    def radii(self, points: Coordinates) -> Floats:
        """The radius of each point, measured in blocks that stay in the cache."""
        if len(points) == 1:
            return self.measure(points)
        blocks = row_blocks(len(points), len(self.responses), 2**14)
        return np.concatenate([np.empty(0), *(self.measure(points[rows]) for rows in blocks)])


class MetricScore(Protocol):
    """A score that has seen the training responses."""

    def near(self, neighbors: Neighbors) -> LocalScore:
        """The score at the x that has these neighbours."""


class RankScale:
    """The score is the weight of the neighbours whose own radius is no larger.

    That sum stops at 1, where a strict level would admit the whole space. So past the largest
    radius of a neighbour, the score rises on towards 2 as 2 - largest / radius.
    """

    def __init__(self, radii: Floats, weights: Floats) -> None:
        order = radii.argsort()
        self.radii = radii[order]
        self.levels = np.zeros(len(radii) + 1)
        weights[order].cumsum(out=self.levels[1:])
        self.levels /= self.levels[-1]

    def score(self, radii: Floats) -> Floats:
        scores: Floats = self.levels[self.radii.searchsorted(radii, "right")]
        beyond = radii > self.radii[-1]
        scores[beyond] = 2 - self.radii[-1] / radii[beyond]
        return scores

    def limit(self, thresholds: Floats) -> Floats:
        limits: Floats = self.radii[self.levels[1:-1].searchsorted(thresholds, "right")]
        beyond = (thresholds > 1) & (thresholds < 2)
        limits[beyond] /= 2 - thresholds[beyond]
        limits[thresholds >= 2] = np.inf
        return limits


class PlainScale:
    """The score is the radius."""

    def score(self, radii: Floats) -> Floats:
        return radii

    def limit(self, thresholds: Floats) -> Floats:
        return thresholds


class CELR:
    """The conditional expected local radius (Qiu, Yao & Yu, arXiv 2610.31336).

    The radius of y is its mean distance to the nearest `mass` of the local law of responses.
    """

    def __init__(
        self, space: Space, responses: Coordinates, local_weights: LocalWeights, mass: float
    ) -> None:
        self.space, self.responses, self.mass = space, responses, mass
        self.training_radii = np.concatenate(
            [
                self._radii(responses.take(rows, axis=0), weights, responses[own : own + 1])
                for own, (rows, weights) in enumerate(local_weights.held_out())
            ]
        )

    def near(self, neighbors: Neighbors) -> LocalScore:
        rows, weights = neighbors
        responses = self.responses.take(rows, axis=0)
        scale = RankScale(self.training_radii[rows], weights)
        return LocalScore(responses, partial(self._radii, responses, weights), scale)

    def _radii(self, responses: Coordinates, weights: Floats, points: Coordinates) -> Floats:
        return lower_tail_means(self.space.between(points, responses), weights, self.mass)


class CPS:
    """The conditional profile score (Zhou & Müller, arXiv 2405.00294).

    The radius of y is the mean Wasserstein-1 distance from its distance profile at x to the
    profiles of x's neighbours, each taken at its own covariates. A profile is kept as its means
    over `slices` equal ranges of levels, so that memory is linear in the training rows.
    """

    def __init__(
        self, space: Space, responses: Coordinates, local_weights: LocalWeights, slices: int = 100
    ) -> None:
        self.space, self.responses, self.slices = space, responses, slices
        self.profiles = np.concatenate(
            [
                self._profiles(responses.take(rows, axis=0), weights, responses[own : own + 1])
                for own, (rows, weights) in enumerate(local_weights.held_out())
            ]
        )
        self.training_radii = np.concatenate(
            [
                self._costs(neighbors, self.profiles[own : own + 1])
                for own, neighbors in enumerate(local_weights.held_out())
            ]
        )

    def near(self, neighbors: Neighbors) -> LocalScore:
        rows, weights = neighbors
        responses = self.responses.take(rows, axis=0)
        return LocalScore(
            responses,
            lambda points: self._costs(neighbors, self._profiles(responses, weights, points)),
            RankScale(self.training_radii[rows], weights),
        )

    def _profiles(self, responses: Coordinates, weights: Floats, points: Coordinates) -> Floats:
        return sliced_quantiles(self.space.between(points, responses), weights, self.slices)

    def _costs(self, neighbors: Neighbors, profiles: Floats) -> Floats:
        transport = cdist(profiles, self.profiles.take(neighbors.rows, axis=0), "cityblock")
        costs: Floats = (transport * neighbors.weights).sum(axis=1) / self.slices
        return costs


@dataclass(frozen=True)
class MeanDistance:
    """The distance to the local Fréchet mean. Its sets are balls, of one radius at every x."""

    space: Space
    responses: Coordinates

    def near(self, neighbors: Neighbors) -> LocalScore:
        mean = self.space.center(self.responses.take(neighbors.rows, axis=0), neighbors.weights)
        return LocalScore(mean, lambda points: self.space.between(points, mean)[:, 0], PlainScale())
