"""What the gap masses answer under every law."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.masses.tails import Tails
from bqcp.posterior.numerics.mixture import Mixture


@dataclass(frozen=True)
class Masses(ABC):
    """The n + 1 gap masses of each row of a batch."""

    tails: Tails
    sizes: Ints
    test_weight: Floats
    unit: Floats
    """What the weights are divided by."""

    @abstractmethod
    def mixture(self, rows: Ints, values: Floats) -> Mixture:
        """The average of `values`, one for each gap of each of `rows`."""

    @abstractmethod
    def reach(self, rows: Ints, rank: Ints, alpha: float) -> Floats:
        """The probability that coverage at S(rank) is at least 1 - alpha."""

    @abstractmethod
    def confidence_rank(self, alpha: float, confidence: float) -> Ints:
        """The smallest rank whose `reach` is at least `confidence`."""

    @abstractmethod
    def window(self, alpha: float) -> tuple[Ints, Ints]:
        """The ranks between which `reach` does all its rising, to 1e-12 of its value at rank n."""

    def threshold_moments(self, scores: Floats, alpha: float, rough: bool) -> Floats:
        """A shortcut to the ideal threshold's mean and deviation, (m, 2); NaN where there is none.

        Every row has these sorted, finite `scores`. If `rough`, about four digits will do.
        """
        return np.full((len(self.sizes), 2), np.nan)

    def sample(self, row: int, size: int, rng: np.random.Generator) -> Floats:
        """Draws of one row's masses: (size, n + 1)."""
        gaps = np.zeros((1, int(self.sizes.max()) + 1))
        return self.mixture(np.array([row]), gaps).draw_masses(0, size, rng)

    def like_first(self, test_weight: Floats, unit: Floats) -> Self:
        """A batch with the first row's calibration weights, and these test weights and units."""
        tails = self.tails.take(np.zeros(len(unit), np.intp))
        return replace(self, tails=tails, sizes=tails.sizes, test_weight=test_weight, unit=unit)
