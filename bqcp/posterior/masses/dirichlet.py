"""The Dirichlet law of the gap masses, under which coverage at each score is a Beta variable.

Shapes are weights divided by a `unit`, the weight that counts as one observation. Kish's unit
is ``sum(w**2) / sum(w)``, which makes the shapes add up to his effective sample size.
"""

import math
from functools import cached_property

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, ratio
from bqcp.posterior.levels import allowed_weight, is_confident
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.local_moments import local_moments
from bqcp.posterior.masses.tails import Tails, gap_weights
from bqcp.posterior.numerics.beta import beta_cdf, beta_with_moments
from bqcp.posterior.numerics.mixture import Mixture
from bqcp.posterior.numerics.search import first_true

SPREAD_RAISES_RANK_FROM = 0.75
"""Below this confidence a wider, more skewed Beta can give a lower rank. So that thresholds still
nest there, the guarded rule takes the highest rank over all the masses on its way."""


class Dirichlet(Masses):
    """Masses whose Dirichlet shapes are the weights over the unit."""

    def shapes(self, rows: Ints, rank: Ints) -> tuple[Floats, Floats]:
        """The Beta shapes of coverage at S(rank), for ranks from 0 to n + 1."""
        sizes, test, unit = self.sizes[rows], self.test_weight[rows], self.unit[rows]
        above = self.tails.above(rows, np.minimum(rank, sizes))
        below = np.where(rank > 0, np.maximum(self.tails.total[rows] - above, 0), 0)
        infinite = rank > sizes
        return (below + test * infinite) / unit, np.where(infinite, 0, above + test) / unit

    def reach(self, rows: Ints, rank: Ints, alpha: float) -> Floats:
        covered, missed = self.shapes(rows, rank)
        # Along a run of zero weights the shapes repeat, and one evaluation serves them all.
        fresh = np.ones(len(rank), dtype=bool)
        fresh[1:] = (covered[1:] != covered[:-1]) | (missed[1:] != missed[:-1])
        return np.asarray(beta_cdf(missed[fresh], covered[fresh], alpha)[np.cumsum(fresh) - 1])

    def confidence_rank(self, alpha: float, confidence: float) -> Ints:
        # The binomial quantile with its skewness term starts the search within a rank or two.
        z = -special.ndtri(confidence)
        mean, deviation = self._misses(alpha)
        misses = mean + z * deviation + 0.5 + (z * z - 1) * (1 - 2 * alpha) / 6
        return first_true(
            lambda rows, rank: is_confident(self.reach(rows, rank, alpha), confidence),
            low=1,
            high=self.sizes + 1,
            guess=self._rank_with(misses),
        )

    def window(self, alpha: float) -> tuple[Ints, Ints]:
        mean, deviation = self._misses(alpha)
        margin = 7.5 * deviation + 20  # by Bernstein's inequality
        most = np.maximum(mean, self.test_weight / self.unit) + margin
        return self._rank_with(most), self._rank_with(mean - margin)

    def threshold_moments(self, scores: Floats, alpha: float, rough: bool) -> Floats:
        if rough and self.tails.weighted and not self.tails.shared:
            return local_moments(scores, self, alpha)
        return super().threshold_moments(scores, alpha, rough)

    def concentration(self, rows: Ints) -> Floats:
        """The shapes, (m, n + 1). Rows with fewer scores have zeros before the last gap."""
        return gap_weights(self.tails, self.test_weight, rows) / self.unit[rows, None]

    def mixture(self, rows: Ints, values: Floats) -> Mixture:
        single = len(self.sizes) == len(rows) == 1
        return Mixture(values, self._first_shapes if single else self.concentration(rows))

    @cached_property
    def _first_shapes(self) -> Floats:
        """Kept, because a search asks for them at every step."""
        return self.concentration(np.zeros(1, np.intp))

    def diluted(self, effect: Floats) -> "Dirichlet":
        """These masses when `effect` rows count as one, and the last gap weighs as many."""
        return Dirichlet(self.tails, self.sizes, self.test_weight * effect, self.unit * effect)

    def recentred(self, test_weight: Floats, alpha: float) -> "Dirichlet":
        """These masses with a lighter last gap, and widened by as much as that moves their mean.

        Where a share `alpha` is missed, the standard deviation grows by the rise in the mean, so
        the lower bounds on coverage do not rise with it.
        """
        before, after = self.tails.total + self.test_weight, self.tails.total + test_weight
        deviation = np.sqrt(alpha * (1 - alpha) / (before / self.unit + 1))
        deviation += (1 - alpha) * (1 - after / before)
        observations = np.add(*beta_with_moments(alpha, deviation**2))
        # One observation is the least that any weights are worth.
        unit = np.maximum(after / np.maximum(observations, 1), self.unit)
        return Dirichlet(self.tails, self.sizes, test_weight, unit)

    def _misses(self, alpha: float) -> tuple[Floats, Floats]:
        """Mean and standard deviation of the number of observations above the ideal threshold."""
        observations = np.maximum((self.tails.total + self.test_weight) / self.unit - 1, 0)
        return observations * alpha, np.sqrt(observations * alpha * (1 - alpha))

    def _rank_with(self, misses: Floats) -> Ints:
        return self.tails.cut(misses * self.unit - self.test_weight).rank


def mean_rank(tails: Tails, sizes: Ints, test_weight: Floats, alpha: float) -> Ints:
    """The smallest rank with at most `alpha` of all the weight above it: split conformal's."""
    limit = allowed_weight(alpha, tails.total + test_weight) - test_weight
    return np.where(limit < 0, sizes + 1, np.maximum(tails.cut(limit).rank, 1))


def kish_unit(total: Floats, squares: Floats, test_weight: Floats) -> Floats:
    """Kish's unit over all n + 1 weights."""
    return (squares + test_weight**2) / (total + test_weight)


def guarded_test_weight(total: Floats, squares: Floats, test_weight: Floats) -> Floats:
    """The test weight, raised to the mean weight of a point from the weighted population."""
    return np.maximum(test_weight, ratio(squares, total))


def guarded_levels(alpha: float) -> list[float]:
    """The tail shares that the guarded law inspects: 1/2, 1/4, ..., to alpha / 2 or just below.

    A smaller alpha only lengthens the list, which is why thresholds nest. The shares below alpha
    catch heavy weights on the largest scores, whose variance the share alpha alone underestimates.
    """
    return [0.5**step for step in range(1, math.ceil(1 - math.log2(alpha)) + 1)]


def tail_unit(tails: Tails, test_weight: Floats, level: float) -> Floats:
    """The unit at which a Beta has the variance of the weighted tail with share `level`."""
    total = tails.total + test_weight
    _, above, squares = tails.cut(allowed_weight(level, total) - test_weight)
    lower = ratio(tails.squares - squares, tails.total - above)
    upper = ratio(squares + test_weight**2, above + test_weight)
    return lower + (upper - lower) * (tails.total - above) / total
