"""A share of the population for which no calibration row speaks. All of it counts as missed."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.dirichlet import Dirichlet

if TYPE_CHECKING:
    from bqcp.posterior.masses.laws import BoundLaw, Cuts


@dataclass(frozen=True)
class Unseen:
    """An estimate of that share, and the estimate's variance: for all entries, or for each."""

    share: Floats | float
    variance: Floats | float

    def weight(self, seen: Floats) -> Floats:
        """What it weighs, beside weights whose sum is `seen`."""
        return seen * self.share / (1 - self.share)

    def within(self, part: Floats | float) -> Self:
        """Its share if it all lies in a group or place that has this `part` of the weight."""
        whole = np.maximum(self.share + (1 - self.share) * part, 1e-12)
        share = np.minimum(self.share / whole, 1 - 1e-9)
        return type(self)(share, np.minimum(self.variance * (part / whole**2) ** 2, 0.25))

    def with_gap(self, weight: float, seen: Floats | float) -> Self:
        """With one more gap of this `weight`, whose mass varies as an exponential variable does."""
        gap = weight / np.maximum(weight + seen, 1e-300)
        share = np.minimum(self.share + (1 - self.share) * gap, 1 - 1e-9)
        return type(self)(share, self.variance + (gap * (1 - gap)) ** 2)

    def take(self, rows: Ints) -> Self:
        if not np.ndim(self.share):
            return self
        return type(self)(np.take(self.share, rows), np.take(self.variance, rows))

    def added_to(self, masses: Any, alpha: float) -> Dirichlet:
        """Dirichlet `masses`, with this share in the last gap and this variance at `alpha`."""
        seen = masses.tails.total + masses.test_weight
        extra = self.weight(seen)
        unit = masses.unit + (seen + extra) * self.variance / (
            min(alpha, 0.5) * (1 - min(alpha, 0.5))
        )
        widened: Dirichlet = replace(masses, test_weight=masses.test_weight + extra, unit=unit)
        return widened


class WithUnseen:
    """A Dirichlet law, to whose masses an `Unseen` share is added."""

    def __init__(self, law: "BoundLaw", unseen: Unseen, test_weight: Floats) -> None:
        self.law, self.unseen, self.test_weight = law, unseen, test_weight

    def masses(self, alpha: float) -> Dirichlet:
        return self.unseen.added_to(self.law.masses(alpha), alpha)

    def averaging(self, alpha: float) -> Dirichlet:
        return self.masses(alpha).recentred(self.test_weight, alpha)

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        return [self.unseen.added_to(one, alpha) for one in self.law.deciding(alpha, confidence)]

    def coverage(
        self, cuts: "Cuts", shape: tuple[int, ...], kind: Kind
    ) -> CoverageLaw | AverageLaw:
        return self.law.coverage(cuts, shape, kind)
