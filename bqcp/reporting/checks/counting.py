"""Counting losses among rows that may be weighted and dependent."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, ratio
from bqcp.inputs.codes import rows_by_code
from bqcp.posterior.dependence.design_effect import effect_of
from bqcp.posterior.dependence.units import Units


class Tally(NamedTuple):
    """For each of some parts of a table. The tallies of two tables add up."""

    rows: Floats
    losses: Floats
    worth: Floats
    """In independent rows of equal weight."""
    lost: Floats
    """The losses among that many rows."""

    @classmethod
    def pooled(cls, tallies: list[Self]) -> Self:
        return cls(*np.sum(tallies, axis=0))

    @property
    def loss(self) -> Floats:
        return ratio(self.lost, self.worth)


@dataclass(frozen=True)
class RowWorth:
    """How much each of some rows counts."""

    weights: Floats
    units: Units | None = None
    least_effect: float = 1.0
    """The design effect to assume if the units show less."""

    def take(self, rows: Ints) -> Self:
        if len(rows) == len(self.weights):
            return self
        units = None if self.units is None else self.units.take(rows)
        return replace(self, weights=self.weights[rows], units=units)

    def effect(self, values: NDArray[Any]) -> float:
        """The design effect of the mean of `values`."""
        effect = 1.0 if self.units is None else effect_of(self.units, values.astype(np.float64))
        return max(effect, min(self.least_effect, len(values)))

    def effects(self, values: NDArray[Any], parts: NDArray[Any], sizes: NDArray[Any]) -> Floats:
        """The `effect` within each part."""
        if self.units is None:
            return np.asarray(np.clip(sizes, 1.0, self.least_effect))
        members = rows_by_code(parts, len(sizes))
        return np.array([self.take(one).effect(values[one]) if len(one) else 1 for one in members])

    def tally(self, losses: Floats, parts: NDArray[Any], count: int) -> Tally:
        """`parts` puts each row in one of `count` parts."""
        weights = self.weights
        rows, raw, total, squares, lost = (
            np.bincount(parts, values, count).astype(np.float64)
            for values in (None, losses, weights, weights**2, weights * losses)
        )
        worth = ratio(total**2, squares) / self.effects(losses, parts, rows)
        return Tally(rows, raw, worth, worth * np.minimum(ratio(lost, total), 1))


def divergence(share: Any, expected: Any) -> Any:
    """The log likelihood ratio for each row, where this `share` was seen."""
    share = np.clip(share, 0, 1)
    return special.rel_entr(share, expected) + special.rel_entr(1 - share, 1 - expected)


def chance_of_gap(shares: Any, worth: Any) -> Any:
    """The p-value of two `shares` among rows of this `worth`, if both have one mean: a G-test."""
    common = np.clip(ratio(shares[0] * worth[0] + shares[1] * worth[1], sum(worth)), 1e-12, 1)
    log_ratio = sum(
        rows * divergence(share, np.minimum(common, 1 - 1e-12))
        for share, rows in zip(shares, worth, strict=True)
    )
    return special.chdtrc(1, np.maximum(2 * log_ratio, 0))


def chance_of_at_least(count: float, trials: float, share: float) -> float:
    """The binomial tail, for counts that need not be whole."""
    return float(special.betainc(count, trials - count + 1, share)) if count > 0 else 1.0
