"""The posterior protocol: the questions that coverage and risk both answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, Seed
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.posterior.dependence.batch import USUAL_ALPHA
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.thresholds import ThresholdDistribution
from bqcp.posterior.distributions.worst_case import WorstCase
from bqcp.posterior.levels import as_alphas, as_confidence, as_fraction
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.masses.laws import BoundLaw, Weighted
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.unseen import WithUnseen
from bqcp.posterior.quantity import Quantity
from bqcp.posterior.shortage import dependence_shortage, size_shortage
from bqcp.posterior.terms import Terms

if TYPE_CHECKING:
    import xarray

    from bqcp.reporting.report import Report


class BasePosterior(ABC):
    """One posterior or a batch, over a `quantity` that gets safer as the threshold rises.

    A batch's answers lead with its axis, and a sequence of alphas adds a last one.
    """

    quantity: ClassVar[Quantity]
    candidates: SortedScores
    """The thresholds that each entry chooses from. Ranks count them from 1."""
    weighted: Weighted
    terms: Terms
    shape: tuple[int, ...]
    """``()`` for one posterior, ``(m,)`` for a batch."""
    bound: float = 1.0
    """The largest loss that a row can have."""

    # Thresholds

    def threshold(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The smallest candidate whose coverage reaches 1 - alpha, or whose risk is within alpha.

        Without `confidence` that holds on average over calibration sets: split conformal
        prediction, or conformal risk control. With it, it holds with that posterior probability.
        Where no candidate qualifies the threshold is +inf, with a `CalibrationWarning`.
        """
        return self._announced(self.rank(alpha, confidence), alpha, confidence)

    def rank(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The threshold's position among the candidates, from 1. One past the last is +inf."""
        alphas, confidence = as_alphas(alpha, self.bound), as_confidence(confidence)
        ranks = [self._rank(one, confidence) for one in alphas.ravel().tolist()]
        return self._shaped(np.stack(ranks, axis=1), alphas.shape)

    def threshold_at(self, rank: Any) -> Any:
        """The candidate at each `rank`, in the shape that `rank` returns."""
        ranks = np.reshape(rank, (len(self._rows), -1))
        return self.candidates.at(self._rows[:, None], ranks).reshape(np.shape(rank))[()]

    def falls_short(self, rank: Any) -> Bools:
        """Whether no candidate qualified, as (entries, alphas)."""
        return np.reshape(rank, (len(self._rows), -1)) > self.candidates.sizes[:, None]

    def shortage(self, rows: Ints, alpha: float, confidence: float | None) -> CalibrationWarning:
        """Say why the thresholds of these entries are infinite."""
        masses = self._law.masses(alpha / self.bound)
        dependence = dependence_shortage(self, masses, rows, alpha, confidence)
        return dependence or self._shortage(rows, alpha, confidence)

    # Distributions

    @abstractmethod
    def law_at(self, threshold: Any, alpha: float) -> CoverageLaw | AverageLaw:
        """The distribution of the quantity at a threshold that was fixed beforehand."""

    @abstractmethod
    def law_under(self, alpha: float, confidence: float | None) -> CoverageLaw | AverageLaw:
        """Its distribution at ``threshold(alpha, confidence)``, which the same rows chose."""

    def threshold_distribution(self, alpha: Any = 0.1) -> ThresholdDistribution:
        """The distribution of the ideal threshold, which only coverage has."""
        raise InputError(f"Only coverage has an ideal threshold, not {self.quantity.name}.")

    # If the weights are wrong

    def sensitivity(
        self, alpha: float = 0.1, factor: float = 2, confidence: float | None = None
    ) -> WorstCase:
        """`law_under` at its worst, if the true weights are within `factor` times those given.

        Without weights, that is a shift whose density ratio is between 1 / factor and factor.
        """
        return WorstCase(self.law_under(alpha, confidence), factor, self.quantity, self.bound)

    def critical_factor(
        self, alpha: float = 0.1, confidence: float | None = None, limit: float | None = None
    ) -> Any:
        """The largest factor at which `sensitivity` keeps coverage or risk within `limit`.

        That holds with probability `confidence`, or on average. The limit defaults to the target,
        which a threshold meets with little to spare. Below 1, even the given weights miss it.
        """
        worst = self.sensitivity(alpha, 1, confidence)
        return worst.factor_at(self.quantity.target(alpha) if limit is None else limit, confidence)

    # For other readers

    def report(
        self, alpha: float = 0.1, confidence: float = 0.95, *, margin: float | None = None
    ) -> "Report":
        """What this calibration set supports, to print, show or save.

        `margin` asks how many points would keep coverage or risk that close to its target.
        """
        from bqcp.reporting.report import report_on_posterior

        return report_on_posterior(self, alpha, confidence, margin)

    def to_arviz(
        self,
        alpha: Any = 0.1,
        confidence: float | None = None,
        *,
        draws: int = 1000,
        labels: Any = None,
        thresholds: bool = False,
        rng: Seed = None,
    ) -> "xarray.Dataset":
        """Draws of coverage or risk for ArviZ, with dimensions chain (4) and draw.

        A batch adds the dimension group or location, named by `labels`; several alphas add alpha.
        For coverage, `thresholds` adds independent draws of the ideal threshold. Those can be
        infinite, which ArviZ's plots cannot draw.
        """
        from bqcp.reporting.draws import as_dataset

        return as_dataset(self, alpha, confidence, draws, labels, rng, thresholds)

    def arrays(self) -> Iterator[Any]:
        """The numbers that it is made of, for a hash."""
        tails, test_weights = self.weighted.tails, self.weighted.test_weight
        yield test_weights
        if self.units is not None:
            yield from (
                self.units.basis,
                self.units.codes,
                self.design_effect(USUAL_ALPHA * self.bound),
            )
        if tails.weighted:
            yield from map(tails.of, range(1 if tails.shared else len(self._rows)))

    # What it is made of

    @property
    def law(self) -> LawChoice:
        return self.terms.law

    @property
    def labels(self) -> tuple[Any, ...] | None:
        """The group or class of each posterior in a batch, where they have one."""
        return self.terms.labels

    @property
    def n(self) -> Any:
        """The number of calibration rows."""
        return self._shaped(self.weighted.sizes.copy())

    @property
    def n_eff(self) -> Any:
        """Kish's effective sample size over all n + 1 weights: n + 1 when they are equal.

        Dependent rows count for less, by their `design_effect` at an alpha of 0.1.
        """
        return self._shaped(self.weighted.n_eff)

    @property
    def units(self) -> Units | None:
        """None for independent rows. Otherwise its text says why they are not.

        It has a `basis` ("units", "series" or, if a test found it, "row order") and a `count`.
        """
        return self.weighted.units

    def design_effect(self, alpha: float = 0.1) -> Any:
        """How many rows count as one in statements about `alpha`; 1 for independent rows."""
        share = as_fraction(alpha, "alpha", self.bound) / self.bound
        return self._shaped(self.weighted.design_effect(share))

    @cached_property
    def kind(self) -> Kind:
        """The statement made: "exact", "at least" as safe as stated, or "approximate"."""
        kind, dependence = self.kind_if_independent, self.weighted.dependence
        if dependence is None or self.units is None or kind == "approximate":
            return kind
        equal_units = self.units.independent and not np.diff(dependence.unit_sizes).any()
        return "at least" if equal_units and self.law == "scaled" else "approximate"

    @property
    @abstractmethod
    def kind_if_independent(self) -> Kind: ...

    def __getitem__(self, index: Any) -> Self:
        """One posterior of a batch, or a smaller batch, by position."""
        if not self.shape:
            raise TypeError("Only a batch of posteriors can be indexed.")
        return self._take(np.atleast_1d(self._rows[index]), isinstance(index, int | np.integer))

    def take(self, rows: Ints, terms: Terms) -> Self:
        """These entries of a batch, under other terms."""
        part = self._take(rows, single=False)
        vars(part)["terms"] = terms
        return part

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable; make a new one.")

    # For subclasses

    @abstractmethod
    def _search(self, alpha: float, confidence: float | None) -> Ints:
        """Each entry's rank."""

    @abstractmethod
    def _take(self, rows: Ints, single: bool) -> Self: ...

    def _rank(self, alpha: float, confidence: float | None) -> Ints:
        # Remembered, so that predicting row by row does not repeat the search.
        rank = self._recent_ranks.get((alpha, confidence))
        if rank is None:
            if len(self._recent_ranks) >= 32:
                self._recent_ranks.clear()
            rank = self._search(self._level(alpha), confidence)
            self._recent_ranks[alpha, confidence] = rank
        return rank

    def _level(self, alpha: float) -> float:
        return alpha if self.terms.level is None else self.terms.level(alpha)

    def _masses_under(self, alpha: float, confidence: float | None) -> Masses:
        """The masses that describe a rule's threshold."""
        masses = self._law.averaging if confidence is None else self._law.masses
        return masses(alpha / self.bound)

    def _announced(self, rank: Any, alpha: Any, confidence: float | None) -> Any:
        if (short := self.falls_short(rank)).any():
            failed = as_alphas(alpha, self.bound).reshape(-1)[short.any(axis=0)]
            warn(self.shortage(np.flatnonzero(short.any(axis=1)), failed.min(), confidence))
        return self.threshold_at(rank)

    def _shortage(self, rows: Ints, alpha: float, confidence: float | None) -> CalibrationWarning:
        return size_shortage(self, rows, alpha, confidence)

    def _describe_size(self) -> str:
        return f"batch={self.shape[0]}" if self.shape else f"n={self.n}, n_eff={self.n_eff:.1f}"

    @cached_property
    def _law(self) -> BoundLaw:
        law = self.weighted.under(self.law, bounded=self.terms.kind == "at least")
        unseen = self.terms.unseen
        return law if unseen is None else WithUnseen(law, unseen, self.weighted.test_weight)

    @cached_property
    def _recent_ranks(self) -> dict[tuple[float, float | None], Ints]:
        return {}

    @cached_property
    def _rows(self) -> Ints:
        return np.arange(len(self.candidates.sizes))

    def _shaped(self, values: Floats | Ints, last: tuple[int, ...] = ()) -> Any:
        return values.reshape(self.shape + last)[()]
