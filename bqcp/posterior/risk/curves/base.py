"""What a search asks of losses, in whatever form they came."""

from typing import Protocol

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.masses.order import SortedScores


class Curves(Protocol):
    """The losses of one calibration set, or of a batch of sets with `size` rows each."""

    candidates: SortedScores
    """The thresholds that each set is searched at."""
    size: int
    shape: tuple[int, ...]
    bound: float

    def at_rank(self, sets: Ints, rank: Ints) -> Floats:
        """The losses, (len(sets), size), at the candidates with these ranks, counted from 1."""

    def at(self, sets: Ints, thresholds: Floats) -> Floats:
        """The losses at any thresholds, or the least upper bounds that are known."""

    def totals(self, one: int, weights: Floats) -> Floats:
        """The weighted sum of `one` set's losses at each of its candidates."""
        sets, ranks = np.array([one]), np.arange(1, self.candidates.sizes[one] + 1)[:, None]
        return np.array([self.at_rank(sets, rank)[0, : len(weights)] @ weights for rank in ranks])
