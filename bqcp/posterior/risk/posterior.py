"""The posterior over the risk of any bounded loss that falls as the threshold rises."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, require_fits
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import CalibrationWarning, InputError
from bqcp.inputs.labels import listed
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.batch import Dependence
from bqcp.posterior.dependence.design import column_of, design_of
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.distributions.thresholds import LARGEST
from bqcp.posterior.levels import as_alphas, as_confidence, as_fraction, describe_level
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.masses.laws import Weighted
from bqcp.posterior.masses.order import as_threshold_columns
from bqcp.posterior.masses.tails import tails_of
from bqcp.posterior.masses.weights import rescaled
from bqcp.posterior.numerics.mixture import Mixture
from bqcp.posterior.numerics.search import fill_rising
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.quantity import RISK
from bqcp.posterior.risk.curves.choice import as_curves
from bqcp.posterior.risk.rcps import INEQUALITIES
from bqcp.posterior.risk.sample import LossSample
from bqcp.posterior.risk.search import RiskSearch, Rule
from bqcp.posterior.risk.testing import UnorderedSearch
from bqcp.posterior.shortage import where_short
from bqcp.posterior.terms import Terms


class RiskPosterior(BasePosterior):
    """What n calibration losses say about the risk, the expected loss, at each threshold.

    The risk is at most L+, the average of the n losses and the `bound` under the n + 1 gap masses
    of `Posterior`. The distribution of L+ is computed, not sampled.

    Parameters
    ----------
    losses
        Between 0 and `bound`, and never rising with the threshold. One of:

        - a table (n, L), or (m, n, L) for a batch;
        - a function from one threshold to the n losses;
        - `false_negative_loss`, `count_loss`, `miscoverage_loss` or `step_loss`, which are
          searched at their own steps and take no `thresholds`.
    thresholds : (L,)
        The candidates, rising.
    bound : float, optional
        The largest loss that a new row can have: 1, or a ready loss's own.
    weights, test_weight, law, units
        As for `Posterior`. An axis m makes a batch, and every answer then leads with it.
    monotone : bool
        False allows losses that rise, in a table or a function. A confidence rule then tests every
        candidate (Learn-then-Test), and gives the smallest that passes. The mean rule replaces
        each loss by the largest from that threshold on.

    Examples
    --------
    >>> errors = np.linspace(0, 2, 200)
    >>> risk = RiskPosterior(lambda t: np.clip(errors - t, 0, 1), np.arange(201) / 100)
    >>> print(risk.threshold(0.1), risk.threshold(0.1, confidence=0.95))
    1.39 1.46
    >>> print(f"{risk.risk(1.39).sf(0.1):.0%}")
    44%
    """

    quantity = RISK
    search: RiskSearch

    def __init__(
        self,
        losses: Any,
        thresholds: Any = None,
        bound: float | None = None,
        weights: Any = None,
        test_weight: Any = None,
        law: LawChoice = "kish",
        units: Any = None,
        *,
        monotone: bool = True,
    ) -> None:
        require_aligned(losses=losses, weights=weights, units=column_of(units))
        curves, scaled, test = as_curves(losses, thresholds, bound, monotone), None, np.ones(())
        if weights is not None or test_weight is not None:
            scaled, test = rescaled(weights, test_weight, curves.size)
        if curves.shape and test.shape not in ((), curves.shape):
            raise InputError(
                f"losses is a batch of {curves.shape[0]}, but the weights are for {len(test)}.",
                field="losses",
            )
        shape = curves.shape or test.shape
        rows = shape[0] if shape else 1
        tails = tails_of(scaled, np.full(rows, curves.size))
        search = (RiskSearch if monotone else UnorderedSearch)(
            curves, tails, np.broadcast_to(test, rows)
        )
        sample = LossSample(search)
        terms = Terms(law, design=design_of(units, curves.size, sample.tables))
        self._store(search, terms, shape, Dependence.of(terms.design, sample))

    @classmethod
    def assemble(
        cls,
        search: RiskSearch,
        terms: Terms,
        single: bool = False,
        dependence: Dependence | None = None,
    ) -> Self:
        """A batch from parts that are already checked."""
        posterior = cls.__new__(cls)
        cls._store(posterior, search, terms, () if single else search.rows.shape, dependence)
        return posterior

    def _store(
        self,
        search: RiskSearch,
        terms: Terms,
        shape: tuple[int, ...],
        dependence: Dependence | None,
    ) -> None:
        tails, test = search.tails, search.test_weight
        weighted = Weighted(tails, search.sizes, test, search.tail_unit, dependence)
        vars(self).update(search=search, candidates=search.candidates, bound=search.curves.bound)
        vars(self).update(weighted=weighted, terms=terms, shape=shape)

    # Thresholds

    def rcps_threshold(
        self, alpha: Any = 0.1, confidence: float = 0.95, inequality: str = "hoeffding_bentkus"
    ) -> Any:
        """The baseline: where "hoeffding" or "hoeffding_bentkus" bounds the risk by alpha."""
        return self._announced(self.rcps_rank(alpha, confidence, inequality), alpha, confidence)

    def rcps_rank(self, alpha: Any, confidence: float, inequality: str) -> Any:
        """The position of `rcps_threshold`."""
        alphas, delta = as_alphas(alpha, self.bound), 1 - as_fraction(confidence, "confidence")
        if inequality not in INEQUALITIES:
            names = listed(list(INEQUALITIES))
            raise InputError(
                f"inequality must be one of {names}, not {inequality!r}.", field="inequality"
            )
        if not self.weighted.equal or (self.search.tails.total != self.search.width).any():
            raise InputError(
                "RCPS has no guarantee under weights.", "Leave them out, or use threshold."
            )
        if self.units is not None:
            raise InputError("RCPS has no guarantee for dependent rows.", "Use threshold.")

        def p_values(share: float, _: Ints, losses: Floats) -> Floats:
            return INEQUALITIES[inequality](
                losses.mean(axis=1) / self.bound, self.search.width, share
            )

        tests = [partial(p_values, one / self.bound) for one in alphas.ravel().tolist()]
        ranks = [self.search.first_rejected(test, delta) for test in tests]
        return self._shaped(np.stack(ranks, axis=1), alphas.shape)

    def falls_short(self, rank: Any) -> Bools:
        return np.reshape(self.threshold_at(rank) == np.inf, (len(self._rows), -1))

    # At a threshold

    def risk(self, threshold: Any, alpha: float | None = None) -> AverageLaw:
        """The distribution of L+ at a `threshold` fixed beforehand. For a chosen one: `law_under`.

        A batch takes one threshold, one for each row (m,), or several for each row (m, T). Only
        the guarded law looks at `alpha`, which defaults to a tenth of the bound.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        share = 0.1 if alpha is None else as_fraction(alpha, "alpha", self.bound) / self.bound
        mixtures = partial(self._mixtures, self._law.masses(share), columns.copy())
        return AverageLaw(mixtures, self.search.width + 1, self.shape + last, self.kind, "risk")

    law_at = risk

    def law_under(self, alpha: float = 0.1, confidence: float | None = None) -> AverageLaw:
        """The distribution of L+ at ``threshold(alpha, confidence)``, allowing for that choice.

        It is taken between the chosen candidate and the one before, where the rule is just met.
        For 0/1 losses, that is the distribution that `Posterior.coverage` gives to the rank.
        In a large batch that differs only in its test weights, close ones share the heaviest's.
        """
        alpha, confidence = as_fraction(alpha, "alpha", self.bound), as_confidence(confidence)
        if self.search.many_alike:
            rows, same_as = self._heaviest_alike(self._rank(alpha, confidence))
            if len(rows) < len(same_as):
                few = self[rows].law_under(alpha, confidence)
                return replace(few, shape=self.shape, same_as=same_as)
        mixtures = partial(self._chosen_mixtures, alpha, confidence)
        return AverageLaw(mixtures, self.search.width + 1, self.shape, self.kind, "risk")

    def losses(self, threshold: Any) -> Floats:
        """The calibration losses at `threshold`, with the n rows as the last axis.

        Between a table's thresholds they are those of the one below; before its first, `bound`.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        require_fits(columns.size * self.search.width, "The losses", "Pass fewer thresholds.")
        losses = self.search.losses_at(np.repeat(self._rows, columns.shape[1]), columns.reshape(-1))
        return losses.reshape(*self.shape, *last, self.search.width)

    # What it is made of

    @property
    def n(self) -> Any:
        """The number of calibration rows; for groups, of each."""
        return self.search.width if self.labels is None else super().n

    @property
    def thresholds(self) -> Floats:
        """The candidates: (L,), or (m, L) ending in +inf if each set of a batch has its own."""
        return self.search.candidates.padded()

    @property
    def kind_if_independent(self) -> Kind:
        """The statement is "at least" as safe as stated, or "approximate" under unequal weights."""
        if self.terms.own_law:
            return "approximate"
        return self.terms.kind or ("at least" if self.weighted.equal else "approximate")

    def landmarks(self, most: int) -> Floats:
        """A few of the finite candidates, evenly spread by rank."""
        finite = self.thresholds[np.isfinite(self.thresholds)]
        places = np.linspace(0, len(finite) - 1, min(most, len(finite)))
        return np.unique(finite[places.astype(np.intp)])

    def arrays(self) -> Iterator[Any]:
        # The losses may be a function, so a few cuts stand in for them.
        yield from (self.thresholds, self.bound, *map(self.losses, self.landmarks(16)))
        yield from super().arrays()

    def _shortage(self, rows: Ints, alpha: float, confidence: float | None) -> CalibrationWarning:
        needed, row = required_calibration_size(alpha / self.bound, confidence), rows[:1]
        small_groups = self.labels is not None and self.search.sizes[rows].max() < needed
        if small_groups or (self.terms.own_law and confidence is not None):
            return super()._shortage(rows, alpha, confidence)
        if not self.weighted.equal or self.terms.unseen is not None:
            remedy = f"{self.terms.remedy} Larger thresholds may also help."
        elif (size := int(self.weighted.tails.total[row[0]])) < needed:
            remedy = f"That needs {needed} calibration points, and there are {size}."
        elif self.search.falling is not self.search:
            remedy = "Use more calibration points or fewer candidates"
            remedy += "." if confidence else ", and pass a confidence: these losses may rise."
        else:
            finite = np.maximum(self.candidates.count(row, np.array([LARGEST])), 1)
            least = self.search.losses_at_rank(row, finite).sum() / size
            remedy = f"The mean loss at the largest is {least:.3g}: use more calibration points"
            remedy += " or larger thresholds." if least > 0 else "."
        where, level = where_short(self, rows), describe_level(alpha, confidence)
        return CalibrationWarning(
            f"The threshold is infinite{where}: no candidate qualifies at {level}.", remedy
        )

    def __repr__(self) -> str:
        about = f"bound={self.bound:g}, law={self.law!r}, kind={self.kind!r}"
        return f"RiskPosterior({self._describe_size()}, {about})"

    def _take(self, rows: Ints, single: bool) -> Self:
        whole = self.search
        tails, test = whole.tails.take(rows), whole.test_weight[rows]
        part = type(whole)(whole.curves, tails, test, whole.sets[rows])
        dependence = self.weighted.dependence and self.weighted.dependence.take(rows)
        return self.assemble(part, self.terms.take(rows), single, dependence)

    def _search(self, alpha: float, confidence: float | None) -> Ints:
        if confidence is None:
            return self.search.mean_rank(alpha, self.search.test_weight)
        if self.search.many_alike and not self.terms.own_law:
            # Ranks rise with the test weight, so most entries lie between two with equal ranks.
            return fill_rising(partial(self._ranks_of, alpha, confidence), self.search.test_weight)
        deciding = self._law.deciding(alpha / self.bound, confidence)
        ranks = [self.search.confidence_rank(one, alpha, confidence) for one in deciding]
        return np.asarray(np.max(ranks, axis=0))

    def _ranks_of(self, alpha: float, confidence: float, rows: Ints) -> Ints:
        part = self.take(rows, replace(self.terms.take(rows), level=None))
        return np.asarray(part.rank(alpha, confidence))

    def _heaviest_alike(self, rank: Ints) -> tuple[Ints, Ints]:
        """One entry for each 2% of test weight, and which of those stands for each entry."""
        tests, tails = self.search.test_weight, self.search.tails
        falling = np.argsort(-tests)
        bins = np.log1p(tests * tails.total / np.maximum(tails.squares, 1e-300)) // 0.02
        keys = (2 * bins + self.falls_short(rank)[:, 0])[falling]
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return falling[first], which[np.argsort(falling)]

    def _rule(self, alpha: float, confidence: float | None) -> Rule:
        """What the losses at a candidate must pass, for `_search` to choose it."""
        if confidence is None:
            return self.search.mean_rule(alpha, self.search.test_weight)
        deciding = self._law.deciding(alpha / self.bound, confidence)
        rules = [self.search.confidence_rule(one, alpha, confidence) for one in deciding]
        return lambda rows, losses: np.all([rule(rows, losses) for rule in rules], axis=0)

    def _chosen_mixtures(self, alpha: float, confidence: float | None, rows: Ints) -> Mixture:
        rule, rank = self._rule(self._level(alpha), confidence), self._rank(alpha, confidence)
        search = self.search.falling if confidence is None else self.search
        losses = search.just_passing(rule, rows, rank[rows])
        return self.search.mixture(self._masses_under(alpha, confidence), rows, losses).pooled()

    def _mixtures(self, masses: Masses, columns: Floats, entries: Ints) -> Mixture:
        rows = entries // columns.shape[1]
        losses = self.search.losses_at(rows, columns.reshape(-1)[entries])
        return self.search.mixture(masses, rows, losses).pooled()
