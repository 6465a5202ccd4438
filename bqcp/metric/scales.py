"""From the radius of a point to its score at one x, and back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bqcp.inputs.arrays import Floats


class Scale(Protocol):
    """The rising function from radius to score at one x, and its inverse."""

    def score(self, radii: Floats) -> Floats:
        """The scores of these radii."""

    def limit(self, thresholds: Floats) -> Floats:
        """The largest radii whose scores are at most these thresholds."""


class RankScale:
    """The score is the weight of the neighbours whose own radius is smaller.

    Equal radii do not count, so a response that is certain at x gets the best score, 0.

    That sum stops at 1, where a strict level would admit the whole space. So past the largest
    radius of a neighbour, the score rises on towards 2 as 2 - largest / radius. Where the largest
    is 0, it is 2 - unit / (unit + radius).
    """

    def __init__(self, radii: Floats, weights: Floats, unit: float) -> None:
        order = radii.argsort()
        self.radii = radii[order]
        self.levels = np.zeros(len(radii) + 1)
        weights[order].cumsum(out=self.levels[1:])
        self.levels /= self.levels[-1]
        self.shift = 0.0 if self.radii[-1] else unit

    def score(self, radii: Floats) -> Floats:
        scores: Floats = self.levels[self.radii.searchsorted(radii, "left")]
        beyond = radii > self.radii[-1]
        scores[beyond] = 2 - (self.radii[-1] + self.shift) / (radii[beyond] + self.shift)
        return scores

    def limit(self, thresholds: Floats) -> Floats:
        limits: Floats = self.radii[self.levels[1:-1].searchsorted(thresholds, "right")]
        beyond = (thresholds > 1) & (thresholds < 2)
        limits[beyond] = (limits[beyond] + self.shift) / (2 - thresholds[beyond]) - self.shift
        limits[thresholds >= 2] = np.inf
        return limits


@dataclass(frozen=True)
class PlainScale:
    """The score is the radius, times a `factor` that is 1 but for breaking ties."""

    factor: float

    def score(self, radii: Floats) -> Floats:
        return radii * self.factor

    def limit(self, thresholds: Floats) -> Floats:
        return thresholds / self.factor
