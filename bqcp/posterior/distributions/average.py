"""The distribution of an average over the gap masses: a risk, or coverage under "scaled"."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Floats, Ints, Seed, row_blocks
from bqcp.posterior.distributions.coverage import Kind, as_draw_shape, as_points, as_probabilities
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.numerics.mixture import Mixture

CELLS = 2**18
HDI_TRIALS = 7
Answer = Callable[[Mixture, Floats], Floats]


@dataclass(frozen=True, eq=False)
class AverageLaw:
    """A distribution with the methods of `CoverageLaw`, computed by quadrature.

    Arguments broadcast against `shape`. `kind` says whether the truth is no worse than it
    says ("at least") or is only estimated by it ("approximate").

    >>> from bqcp import RiskPosterior
    >>> risk = RiskPosterior([[0.0], [0.5], [0.25]], thresholds=[1.0]).risk(1.0)
    >>> print(risk.mean(), risk.cdf(0.5).round(6), risk.hdi(0.9).round(3))
    0.4375 0.666667 [0.166 0.712]
    """

    mixtures: Callable[[Ints], Mixture]
    """Builds these entries of the flattened `shape`, so that a batch is never all in memory."""
    width: int
    shape: tuple[int, ...]
    kind: Kind
    quantity: Literal["coverage", "risk"] = "coverage"
    same_as: Ints | None = None
    """If entries share their mixtures: which of those that `mixtures` builds is each entry's."""

    def mean(self) -> Any:
        return self._moments[0].copy()[()]

    def std(self) -> Any:
        return self._moments[1].copy()[()]

    def pdf(self, x: Any) -> Any:
        """The density. A certain value has density inf there and 0 elsewhere."""
        return self._elementwise(_density, as_points(x))[()]

    def cdf(self, x: Any) -> Any:
        """P(average <= x)."""
        return self._elementwise(_split, as_points(x), (2,))[0]

    def sf(self, x: Any) -> Any:
        """P(average > x), accurate however small."""
        return self._elementwise(_split, as_points(x), (2,))[1]

    def ppf(self, q: Any) -> Any:
        """The quantile: risk is at most ``ppf(0.95)`` with probability 95%."""
        return self._elementwise(lambda some, q: _Inverse(some)(q), as_probabilities(q))[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        """Draws, with `size` as the last axes."""
        shape, generator = as_draw_shape(self.shape, size), np.random.default_rng(rng)
        count = math.prod(shape[len(self.shape) :])

        def draws(some: Mixture, entries: Floats) -> Floats:
            return np.stack([some.draw(row, count, generator) for row in range(len(entries))], 1)

        # An argument for each entry keeps those that share a mixture from sharing their draws.
        drawn = self._elementwise(draws, np.zeros(self.shape), (count,))
        return np.moveaxis(drawn, 0, -1).reshape(shape)[()]

    def hdi(self, prob: float = 0.95) -> Floats:
        """The shortest interval that holds `prob`, with (lower, upper) as the last axis.

        Its upper end is not the one-sided bound, which is ``ppf(prob)``.
        """
        return np.moveaxis(self._elementwise(_shortest, as_fraction(prob, "prob"), (2,)), 0, -1)

    def __repr__(self) -> str:
        about = f"mean={self.mean():.4g}, std={self.std():.3g}" if not self.shape else self.shape
        return f"AverageLaw({about}, kind={self.kind!r})"

    @cached_property
    def _moments(self) -> Floats:
        return self._elementwise(lambda some, _: some.moments(), 0.0, (2,))

    def _elementwise(
        self,
        answer: Answer,
        at: Floats | float,
        first: tuple[int, ...] = (),
    ) -> Floats:
        """`answer` for each entry and its argument, with the answer's own axes `first`."""
        entries = np.arange(self._distinct)
        which = (entries if self.same_as is None else self.same_as).reshape(self.shape)
        if not np.ndim(at):
            return self._answers(answer, entries, np.full(len(entries), at), first)[..., which]
        which, points = np.broadcast_arrays(which, at)
        result = self._answers(answer, which.reshape(-1), points.reshape(-1), first)
        return result.reshape(first + which.shape)

    def _answers(
        self, answer: Answer, entries: Ints, points: Floats, first: tuple[int, ...]
    ) -> Floats:
        result = np.empty((*first, len(entries)))
        for block in row_blocks(len(entries), self.width, CELLS):
            result[..., block] = answer(self._mixtures_of(entries[block]), points[block])
        return result

    def _mixtures_of(self, entries: Ints) -> Mixture:
        if self._distinct <= max(CELLS // self.width, 1):
            return self._every_mixture.take(entries)
        distinct, which = np.unique(entries, return_inverse=True)
        return self.mixtures(distinct).take(which)

    @cached_property
    def _every_mixture(self) -> Mixture:
        return self.mixtures(np.arange(self._distinct))

    @property
    def _distinct(self) -> int:
        return math.prod(self.shape) if self.same_as is None else int(self.same_as.max()) + 1


class _Inverse:
    """The quantile function of each row of a mixture."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.support, self.moments = mixture, mixture.support(), mixture.moments()

    def __call__(self, q: Floats, rows: Ints | None = None) -> Floats:
        rows = np.arange(len(q)) if rows is None else rows
        (lowest, highest), (mean, std) = self.support[:, rows], self.moments[:, rows]
        quantile = np.where(q > 0, highest, lowest)
        open_ = np.flatnonzero((q > 0) & (q < 1) & (highest > lowest))
        # Cantelli's inequality brackets the quantile, and bisecting a share keeps it scale-free.
        odds = np.sqrt(q[open_] / (1 - q[open_]))
        low = np.maximum(lowest[open_], mean[open_] - 2 * std[open_] / odds)
        high = np.minimum(highest[open_], mean[open_] + 2 * std[open_] * odds)

        def excess(share: Floats, which: Ints) -> Floats:
            level, x = q[open_[which]], low[which] * (1 - share) + high[which] * share
            below, above = self.mixture.take(rows[open_[which]]).split(x)
            # In normal scores the distribution function is nearly straight, which halves the steps.
            tail = special.ndtri(np.clip(np.minimum(below, above), 1e-300, 1))
            return np.asarray(np.where(below < above, tail, -tail) - special.ndtri(level))

        share = _roots(excess, len(open_), 1e-13)
        quantile[open_] = low * (1 - share) + high * share
        return np.asarray(quantile)


def _split(mixture: Mixture, x: Floats) -> Floats:
    lowest, highest = mixture.support()
    outside = np.array([x >= highest, x < highest], dtype=np.float64)
    return np.where((lowest < x) & (x < highest), mixture.split(x.clip(lowest, highest)), outside)


def _density(mixture: Mixture, x: Floats) -> Floats:
    lowest, highest = mixture.support()
    # At an end of the support, the density is its limit from inside.
    edge = 1e-15 * np.where(highest > lowest, highest, 0)
    inside = np.where(x <= lowest, lowest + edge, np.where(x >= highest, highest - edge, x))
    density = np.where(highest > lowest, mixture.density(inside), np.inf)
    return np.where((lowest <= x) & (x <= highest), density, 0)


def _shortest(mixture: Mixture, prob: Floats) -> Floats:
    """Take the best of a few intervals, then slide it until its ends have equal density."""
    inverse, rows = _Inverse(mixture), np.arange(len(prob))

    def interval(below: Floats, rows: Ints) -> Floats:
        levels = np.concatenate([below, 1 - (1 - prob[rows] - below)]).clip(0, 1)
        return inverse(levels, np.tile(rows, 2)).reshape(2, -1)

    def imbalance(share: Floats, rows: Ints) -> Floats:
        ends = interval(low[rows] + share * (high - low)[rows], rows).reshape(-1)
        left, right = _density(mixture.take(np.tile(rows, 2)), ends).reshape(2, -1)
        return np.arctan2(left, right) - np.pi / 4

    trials = np.linspace(0, 1 - prob, HDI_TRIALS)
    tried = interval(trials.reshape(-1), np.tile(rows, HDI_TRIALS)).reshape(2, HDI_TRIALS, -1)
    best = np.argmin(tried[1] - tried[0], axis=0)
    low, high = (trials[np.clip(best + side, 0, HDI_TRIALS - 1), rows] for side in (-1, 1))
    slid = interval(low + _roots(imbalance, len(rows), 1e-8) * (high - low), rows)
    first = tried[:, best, rows]
    return np.where(slid[1] - slid[0] < first[1] - first[0], slid, first)


def _roots(function: Callable[[Floats, Ints], Floats], count: int, tolerance: float) -> Floats:
    """Where each of `count` rising functions crosses 0 in [0, 1], or the nearer end."""
    from scipy.optimize.elementwise import find_root

    if not count:
        return np.empty(0)
    found = find_root(
        lambda share, which: function(share, which.astype(np.intp)),
        (0.0, 1.0),
        args=(np.arange(count),),
        tolerances={"xatol": tolerance, "xrtol": 0, "fatol": 0},
    )
    return np.asarray(np.where(found.success, found.x, found.f_bracket[0] < 0))
