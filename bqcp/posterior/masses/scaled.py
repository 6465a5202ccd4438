"""The scaled law of the gap masses: in proportion to each weight times an Exp(1) variable.

It is the flat Dirichlet posterior of the calibration population, reweighted to the test
population. Coverage is then no Beta variable, and each question costs a pass over the weights.
"""

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.posterior.distributions.average import CELLS
from bqcp.posterior.levels import is_confident
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.dirichlet import Dirichlet, kish_unit, tail_unit
from bqcp.posterior.masses.scaled_moments import scaled_moments
from bqcp.posterior.masses.tails import gap_weights
from bqcp.posterior.numerics.interpolation import interpolated
from bqcp.posterior.numerics.mixture import Mixture
from bqcp.posterior.numerics.search import fill_rising, first_true

WINDOW_TAIL = 1e-12


class Scaled(Masses):
    """Masses in proportion to the weights times Exp(1) variables, whatever the unit."""

    def mixture(self, rows: Ints, values: Floats) -> Mixture:
        weights = gap_weights(self.tails, self.test_weight, rows)
        return Mixture(values, np.sign(weights), weights / weights.max(axis=1, keepdims=True))

    def covered(self, rows: Ints, rank: Ints) -> Mixture:
        """Coverage at S(rank), for ranks from 0 to n + 1."""
        below = np.arange(self.sizes.max() + 1) < rank[:, None]
        return self.mixture(rows, (below | (rank > self.sizes[rows])[:, None]).astype(np.float64))

    def reach(self, rows: Ints, rank: Ints, alpha: float) -> Floats:
        tests = self.test_weight[rows]
        if (
            self.tails.shared
            and (rank == self.sizes[0]).all()
            and len(rows)
            and tests.min() > 1e-100
        ):
            return self._reach_at_largest(tests, alpha)
        # Rows with the same weights, and ranks along a run of zero weights, share an evaluation.
        finite = rank <= self.sizes[rows]
        above = np.where(finite, self.tails.above(rows, np.where(finite, rank, 0)), -1)
        keys = np.column_stack([tests if self.tails.shared else rows, above])
        _, first, which = np.unique(keys, return_index=True, return_inverse=True, axis=0)
        reach = np.empty(len(first))
        for block in row_blocks(len(first), int(self.sizes.max()), CELLS):
            covered = self.covered(rows[first[block]], rank[first[block]])
            missed = covered._replace(values=1 - covered.values)
            reach[block] = missed.split(np.full(len(missed.values), alpha))[0]
        return reach[which]

    def confidence_rank(self, alpha: float, confidence: float) -> Ints:
        def search(rows: Ints) -> Ints:
            def holds(which: Ints, rank: Ints) -> Bools:
                return is_confident(self.reach(rows[which], rank, alpha), confidence)

            # A Beta distribution with the same variance starts the search within a few ranks.
            tails = self.tails.take(rows) if self.tails.shared else self.tails
            sizes, test = self.sizes[rows], self.test_weight[rows]
            unit = tail_unit(tails, test, alpha)
            unit = np.where(unit > 0, unit, kish_unit(tails.total, tails.squares, test))
            guess = Dirichlet(tails, sizes, test, unit).confidence_rank(alpha, confidence)
            return first_true(holds, 1, sizes + 1, guess)

        if self.tails.shared:
            return fill_rising(search, self.test_weight)
        return search(np.arange(len(self.sizes)))

    def threshold_moments(self, scores: Floats, alpha: float, rough: bool) -> Floats:
        if self.tails.shared:
            return scaled_moments(scores, self.tails.of(0), self.test_weight, alpha)
        return super().threshold_moments(scores, alpha, rough)

    def window(self, alpha: float) -> tuple[Ints, Ints]:
        top = self.reach(np.arange(len(self.sizes)), self.sizes, alpha)

        def first_at(share: float) -> Ints:
            def holds(rows: Ints, rank: Ints) -> Bools:
                return self.reach(rows, rank, alpha) >= np.maximum(share * top[rows], 1e-300)

            return first_true(holds, 1, self.sizes)

        return first_at(WINDOW_TAIL), first_at(1 - WINDOW_TAIL)

    def _reach_at_largest(self, tests: Floats, alpha: float) -> Floats:
        """Only the last gap is missed there, which has a closed form, smooth in its weight."""
        one = self.like_first(np.ones(1), np.ones(1))
        scales = one.covered(np.zeros(1, np.intp), one.sizes).scales
        assert scales is not None
        odds = scales[0, :-1] / scales[0, -1] * (alpha / (1 - alpha))

        def exponent(logs: Floats) -> Floats:
            return np.array([[np.log1p(odds / test).sum() for test in np.exp(logs[0])]])

        return np.asarray(-np.expm1(-interpolated(exponent, np.outer([1, 0], np.log(tests)))[0]))
