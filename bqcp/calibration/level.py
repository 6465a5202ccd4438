"""The level at which local quantiles cover a whole map.

A kernel's quantile is right for its neighbourhood, but a place in noisy outskirts has calmer
neighbours than itself, and is missed too often. So each calibration row is ranked among the
others, as a test point would be, and split conformal prediction on those ranks gives the level.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bqcp.calibration.evidence import Evidence
from bqcp.inputs.arrays import Floats
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.terms import Terms
from bqcp.weighting.base import Weigher

MOST_ROWS, FEWEST_ROWS = 2000, 200
MOST_PAIRS = 2**28
"""Of a ranked row and a point of the calibration set. Masks have many points in a row."""


@dataclass(frozen=True, eq=False)
class MapLevel:
    """Turns the alpha asked for into the one at which to cut. It is never the larger."""

    ranks: BasePosterior

    @classmethod
    def of(cls, evidence: Evidence, weigher: Weigher) -> Self:
        affordable = MOST_PAIRS // max(len(evidence.points), 1)
        count = min(len(evidence), max(min(MOST_ROWS, affordable), FEWEST_ROWS))
        # Rows spread evenly over the scores vary far less than a random sample.
        spread = (np.arange(count) + 0.5) * (len(evidence) / count)
        rows = weigher.rows.ascending(weigher.rows.context)[spread.astype(np.intp)]
        parts = []
        for batch in weigher.batches(weigher.rows.context[rows], False):
            weights: Any = batch.weights
            parts.append(evidence.levels_needed(rows[batch.rows], weights, weigher.falls_back))
        return cls(evidence.joined(parts).pooled(Terms()))

    def __call__(self, alpha: float) -> float:
        needed = -float(self.ranks.threshold_at(self.ranks.rank(alpha)))
        return min(alpha, needed * (1 - 1e-9)) if needed > 0 else alpha

    def p_value(self, local: Floats) -> Floats:
        """The larger of each `local` p-value and its own p-value among those of the ranked rows."""
        ranks = self.ranks.candidates.of(0)
        as_small = len(ranks) - np.searchsorted(ranks, -local * (1 + 1e-9))
        return np.maximum(local, (as_small + (as_small > 0)) / (len(ranks) + 1))
