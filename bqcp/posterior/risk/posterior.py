"""The posterior over the risk of any bounded loss that falls as the threshold rises."""

from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, Seed, require_fits
from bqcp.inputs.errors import InputError, warn
from bqcp.inputs.labels import listed
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.distributions.thresholds import LARGEST
from bqcp.posterior.levels import as_alphas, as_confidence, as_fraction
from bqcp.posterior.masses.laws import Law, Masses, Weighted, as_law
from bqcp.posterior.masses.order import as_threshold_columns
from bqcp.posterior.masses.tails import Tails, tails_of
from bqcp.posterior.masses.weights import rescaled
from bqcp.posterior.numerics.mixture import Mixture
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.posterior import describe_level
from bqcp.posterior.risk.curves import Curves, as_curves
from bqcp.posterior.risk.rcps import INEQUALITIES
from bqcp.posterior.risk.search import RiskSearch

if TYPE_CHECKING:
    import xarray

    from bqcp.reporting.report import Report


class RiskPosterior:
    """What n calibration losses say about the risk, the expected loss, at each threshold.

    The risk is at most L+, the average of the n losses and the `bound` under the n + 1 gap masses
    of `Posterior`. The law of L+ is computed, not sampled.

    Parameters
    ----------
    losses
        Between 0 and `bound`, and never rising with the threshold. One of:

        - a table (n, L), or (m, n, L) for a batch. It is not copied, so leave it unchanged;
        - a function from one threshold to the n losses;
        - `false_negative_loss`, `count_loss`, `miscoverage_loss` or `step_loss`, which are
          searched at their own steps and take no `thresholds`.
    thresholds : (L,)
        The candidates, rising.
    bound : float, optional
        The largest loss that a new row can have: 1, or a ready loss's own.
    weights, test_weight, law
        As for `Posterior`. An axis m makes a batch, and every answer then leads with it.

    Examples
    --------
    >>> errors = np.linspace(0, 2, 200)
    >>> risk = RiskPosterior(lambda t: np.clip(errors - t, 0, 1), np.arange(201) / 100)
    >>> print(risk.threshold(0.1), risk.threshold(0.1, confidence=0.95))
    1.39 1.46
    >>> print(f"{risk.risk(1.39).sf(0.1):.0%}")
    44%
    """

    search: RiskSearch
    law: str
    shape: tuple[int, ...]
    """``()`` for one posterior, ``(m,)`` for a batch."""
    _stated_kind: Kind | None
    _weighted: Weighted
    _law: Law

    def __init__(
        self,
        losses: Any,
        thresholds: Any = None,
        bound: float | None = None,
        weights: Any = None,
        test_weight: Any = None,
        law: str = "kish",
    ) -> None:
        curves, scaled, test = as_curves(losses, thresholds, bound), None, np.ones(())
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
        self._store(curves, tails, np.broadcast_to(test, rows), law, shape, None)

    @classmethod
    def assemble(
        cls,
        curves: Curves,
        tails: Tails,
        test_weights: Floats,
        law: str,
        *,
        kind: Kind | None = None,
        single: bool = False,
    ) -> Self:
        """A batch from parts that are already checked, with weights in the order of the rows."""
        posterior = cls.__new__(cls)
        posterior._store(
            curves, tails, test_weights, law, () if single else test_weights.shape, kind
        )
        return posterior

    def _store(
        self,
        curves: Curves,
        tails: Tails,
        test_weights: Floats,
        law: str,
        shape: tuple[int, ...],
        kind: Kind | None,
        sets: Ints | None = None,
    ) -> None:
        search, sizes = (
            RiskSearch(curves, tails, test_weights, sets),
            np.full(len(test_weights), curves.size),
        )
        weighted = Weighted(tails, sizes, test_weights, search.tail_unit)
        vars(self).update(_weighted=weighted, _law=weighted.law(as_law(law)))
        vars(self).update(search=search, law=law, shape=shape, _stated_kind=kind)

    # Thresholds

    def threshold(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The smallest candidate whose risk is at most alpha, which may be anything below `bound`.

        Without `confidence` that holds on average, which is conformal risk control. With it,
        P(L+ <= alpha) is at least `confidence`: Snell and Griffiths' HPD rule. Where no candidate
        qualifies the threshold is +inf, with a `CalibrationWarning`.
        """
        return self._announced(self.rank(alpha, confidence), alpha, confidence)

    def rcps_threshold(
        self, alpha: Any = 0.1, confidence: float = 0.95, inequality: str = "hoeffding_bentkus"
    ) -> Any:
        """The baseline: where "hoeffding" or "hoeffding_bentkus" bounds the risk by alpha."""
        return self._announced(self.rcps_rank(alpha, confidence, inequality), alpha, confidence)

    def rank(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The threshold's position among the candidates, from 1. One past the last is +inf."""
        alphas, confidence = as_alphas(alpha, self.bound), as_confidence(confidence)
        ranks = [self._rank(one, confidence) for one in alphas.ravel().tolist()]
        return self._shaped(np.stack(ranks, axis=1), alphas.shape)

    def rcps_rank(self, alpha: Any, confidence: float, inequality: str) -> Any:
        """The position of `rcps_threshold`."""
        alphas, delta = as_alphas(alpha, self.bound), 1 - as_fraction(confidence, "confidence")
        if inequality not in INEQUALITIES:
            names = listed(list(INEQUALITIES))
            raise InputError(
                f"inequality must be one of {names}, not {inequality!r}.", field="inequality"
            )
        if not self._weighted.equal or (self.search.tails.total != self.n).any():
            raise InputError(
                "RCPS has no guarantee under weights.", "Leave them out, or use threshold."
            )

        def passes(share: float, _: Ints, losses: Floats) -> Bools:
            return (
                INEQUALITIES[inequality](losses.mean(axis=1) / self.bound, self.n, share) <= delta
            )

        rules = [partial(passes, one / self.bound) for one in alphas.ravel().tolist()]
        ranks = [self.search.first(rule, self.search.rows) for rule in rules]
        return self._shaped(np.stack(ranks, axis=1), alphas.shape)

    def threshold_at(self, rank: Any) -> Any:
        """The candidate at each `rank`, in the shape that `RiskPosterior.rank` returns."""
        rows = self.search.rows[:, None]
        found = self.search.candidates.at(rows, np.reshape(rank, (len(rows), -1)))
        return found.reshape(np.shape(rank))[()]

    # At a threshold

    def risk(self, threshold: Any, alpha: float | None = None) -> AverageLaw:
        """The law of L+ at `threshold`, with the methods of a coverage law.

        A batch takes one threshold, one for each row (m,), or several for each row (m, T). Only
        the guarded law looks at `alpha`, which defaults to a tenth of the bound.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        share = 0.1 if alpha is None else as_fraction(alpha, "alpha", self.bound) / self.bound
        mixtures = partial(self._mixtures, self._law.masses(share), columns.copy())
        return AverageLaw(mixtures, self.n + 1, self.shape + last, self.kind, "risk")

    def losses(self, threshold: Any) -> Floats:
        """The calibration losses at `threshold`, with the n rows as the last axis.

        Between a table's thresholds they are those of the one below; before its first, `bound`.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        require_fits(columns.size * self.n, "The losses", "Pass fewer thresholds.")
        sets = np.repeat(self.search.sets, columns.shape[1])
        return self.search.curves.at(sets, columns.reshape(-1)).reshape(*self.shape, *last, -1)

    # For other readers

    def report(
        self, alpha: float = 0.1, confidence: float = 0.95, *, margin: float | None = None
    ) -> "Report":
        """What this calibration set supports, to print, show or save.

        `margin` asks how many points would keep risk that close to its target.
        """
        from bqcp.reporting.findings.gather import of_posterior
        from bqcp.reporting.report import Report

        return Report(of_posterior(self, alpha, confidence, margin))

    def to_arviz(
        self,
        alpha: Any = 0.1,
        confidence: float | None = None,
        *,
        draws: int = 1000,
        labels: Any = None,
        rng: Seed = None,
    ) -> "xarray.Dataset":
        """Draws of `risk`, the bound L+ at the threshold, as in `Posterior.to_arviz`."""
        from bqcp.reporting.draws import as_dataset

        return as_dataset(self, alpha, confidence, draws, labels, rng)

    # What it is made of

    @property
    def n(self) -> int:
        """The number of calibration rows."""
        return self.search.curves.size

    @property
    def bound(self) -> float:
        return self.search.curves.bound

    @property
    def thresholds(self) -> Floats:
        """The candidates: (L,), or (m, L) ending in +inf if each set of a batch has its own."""
        return self.search.candidates.padded()

    @property
    def n_eff(self) -> Any:
        """Kish's effective sample size over all n + 1 weights: n + 1 when they are equal."""
        return self._shaped(self._weighted.n_eff)

    @property
    def kind(self) -> Kind:
        """The statement made: "at least" as safe as stated, or "approximate" (unequal weights)."""
        return self._stated_kind or ("at least" if self._weighted.equal else "approximate")

    def shortage(self, rows: Ints, alpha: float, confidence: float | None) -> str:
        """Say why the thresholds of these rows of the batch are infinite."""
        where = f" in {len(rows):,} of {self.shape[0]:,} rows" if self.shape else ""
        needed = required_calibration_size(alpha / self.bound, confidence)
        search, row = self.search, rows[:1]
        finite = np.maximum(search.candidates.count(row, np.array([LARGEST])), 1)
        least = search.curves.at_rank(search.sets[row], finite).mean()
        if not self._weighted.equal:
            remedy = "Use more calibration points, flatter weights or larger thresholds."
        elif (size := int(search.tails.total[row[0]])) < needed:
            remedy = f"That needs {needed} calibration points, and there are {size}."
        else:
            remedy = f"The mean loss at the largest is {least:.3g}: use more calibration points" + (
                " or larger thresholds." if least > 0 else "."
            )
        return (
            f"The threshold is infinite{where}: no candidate qualifies at "
            f"{describe_level(alpha, confidence)}. {remedy}"
        )

    def __getitem__(self, index: Any) -> Self:
        """One posterior of a batch, or a smaller batch, by position."""
        if not self.shape:
            raise TypeError("Only a batch of posteriors can be indexed.")
        whole, part = self.search, type(self).__new__(type(self))
        rows = np.atleast_1d(whole.rows[index])
        tails, test = whole.tails.take(rows), whole.test_weight[rows]
        shape = () if isinstance(index, int | np.integer) else rows.shape
        part._store(whole.curves, tails, test, self.law, shape, self._stated_kind, whole.sets[rows])
        return part

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A RiskPosterior is immutable; make a new one.")

    def __repr__(self) -> str:
        size = f"batch={self.shape[0]}" if self.shape else f"n={self.n}, n_eff={self.n_eff:.1f}"
        return f"RiskPosterior({size}, bound={self.bound:g}, law={self.law!r}, kind={self.kind!r})"

    def _rank(self, alpha: float, confidence: float | None) -> Ints:
        if confidence is None:
            return self.search.mean_rank(alpha, self.search.test_weight)
        laws = self._law.deciding(alpha / self.bound, confidence)
        return reduce(
            np.maximum, [self.search.confidence_rank(one, alpha, confidence) for one in laws]
        )

    def _announced(self, rank: Any, alpha: Any, confidence: float | None) -> Any:
        thresholds = self.threshold_at(rank)
        short = np.reshape(thresholds, (len(self.search.rows), -1)) == np.inf
        if short.any():
            failed = as_alphas(alpha, self.bound).reshape(-1)[short.any(axis=0)]
            warn(self.shortage(np.flatnonzero(short.any(axis=1)), failed.min(), confidence))
        return thresholds

    def _mixtures(self, masses: Masses, columns: Floats, entries: Ints) -> Mixture:
        rows = entries // columns.shape[1]
        losses = self.search.curves.at(self.search.sets[rows], columns.reshape(-1)[entries])
        return self.search.mixture(masses, rows, losses).pooled()

    def _shaped(self, values: np.ndarray, last: tuple[int, ...] = ()) -> Any:
        return values.reshape(self.shape + last)[()]
