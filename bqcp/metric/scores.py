"""Scores for responses in a metric space.

At each x, a score gives a point y a *radius*, which is small where y is typical, and turns that
into a score by a rising function. Every radius changes by no more than y moves; searches for the
set rely on it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.metric.profiles import lower_tail_means, sliced_quantiles
from bqcp.metric.scales import PlainScale, RankScale, Scale
from bqcp.metric.spaces import Coordinates, Space
from bqcp.storage.objects import Stored

TIE_BREAK = 1e-9
"""The relative size of the terms that order equal radii: above rounding, and below all else."""


class LocalLaw(NamedTuple):
    """The law of the response at one x: `weights` on the `responses` of the training `rows`.

    With a model, `responses` are those rows' errors, carried to its `prediction` at x.
    """

    space: Space
    rows: Ints
    weights: Floats
    responses: Coordinates
    prediction: Coordinates | None = None

    def center(self) -> Coordinates:
        """The model's prediction, or else the local Fréchet mean, as one row."""
        if self.prediction is None:
            return self.space.center(self.responses, self.weights)
        return self.prediction


HeldOut: TypeAlias = Iterable[tuple[LocalLaw, Coordinates]]
"""For each training row, the law that the other rows give at its x, and its response."""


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

    def near(self, law: LocalLaw) -> LocalScore:
        """The score at the x that has this law."""


@dataclass(frozen=True, eq=False)
class CELR(Stored):
    """The conditional expected local radius (Qiu, Yao & Yu, arXiv 2610.31336).

    The radius of y is its mean distance to the nearest `mass` of the local law of responses.
    `unit` is a typical distance between responses.
    """

    mass: float
    training_radii: Floats
    unit: float

    @classmethod
    def fit(cls, held_out: HeldOut, mass: float, unit: float) -> Self:
        radii = [_local_radii(law, mass, response) for law, response in held_out]
        return cls(mass, np.concatenate(radii), unit)

    def near(self, law: LocalLaw) -> LocalScore:
        scale = RankScale(self.training_radii[law.rows], law.weights, self.unit)
        return LocalScore(law.responses, partial(_local_radii, law, self.mass), scale)


def _local_radii(law: LocalLaw, mass: float, points: Coordinates) -> Floats:
    distances = law.space.between(points, law.responses)
    radii = lower_tail_means(distances, law.weights, mass)
    if not radii.all():
        # Every value that holds `mass` alone has radius 0. Let the nearest half order them, so
        # that only a value with most of the weight keeps it.
        tied = radii == 0
        radii[tied] = TIE_BREAK * lower_tail_means(distances[tied], law.weights, 0.5)
    return radii


@dataclass(frozen=True, eq=False)
class CPS(Stored):
    """The conditional profile score (Zhou & Müller, arXiv 2405.00294).

    The radius of y is the mean Wasserstein-1 distance from its distance profile at x to the
    profiles of x's neighbours, each taken at its own covariates. A profile is kept as its means
    over `slices` equal ranges of levels, so that memory is linear in the training rows.
    """

    profiles: Floats
    training_radii: Floats
    unit: float

    @classmethod
    def fit(cls, held_out: Callable[[], HeldOut], unit: float, slices: int = 100) -> Self:
        profiles = np.concatenate([_profiles(law, slices, own) for law, own in held_out()])
        radii = [
            _transport_costs(law, profiles, own)
            for (law, _), own in zip(held_out(), profiles[:, None], strict=True)
        ]
        return cls(profiles, np.concatenate(radii), unit)

    def near(self, law: LocalLaw) -> LocalScore:
        slices = self.profiles.shape[1]

        def measure(points: Coordinates) -> Floats:
            return _transport_costs(law, self.profiles, _profiles(law, slices, points))

        radii = self.training_radii[law.rows]
        is_majority = self._is_majority[law.rows]
        if is_majority.any():
            # Its copies must tie with it, or noise could rank a nearly certain value last.
            value = law.responses[[(law.weights * is_majority).argmax()]]
            radii[law.space.between(value, law.responses)[0] == 0] = measure(value)
        return LocalScore(law.responses, measure, RankScale(radii, law.weights, self.unit))

    @cached_property
    def _is_majority(self) -> Bools:
        """Whether each training response has half of the weight at its own x."""
        at_distance_zero: Bools = self.profiles[:, (self.profiles.shape[1] - 1) // 2] == 0
        return at_distance_zero


def _profiles(law: LocalLaw, slices: int, points: Coordinates) -> Floats:
    return sliced_quantiles(law.space.between(points, law.responses), law.weights, slices)


def _transport_costs(law: LocalLaw, training_profiles: Floats, profiles: Floats) -> Floats:
    transport = cdist(profiles, training_profiles.take(law.rows, axis=0), "cityblock")
    costs: Floats = (transport * law.weights).sum(axis=1) / profiles.shape[1]
    return costs


@dataclass(frozen=True)
class CenterDistance(Stored):
    """The distance to the centre of the local law. Its sets are balls, of one radius at every x."""

    def near(self, law: LocalLaw) -> LocalScore:
        center = law.center()
        # Distances that count edits or steps tie in their thousands. The fraction in the
        # neighbours' mean row number orders them: it is as good as a random draw, but fixed by x.
        draw = (law.weights * law.rows).sum() % 1
        scale = PlainScale(1 + TIE_BREAK * draw)
        return LocalScore(center, lambda points: law.space.between(points, center)[:, 0], scale)
