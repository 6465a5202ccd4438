"""Learn-then-Test: thresholds for a loss that may rise, by testing every candidate."""

from functools import cached_property

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.posterior.distributions.average import CELLS
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.risk.curves.table import UnorderedTable
from bqcp.posterior.risk.search import PValues, RiskSearch


def rejected(p_values: Floats, delta: float) -> Bools:
    """Which candidates pass, so that any passes wrongly with probability at most `delta`.

    This is the fallback procedure, along the last axis. Each candidate has an equal share of
    `delta`. They are tested from the last to the first, and one that passes hands all it has to the
    next. So whatever passes Bonferroni's test passes, and a long run that passes is tested at
    nearly all of `delta`.
    """
    shares = np.zeros(p_values.shape[:-1], np.intp)
    passed, needed = np.empty(p_values.shape, dtype=bool), p_values * (p_values.shape[-1] / delta)
    for place in reversed(range(p_values.shape[-1])):
        passed[..., place] = needed[..., place] <= shares + 1
        shares = (shares + 1) * passed[..., place]
    return passed


class UnorderedSearch(RiskSearch):
    """A search among candidates whose losses are in no order."""

    curves: UnorderedTable

    def mean_rank(self, alpha: float, test_weight: Floats) -> Ints:
        return self.falling.mean_rank(alpha, test_weight)

    def tail_unit(self, test_weight: Floats, level: float) -> Floats:
        return self.falling.tail_unit(test_weight, level)

    def confidence_rank(self, masses: Masses, alpha: float, confidence: float) -> Ints:
        def p_values(rows: Ints, losses: Floats) -> Floats:
            mixture = self.mixture(masses, rows, losses).pooled()
            return np.asarray(mixture.split(np.full(len(rows), alpha))[1])

        return self.first_rejected(p_values, 1 - confidence)

    def first_rejected(self, p_values: PValues, delta: float) -> Ints:
        count = int(self.candidates.sizes[0])
        rows, places = np.divmod(np.arange(len(self.rows) * count), count)
        table = np.empty(len(rows))
        for block in row_blocks(len(rows), self.curves.size, CELLS):
            table[block] = p_values(
                rows[block], self.losses_at_rank(rows[block], places[block] + 1)
            )
        passed = rejected(table.reshape(-1, count), delta)
        return np.where(passed.any(axis=1), passed.argmax(axis=1), count) + 1

    def around(self, rows: Ints, rank: Ints) -> tuple[Floats, Floats]:
        """Any candidate might have been chosen, so the worse losses are the bound itself."""
        chosen = self.losses_at(rows, self.candidates.at(rows, rank))
        return np.full_like(chosen, self.curves.bound), chosen

    @cached_property
    def falling(self) -> RiskSearch:
        return RiskSearch(self.curves.falling, self.tails, self.test_weight, self.sets)
