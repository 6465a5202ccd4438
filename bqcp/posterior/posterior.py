"""The posterior over gap masses, from which every threshold in the package comes."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import (
    Floats,
    Ints,
    Seed,
    as_count,
    as_floats,
    as_vector,
    require_fits,
    require_same_length,
)
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import group_codes
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.batch import Dependence, ScoreSample
from bqcp.posterior.dependence.design import column_of, design_of
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.band import Band
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.thresholds import ThresholdDistribution
from bqcp.posterior.levels import as_alphas, as_confidence, as_fraction
from bqcp.posterior.masses import dirichlet
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.masses.laws import Cuts, Weighted
from bqcp.posterior.masses.order import SortedScores, as_threshold_columns
from bqcp.posterior.masses.tails import EqualTails, Tails, tails_of
from bqcp.posterior.masses.weights import rescaled
from bqcp.posterior.quantity import COVERAGE
from bqcp.posterior.terms import Terms


class Posterior(BasePosterior):
    """What n calibration scores say about coverage.

    The sorted scores cut the line into n + 1 gaps, the last ending at +inf. The probability masses
    of the gaps follow Dir(1, ..., 1) or, with weights, the `law` chosen. The object is immutable.

    Parameters
    ----------
    scores : (n,) or (m, n)
        Higher means a worse fit. Each row of a matrix is a calibration set of its own.
    weights : (n,) or (m, n), optional
        On any scale; equal by default.
    test_weight : number or (m,), optional
        The weight of the last gap; by default the largest weight.
    law : {"kish", "guarded", "scaled"}, number or Law
        "kish" is Dir(n_eff * w) for normalised weights w. "guarded" lowers the concentration when
        the large scores carry heavy weights. "scaled" gives each gap a mass in proportion to its
        weight times an Exp(1) variable: the exact posterior, and slower. At equal weights they are
        the same. A number c is Dir(c * w), and a `Law` of your own chooses c.
    units : (n,) labels, or Serial, optional
        Rows that share a label are one independent unit; a `Serial` makes them a series. The
        concentration is then divided by their `design_effect`, or "scaled" gives each unit one
        variable. By default the rows are independent, and nothing tests that.

    If any argument has an axis m, this is a batch and every answer leads with that axis. A
    sequence of alphas adds a last axis.

    Examples
    --------
    >>> post = Posterior(range(1, 201))
    >>> print(post.threshold(0.1), post.threshold(0.1, confidence=0.95))
    181.0 188.0
    >>> print(f"{post.coverage(0.1).ppf(0.05):.1%}")
    86.4%
    """

    quantity = COVERAGE

    def __init__(
        self,
        scores: Any,
        weights: Any = None,
        test_weight: Any = None,
        law: LawChoice = "kish",
        units: Any = None,
    ) -> None:
        require_aligned(scores=scores, weights=weights, units=column_of(units))
        values = as_floats(scores, "scores", allow_infinite=True)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim not in (1, 2):
            raise InputError(
                f"scores must have shape (n,) or (m, n), not {values.shape}.", field="scores"
            )
        shape, scaled, test = values.shape[:-1], None, np.ones(())
        members = None
        if weights is None and test_weight is None:
            ascending = np.sort(values)
        else:
            scaled, test = rescaled(weights, test_weight, values.shape[-1])
            ascending, scaled, members = _sorted_together(values, scaled, test)
        shape = shape or test.shape
        if ascending.ndim == 1:
            order = SortedScores.shared(ascending, shape[0] if shape else 1)
        else:
            order = SortedScores.stacked(ascending)
        table = values if units is None else values.copy()
        terms = Terms(law, design=design_of(units, values.shape[-1], table.view))
        tails = tails_of(scaled, order.sizes)
        dependence = Dependence.of(terms.design, ScoreSample(table, order, tails), members)
        self._store(order, tails, test, terms, shape, dependence)

    @classmethod
    def by_group(cls, scores: Any, groups: Any, units: Any = None) -> Self:
        """One unweighted posterior for each group (Mondrian), named in `labels`.

        >>> post = Posterior.by_group([1, 2, 3, 10, 20, 30], ["a", "a", "a", "b", "b", "b"])
        >>> post.labels, post.threshold(0.25)
        (('a', 'b'), array([ 3., 30.]))
        """
        require_aligned(scores=scores, groups=groups, units=column_of(units))
        values = as_vector(scores, "scores", allow_infinite=True)
        codes, labels = group_codes(groups, "groups")
        require_same_length(scores=values, groups=codes)
        order = SortedScores.grouped(values, codes, len(labels))
        table, tails = values if units is None else values.copy(), EqualTails(order.sizes)
        terms = Terms(labels=tuple(labels), design=design_of(units, len(table), table.view))
        dependence = Dependence.of(terms.design, ScoreSample(table, order, tails), groups=codes)
        return cls.assemble(order, terms, tails, dependence=dependence)

    @classmethod
    def assemble(
        cls,
        order: SortedScores,
        terms: Terms,
        tails: Tails | None = None,
        test_weights: Floats | float = 1.0,
        single: bool = False,
        dependence: Dependence | None = None,
    ) -> Self:
        """A batch from parts that are already checked and sorted."""
        posterior, shape = cls.__new__(cls), () if single else order.sizes.shape
        tails = EqualTails(order.sizes) if tails is None else tails
        cls._store(posterior, order, tails, test_weights, terms, shape, dependence)
        return posterior

    def _store(
        self,
        order: SortedScores,
        tails: Tails,
        test_weights: Floats | float,
        terms: Terms,
        shape: tuple[int, ...],
        dependence: Dependence | None,
    ) -> None:
        test = np.full(order.sizes.shape, test_weights)
        weighted = Weighted(
            tails, order.sizes, test, partial(dirichlet.tail_unit, tails), dependence
        )
        vars(self).update(candidates=order, weighted=weighted, terms=terms, shape=shape)

    # Distributions

    def coverage(
        self, alpha: Any = 0.1, confidence: float | None = None
    ) -> CoverageLaw | AverageLaw:
        """The distribution of realized coverage at ``threshold(alpha, confidence)``.

        With tied scores it keeps the threshold's rank, and is a lower bound. Only a predictor's
        tie at its lowest possible score is counted, because that place is fixed beforehand.
        """
        alphas, confidence = as_alphas(alpha), as_confidence(confidence)
        cuts = [
            (self._masses_under(one, confidence), self._counting_floor(self._rank(one, confidence)))
            for one in alphas.ravel().tolist()
        ]
        return self._coverage(cuts, alphas.shape, self.kind)

    def coverage_at(self, threshold: Any, alpha: float = 0.1) -> CoverageLaw | AverageLaw:
        """Coverage at a threshold fixed beforehand: Clopper and Pearson's lower bound.

        A batch takes one threshold, one for each row (m,), or several for each row (m, T). Only
        the guarded law, which has a Dirichlet for each alpha, looks at `alpha`.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        ranks = self.candidates.count(self._rows[:, None], columns)
        masses = self.masses(as_fraction(alpha, "alpha"))
        kind: Kind = "at least" if self.kind == "exact" else self.kind
        return self._coverage([(masses, rank) for rank in ranks.T], last, kind)

    law_under = coverage
    law_at = coverage_at

    def threshold_distribution(self, alpha: Any = 0.1) -> ThresholdDistribution:
        """The distribution of the ideal threshold, the true 1 - alpha quantile of the scores."""
        alphas = as_alphas(alpha)
        masses = {one: self.masses(one) for one in alphas.ravel().tolist()}
        shape = self.shape + alphas.shape
        return ThresholdDistribution(self.candidates, masses, alphas.reshape(-1), shape, self.kind)

    def sample(self, size: int = 1, rng: Seed = None, alpha: float = 0.1) -> Floats:
        """Draws of the n + 1 gap masses, in the order of the sorted scores: (size, n + 1).

        Only the guarded law looks at `alpha`.
        """
        size, generator = as_count(size, "size"), np.random.default_rng(rng)
        gaps = len(self._rows) * (int(self.candidates.sizes.max()) + 1)
        require_fits(gaps * size, "The draws", "Draw from coverage(...).rvs instead.")
        masses = self.masses(as_fraction(alpha, "alpha"))
        draws = np.stack([masses.sample(row, size, generator) for row in self._rows.tolist()])
        return draws.reshape(*self.shape, size, -1)

    # At every threshold at once

    def band(self, confidence: float = 0.95, side: str = "both") -> Band:
        """Bounds on coverage that hold at every threshold together: ``lower, upper = band()``.

        With ``side="lower"`` the upper bounds are 1, and the lower ones a little higher.
        """
        confidence = as_fraction(confidence, "confidence")
        # "scaled" is no Dirichlet. The guarded law then stands in, and inspects every tail share.
        law = self.weighted.under("guarded") if self.law == "scaled" else self._law
        masses = law.masses(0.5)
        last_share = (masses.test_weight / (masses.tails.total + masses.test_weight)).min()
        masses = law.masses(
            float(np.clip(last_share, 0.5 / (self.candidates.sizes.max() + 1), 0.5))
        )
        plain = (masses.unit == 1).all() and self.weighted.equal and self.units is None
        kind = self.kind if plain else "approximate"
        kind = "at least" if kind == "exact" and side == "lower" else kind
        return Band(self.candidates, masses, self.shape, confidence, side, kind)

    def p_value(self, scores: Any, confidence: float | None = None) -> Any:
        """The probability that a new score is at least as high as each of `scores`.

        Without `confidence` it is the conformal p-value, valid on average over calibration sets:
        it exceeds alpha just where the score is within ``threshold(alpha)``. With it, it comes from
        the lower `band`, and with that probability all p-values are valid for this calibration set.
        A batch takes one score, one for each row (m,), or several for each row (m, T).

        >>> Posterior(range(1, 200)).p_value([150, 199, 500])
        array([0.255, 0.01 , 0.005])
        """
        columns, last = as_threshold_columns(scores, self.shape, "scores")
        rows, given = self._rows[:, None], self.weighted
        below = self.candidates.count_below(rows, columns)
        if confidence is None:
            above = given.tails.above(np.repeat(self._rows, below.shape[1]), below.reshape(-1))
            test, total = given.test_weight[rows], given.tails.total[rows]
            p_values = np.minimum((above.reshape(below.shape) + test) / (total + test), 1)
        else:
            p_values = 1 - self.band(confidence, "lower").lower_at_rank(rows, below)
        level = self.terms.level
        return self._shaped(p_values if level is None else level.p_value(p_values), last)

    # What it is made of

    @property
    def scores(self) -> Floats:
        """The sorted scores: (n,), or (m, n) if the rows of a batch have their own.

        Groups with fewer scores than the largest end in +inf.
        """
        scores = self.candidates.padded()
        return scores if self.shape else scores.reshape(-1)

    @property
    def concentration(self) -> Floats:
        """Kish's Dirichlet shapes, (n + 1,), in the order of the sorted scores."""
        gaps = int(self.candidates.sizes.max()) + 1
        require_fits(len(self._rows) * gaps, "The concentration", "Index the batch first.")
        return self.weighted.effective.concentration(self._rows).reshape(*self.shape, gaps)

    @cached_property
    def kind_if_independent(self) -> Kind:
        """Ties make the statement "at least", and unequal weights "approximate"."""
        if self.terms.own_law:
            return "approximate"
        if self.terms.kind is not None:
            return self.terms.kind
        if not self.weighted.equal:
            return "approximate"
        return "at least" if self.candidates.has_ties() else "exact"

    def masses(self, alpha: float) -> Masses:
        """The gap masses that answer questions at `alpha`."""
        return self._law.masses(alpha)

    def arrays(self) -> Iterator[Any]:
        labels = None if self.labels is None else list(map(str, self.labels))
        yield from (self.candidates.values, self.candidates.sizes, labels, *super().arrays())

    def __repr__(self) -> str:
        return f"Posterior({self._describe_size()}, law={self.law!r}, kind={self.kind!r})"

    def _take(self, rows: Ints, single: bool) -> Self:
        tails, test = self.weighted.tails.take(rows), self.weighted.test_weight[rows]
        order, dependence = self.candidates.take(rows), self.weighted.dependence
        dependence = dependence and dependence.take(rows)
        return self.assemble(order, self.terms.take(rows), tails, test, single, dependence)

    def _search(self, alpha: float, confidence: float | None) -> Ints:
        if confidence is None:
            given = self.weighted
            return dirichlet.mean_rank(given.tails, given.sizes, given.test_weight, alpha)
        ranks = [
            one.confidence_rank(alpha, confidence) for one in self._law.deciding(alpha, confidence)
        ]
        return np.asarray(np.max(ranks, axis=0))

    def _counting_floor(self, rank: Ints) -> Ints:
        """The larger of `rank` and the number of scores at the floor."""
        floor = self.terms.floor
        if floor == -np.inf:
            return rank
        rows, counted = np.flatnonzero(self.candidates.at(self._rows, rank) <= floor), rank.copy()
        if len(rows):
            counted[rows] = self.candidates.count(rows, np.full(len(rows), floor))
        return counted

    def _coverage(self, cuts: Cuts, last: tuple[int, ...], kind: Kind) -> CoverageLaw | AverageLaw:
        return self._law.coverage(cuts, self.shape + last, kind)


def _sorted_together(scores: Floats, weights: Floats, test: Floats) -> tuple[Floats, Floats, Ints]:
    """Scores in rising order, their weights and rows. Ties go by weight, not by row order."""
    if scores.ndim == 2 and test.shape not in ((), scores.shape[:1]):
        raise InputError(
            f"scores has shape {scores.shape}, but the weights are for a batch of {len(test)}.",
            field="scores",
        )
    order = np.argsort(scores)
    ascending = np.take_along_axis(scores, order, axis=-1)
    if (ascending[..., 1:] == ascending[..., :-1]).any():
        scores, weights = np.broadcast_arrays(scores, weights)
        order = np.lexsort((weights, scores))
    if order.ndim == 1:
        return ascending, weights.take(order, axis=-1), order
    return (
        ascending,
        np.take_along_axis(np.broadcast_to(weights, order.shape), order, axis=-1),
        order,
    )
