"""Find the smallest candidate threshold whose risk passes a rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, row_blocks
from bqcp.posterior.distributions.average import CELLS
from bqcp.posterior.levels import allowed_weight, is_confident
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.tails import Tails
from bqcp.posterior.numerics.mixture import Mixture
from bqcp.posterior.numerics.search import fill_rising, first_true, first_true_at
from bqcp.posterior.risk.curves.base import Curves

MANY_ALIKE = 256
"""Past this many rows that differ only in their test weights, none gets a pass over the losses."""

Rule = Callable[[Ints, Floats], Bools]
"""Whether these rows of the batch pass, given their losses."""
PValues = Callable[[Ints, Floats], Floats]
"""For these rows and their losses, the p-values of the hypothesis that the risk is too high."""


class RiskSearch:
    """The losses and weights of a batch. Ranks count candidates from 1; one past them is +inf."""

    def __init__(
        self, curves: Curves, tails: Tails, test_weight: Floats, sets: Ints | None = None
    ) -> None:
        self.curves, self.tails, self.test_weight = curves, tails, test_weight
        self.rows = np.arange(len(test_weight))
        own = self.rows if curves.shape else np.zeros_like(self.rows)
        self.sets = own if sets is None else sets
        self.candidates = curves.candidates.take(self.sets)
        self.sizes, self.width = tails.sizes, int(tails.sizes.max())
        self.alike = tails.shared and not curves.shape and len(self.rows) > 1
        """Whether the rows differ in their test weights alone."""
        self.many_alike = self.alike and len(self.rows) > MANY_ALIKE

    def losses_at_rank(self, rows: Ints, rank: Ints) -> Floats:
        return self.curves.at_rank(self.sets[rows], rank)[:, : self.width]

    def losses_at(self, rows: Ints, thresholds: Floats) -> Floats:
        return self.curves.at(self.sets[rows], thresholds)[:, : self.width]

    def mean_rule(self, alpha: float, test_weight: Floats) -> Rule:
        """Conformal risk control: the weighted mean loss, the bound included, is at most alpha."""
        limit = self._limit(alpha, test_weight)
        return lambda rows, losses: self._sums(rows, losses) <= limit[rows]

    def confidence_rule(self, masses: Masses, alpha: float, confidence: float) -> Rule:
        """The HPD rule: L+ is at most alpha with probability `confidence`."""

        def passes(rows: Ints, losses: Floats) -> Bools:
            mixture = self.mixture(masses, rows, losses).pooled()
            return is_confident(mixture.split(np.full(len(rows), alpha))[0], confidence)

        return passes

    def mean_rank(self, alpha: float, test_weight: Floats) -> Ints:
        if self.many_alike:
            return np.searchsorted(self._negated_totals, -self._limit(alpha, test_weight)) + 1
        return self._rising(self.mean_rule(alpha, test_weight))

    def confidence_rank(self, masses: Masses, alpha: float, confidence: float) -> Ints:
        """An approximation does the searching, and the exact rule decides."""

        def roughly(rows: Ints, losses: Floats) -> Bools:
            return self.mixture(masses, rows, losses).roughly_below(alpha, confidence)

        exactly, guess = self.confidence_rule(masses, alpha, confidence), self._rising(roughly)
        if np.ptp(masses.unit) == 0:
            return self._rising(exactly, guess)
        return self.first(exactly, self.rows, guess)

    def first_rejected(self, p_values: PValues, delta: float) -> Ints:
        """The smallest rank that a test at level `delta` shows to be safe."""
        return self.first(lambda rows, losses: p_values(rows, losses) <= delta, self.rows)

    @property
    def falling(self) -> "RiskSearch":
        """The search among the least losses that are no lower than these, and never rise."""
        return self

    def around(self, rows: Ints, rank: Ints) -> tuple[Floats, Floats]:
        """The losses at the candidate before each rank, and at the rank."""
        before = self.losses_at_rank(rows, np.maximum(rank - 1, 1))
        return before, self.losses_at_rank(rows, np.minimum(rank, self.candidates.sizes[rows]))

    def just_passing(self, rule: Rule, rows: Ints, rank: Ints) -> Floats:
        """The losses between the chosen candidate and the one before, where `rule` is just met.

        The candidate was chosen for its low losses, so they flatter it. Rows go back to their
        losses at the candidate before, the largest weighted rise first, while the rule still
        holds. That is what a rank does with tied scores. Nothing precedes the first candidate,
        and +inf is not chosen for low losses, so these two keep their own.
        """
        before, after = self.around(rows, rank)
        rise = self.tails.dense(rows) * (before - after)
        turn = np.empty(rise.shape, np.intp)
        np.put_along_axis(turn, np.argsort(-rise), np.arange(self.width), axis=1)

        def restored(which: Ints, count: Ints) -> Floats:
            return np.where(turn[which] < count[:, None], before[which], after[which])

        def fails(which: Ints, count: Ints) -> Bools:
            return ~rule(rows[which], restored(which, count))

        too_many = first_true(fails, 1, np.maximum(np.count_nonzero(rise > 0, axis=1), 1))
        return restored(np.arange(len(rows)), too_many - 1)

    def first(self, rule: Rule, rows: Ints, guess: Ints | None = None) -> Ints:
        """The smallest rank at which each of `rows` passes `rule`."""

        def search(block: slice) -> Ints:
            def holds(which: Ints, rank: Ints) -> Bools:
                return rule(some[which], self.losses_at_rank(some[which], rank))

            some = rows[block]
            infinite = self.candidates.sizes[some] + 1
            if guess is None:
                return first_true(holds, 1, infinite)
            return first_true_at(holds, infinite, guess[some])

        return np.concatenate(list(map(search, row_blocks(len(rows), self.curves.size, CELLS))))

    def mixture(self, masses: Masses, rows: Ints, losses: Floats) -> Mixture:
        """L+: the losses, and the bound in the last gap, averaged under `masses`."""
        values = np.empty((len(rows), self.width + 1))
        values[:, :-1], values[:, -1] = losses, self.curves.bound
        return masses.mixture(rows, values)

    def tail_unit(self, test_weight: Floats, level: float) -> Floats:
        """`dirichlet.tail_unit` for any loss, at the mean rule's threshold or the largest."""
        bound, unit = self.curves.bound, np.empty(len(self.rows))
        rank = np.minimum(self.mean_rank(level * bound, test_weight), self.candidates.sizes)
        limit = self._limit(level * bound, test_weight) / bound
        for block in row_blocks(len(self.rows), self.curves.size, CELLS):
            rows, test = self.rows[block], test_weight[block]
            before, losses = (
                self.losses_at_rank(rows, at) / bound
                for at in (np.maximum(rank[block] - 1, 1), rank[block])
            )
            weights = self.tails.dense(rows)
            _break_ties(losses, before - losses == 1, weights, limit[block])
            mean = (np.vecdot(weights, losses) + test) / (self.tails.total[block] + test)
            spread, own = weights * (losses - mean[:, None]) ** 2, test * (1 - mean) ** 2
            total = spread.sum(axis=1) + own
            unit[block] = (np.vecdot(spread, weights) + own * test) / np.where(total > 0, total, 1)
        return unit

    def _rising(self, rule: Rule, guess: Ints | None = None) -> Ints:
        """`first` for every row, under a rule that a heavier test weight only makes stricter."""
        if not self.alike:
            return self.first(rule, self.rows, guess)
        return fill_rising(lambda rows: self.first(rule, rows, guess), self.test_weight)

    @cached_property
    def _negated_totals(self) -> Floats:
        return -self.curves.totals(int(self.sets[0]), self.tails.of(0))

    def _limit(self, alpha: float, test_weight: Floats) -> Floats:
        total = self.tails.total + test_weight
        return allowed_weight(alpha, total) - test_weight * self.curves.bound

    def _sums(self, rows: Ints, losses: Floats) -> Floats:
        return np.asarray(np.vecdot(self.tails.dense(rows), losses))


def _break_ties(losses: Floats, tied: Bools, weights: Floats, limit: Floats) -> None:
    """Of the rows that drop from 1 to 0 together, put back the heaviest, as far as `limit` allows.

    `Posterior` ranks tied scores by weight, and this makes the miscoverage loss do the same.
    """
    rows = np.flatnonzero(np.count_nonzero(tied, axis=1) > 1)
    heavy = np.where(tied[rows], weights[rows], 0)
    order = np.argsort(-heavy)
    heavy = np.take_along_axis(heavy, order, axis=1)
    room = limit[rows] - np.vecdot(weights[rows], losses[rows])
    losses[rows[:, None], order] += (np.cumsum(heavy, axis=1) <= room[:, None]) & (heavy > 0)
