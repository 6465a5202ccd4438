"""The scaled law for rows in independent units, each of which has one Exp(1) variable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, ratio, row_blocks
from bqcp.inputs.codes import sum_by
from bqcp.posterior.dependence.batch import Dependence
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.scaled import Scaled
from bqcp.posterior.masses.tails import gap_weights
from bqcp.posterior.numerics.mixture import Mixture


@dataclass(frozen=True)
class ScaledUnits(Scaled):
    """Masses in proportion to each row's weight times its unit's variable."""

    dependence: Dependence

    threshold_moments = Masses.threshold_moments

    @classmethod
    def of(cls, rows: Scaled, dependence: Dependence, bounded: bool) -> Self:
        """The last gap is a unit as heavy as the heaviest, or the test weight if that is more.

        If the test weight is known to bound every row's, it has the most rows, each that heavy.
        """
        masses = cls(rows.tails, rows.sizes, rows.test_weight, rows.unit, dependence)
        entries = np.arange(1 if rows.tails.shared else len(rows.sizes))
        blocks = row_blocks(len(entries), int(rows.sizes.max()))
        heaviest = np.concatenate([masses.by_unit(entries[one], 1).max(axis=1) for one in blocks])
        own = rows.test_weight * (dependence.unit_sizes[:, 1] if bounded else 1)
        return replace(masses, test_weight=np.maximum(heaviest, own))

    def by_unit(self, rows: Ints, values: Floats | float) -> Floats:
        """Each unit's weighted sum of `values`, which has one for each gap but the last."""
        codes = self.dependence.codes(rows)
        return sum_by(codes, int(codes.max()) + 1, self.tails.dense(rows) * values)

    def mixture(self, rows: Ints, values: Floats) -> Mixture:
        weights = self.by_unit(rows, 1)
        means = np.column_stack([ratio(self.by_unit(rows, values[:, :-1]), weights), values[:, -1]])
        weights = np.column_stack([weights, self.test_weight[rows]])
        return Mixture(means, np.sign(weights), weights / weights.max(axis=1, keepdims=True))

    def sample(self, row: int, size: int, rng: np.random.Generator) -> Floats:
        codes = self.dependence.codes(np.array([row]))[0]
        codes = np.append(codes, codes.max() + 1)
        masses = rng.exponential(size=(size, codes[-1] + 1))[:, codes]
        masses *= gap_weights(self.tails, self.test_weight, np.array([row]))
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def like_first(self, test_weight: Floats, unit: Floats) -> Self:
        first = self.dependence.take(np.zeros(len(unit), np.intp))
        return replace(super().like_first(test_weight, unit), dependence=first)
