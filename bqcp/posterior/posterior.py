"""The posterior over gap masses, from which every threshold in the package comes."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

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
from bqcp.inputs.errors import InputError, warn
from bqcp.inputs.labels import listed, sorted_codes
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.thresholds import ThresholdDistribution
from bqcp.posterior.levels import as_alphas, as_confidence, as_fraction
from bqcp.posterior.masses import dirichlet
from bqcp.posterior.masses.laws import Cuts, Law, Masses, Weighted
from bqcp.posterior.masses.laws import as_law as as_law
from bqcp.posterior.masses.order import LazilySorted, SortedScores, as_threshold_columns
from bqcp.posterior.masses.tails import EqualTails, Tails, tails_of
from bqcp.posterior.masses.weights import rescaled
from bqcp.posterior.planning import required_calibration_size

if TYPE_CHECKING:
    import xarray

    from bqcp.reporting.report import Report


class Posterior:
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
    law : {"kish", "guarded", "scaled"}
        "kish" is Dir(n_eff * w) for normalised weights w. "guarded" lowers the concentration when
        the large scores carry heavy weights. "scaled" gives each gap a mass in proportion to its
        weight times an Exp(1) variable: the exact posterior, and slower. At equal weights they are
        the same.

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

    order: SortedScores
    tails: Tails
    test_weights: Floats
    law: str
    shape: tuple[int, ...]
    """``()`` for one posterior, ``(m,)`` for a batch."""
    labels: tuple[Any, ...] | None
    """The group or class of each posterior in a batch, where they have one."""
    _stated_kind: Kind | None

    def __init__(
        self, scores: Any, weights: Any = None, test_weight: Any = None, law: str = "kish"
    ) -> None:
        values = as_floats(scores, "scores", allow_infinite=True)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim not in (1, 2):
            raise InputError(
                f"scores must have shape (n,) or (m, n), not {values.shape}.", field="scores"
            )
        shape = values.shape[:-1]
        if weights is None and test_weight is None:
            order = SortedScores.stacked(np.sort(values)) if shape else LazilySorted(values)
            self._store(order, EqualTails(order.sizes), np.ones(shape or 1), law, shape, None, None)
            return
        scaled, test = rescaled(weights, test_weight, values.shape[-1])
        ascending, scaled = _sorted_together(values, scaled, test)
        shape = shape or test.shape
        rows = shape[0] if shape else 1
        if ascending.ndim == 1:
            order = SortedScores.shared(ascending, rows)
        else:
            order = SortedScores.stacked(ascending)
        tails = tails_of(scaled, order.sizes)
        self._store(order, tails, np.broadcast_to(test, rows), law, shape, None, None)

    @classmethod
    def by_group(cls, scores: Any, groups: Any) -> Self:
        """One unweighted posterior for each group (Mondrian), named in `labels`.

        >>> post = Posterior.by_group([1, 2, 3, 10, 20, 30], ["a", "a", "a", "b", "b", "b"])
        >>> post.labels, post.threshold(0.25)
        (('a', 'b'), array([ 3., 30.]))
        """
        values = as_vector(scores, "scores", allow_infinite=True)
        codes, labels = sorted_codes(groups, "groups")
        require_same_length(scores=values, groups=codes)
        return cls.assemble(SortedScores.grouped(values, codes, len(labels)), labels=labels)

    @classmethod
    def assemble(
        cls,
        order: SortedScores,
        tails: Tails | None = None,
        test_weights: Floats | float = 1.0,
        law: str = "kish",
        *,
        labels: Sequence[Any] | None = None,
        kind: Kind | None = None,
        single: bool = False,
    ) -> Self:
        """A batch from parts that a weighting has already checked and sorted."""
        posterior, rows = cls.__new__(cls), len(order.sizes)
        tails = EqualTails(order.sizes) if tails is None else tails
        test = np.broadcast_to(test_weights, rows)
        posterior._store(order, tails, test, law, () if single else (rows,), labels, kind)
        return posterior

    def _store(
        self,
        order: SortedScores,
        tails: Tails,
        test_weights: Floats,
        law: str,
        shape: tuple[int, ...],
        labels: Sequence[Any] | None,
        kind: Kind | None,
    ) -> None:
        vars(self).update(
            order=order,
            tails=tails,
            test_weights=test_weights,
            law=as_law(law),
            shape=shape,
            labels=None if labels is None else tuple(labels),
            _stated_kind=kind,
        )

    # Thresholds

    def threshold(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The smallest score whose coverage reaches 1 - alpha.

        Without `confidence` it does so on average, which is split (or weighted) conformal
        prediction. With it, it does so with that posterior probability. Where no score is large
        enough the threshold is +inf, with a `CalibrationWarning`.
        """
        rank = self.rank(alpha, confidence)
        short = np.reshape(rank, (len(self._rows), -1)) > self.order.sizes[:, None]
        if short.any():
            failed = as_alphas(alpha).reshape(-1)[short.any(axis=0)]
            warn(self.shortage(np.flatnonzero(short.any(axis=1)), failed.min(), confidence))
        return self.score_at(rank)

    def rank(self, alpha: Any = 0.1, confidence: float | None = None) -> Any:
        """The threshold's position among the sorted scores, from 1. Rank n + 1 is +inf."""
        alphas, confidence = as_alphas(alpha), as_confidence(confidence)
        ranks = [self._rank(one, confidence) for one in alphas.ravel().tolist()]
        return self._shaped(np.stack(ranks, axis=1), alphas.shape)

    def score_at(self, rank: Any) -> Any:
        """The score at each `rank`, in the shape that `Posterior.rank` returns."""
        ranks = np.reshape(rank, (len(self._rows), -1))
        return self.order.at(self._rows[:, None], ranks).reshape(np.shape(rank))[()]

    # Laws

    def coverage(
        self, alpha: Any = 0.1, confidence: float | None = None
    ) -> CoverageLaw | AverageLaw:
        """The law of realized coverage at ``threshold(alpha, confidence)``.

        With tied scores it keeps the threshold's rank, and is a lower bound.
        """
        alphas, confidence = as_alphas(alpha), as_confidence(confidence)
        cuts = [(one, self._rank(one, confidence)) for one in alphas.ravel().tolist()]
        return self._coverage(cuts, alphas.shape, self.kind)

    def coverage_at(self, threshold: Any, alpha: float = 0.1) -> CoverageLaw | AverageLaw:
        """The law of coverage at a threshold fixed beforehand: Clopper and Pearson's lower bound.

        A batch takes one threshold, one for each row (m,), or several for each row (m, T). Only
        the guarded law, which has a Dirichlet for each alpha, looks at `alpha`.
        """
        columns, last = as_threshold_columns(threshold, self.shape)
        rows = np.repeat(self._rows, columns.shape[1])
        ranks = self.order.count(rows, columns.reshape(-1)).reshape(columns.shape)
        alpha = as_fraction(alpha, "alpha")
        kind: Kind = "at least" if self.kind == "exact" else self.kind
        return self._coverage([(alpha, rank) for rank in ranks.T], last, kind)

    def threshold_distribution(self, alpha: Any = 0.1) -> ThresholdDistribution:
        """The law of the ideal threshold, the true 1 - alpha quantile of the scores."""
        alphas = as_alphas(alpha)
        masses = {one: self.masses(one) for one in alphas.ravel().tolist()}
        shape = self.shape + alphas.shape
        return ThresholdDistribution(self.order, masses, alphas.reshape(-1), shape, self.kind)

    def sample(self, size: int = 1, rng: Seed = None, alpha: float = 0.1) -> Floats:
        """Draws of the n + 1 gap masses, in the order of the sorted scores: (size, n + 1).

        Only the guarded law looks at `alpha`.
        """
        size, generator = as_count(size, "size"), np.random.default_rng(rng)
        gaps = len(self._rows) * (int(self.order.sizes.max()) + 1)
        require_fits(gaps * size, "The draws", "Draw from coverage(...).rvs instead.")
        masses = self.masses(as_fraction(alpha, "alpha"))
        mixture = masses.mixture(self._rows, np.zeros(gaps).reshape(len(self._rows), -1))
        draws = np.stack([mixture.draw_masses(row, size, generator) for row in self._rows.tolist()])
        return draws.reshape(*self.shape, size, -1)

    # For other readers

    def report(
        self, alpha: float = 0.1, confidence: float = 0.95, *, margin: float | None = None
    ) -> "Report":
        """What this calibration set supports, to print, show or save.

        `margin` asks how many points would keep coverage that close to its target.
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
        thresholds: bool = False,
        rng: Seed = None,
    ) -> "xarray.Dataset":
        """Draws of `coverage` for ArviZ, with dimensions chain (4) and draw.

        A batch adds the dimension group or location, named by `labels`; several alphas add alpha.
        `thresholds` adds independent draws of the ideal `threshold`. Those can be infinite, which
        ArviZ's plots cannot draw.
        """
        from bqcp.reporting.draws import as_dataset

        return as_dataset(self, alpha, confidence, draws, labels, rng, thresholds)

    # What it is made of

    @property
    def n(self) -> Any:
        """The number of calibration scores."""
        return self._shaped(self.order.sizes.copy())

    @property
    def scores(self) -> Floats:
        """The sorted scores: (n,), or (m, n) if the rows of a batch have their own.

        Groups with fewer scores than the largest end in +inf.
        """
        scores = self.order.padded()
        return scores if self.shape else scores.reshape(-1)

    @property
    def n_eff(self) -> Any:
        """Kish's effective sample size over all n + 1 weights: n + 1 when they are equal."""
        return self._shaped(self._weighted.n_eff)

    @property
    def concentration(self) -> Floats:
        """Kish's Dirichlet shapes, (n + 1,), in the order of the sorted scores."""
        gaps = int(self.order.sizes.max()) + 1
        require_fits(len(self._rows) * gaps, "The concentration", "Index the batch first.")
        return self._weighted.kish.concentration(self._rows).reshape(*self.shape, gaps)

    @cached_property
    def kind(self) -> Kind:
        """The statement made: "exact", "at least" (ties) or "approximate" (unequal weights)."""
        if self._stated_kind is not None:
            return self._stated_kind
        if not self._weighted.equal:
            return "approximate"
        return "at least" if self.order.has_ties() else "exact"

    def masses(self, alpha: float) -> Masses:
        """The law of the gap masses that answers questions at `alpha`."""
        return self._law.masses(alpha)

    def shortage(self, rows: Ints, alpha: float, confidence: float | None) -> str:
        """Say why the thresholds of these rows of the batch are infinite."""
        needed = required_calibration_size(alpha, confidence)
        level = describe_level(alpha, confidence)
        fewest = self.order.sizes[rows].min()
        if self.labels is not None:
            names = listed(list(dict.fromkeys(self.labels[row] for row in rows)))
            return (
                f"The threshold is infinite for {names}: {level} needs {needed} calibration "
                f"points in each group or class, and the smallest has {fewest}."
            )
        if isinstance(self.tails, EqualTails):
            return (
                f"The threshold is infinite: {level} needs {needed} calibration points, and "
                f"there are {fewest}."
            )
        where = f" in {len(rows):,} of {self.shape[0]:,} rows" if self.shape else ""
        return weight_shortage(where, alpha, confidence)

    def __getitem__(self, index: Any) -> Self:
        """One posterior of a batch, or a smaller batch, by position."""
        if not self.shape:
            raise TypeError("Only a batch of posteriors can be indexed.")
        rows = np.atleast_1d(self._rows[index])
        return self.assemble(
            self.order.take(rows),
            self.tails.take(rows),
            self.test_weights[rows],
            self.law,
            labels=None if self.labels is None else [self.labels[row] for row in rows.tolist()],
            kind=self._stated_kind,
            single=isinstance(index, int | np.integer),
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A Posterior is immutable; make a new one.")

    def __repr__(self) -> str:
        size = f"batch={self.shape[0]}" if self.shape else f"n={self.n}, n_eff={self.n_eff:.1f}"
        return f"Posterior({size}, law={self.law!r}, kind={self.kind!r})"

    def _rank(self, alpha: float, confidence: float | None) -> Ints:
        # Remembered, so that predicting row by row does not repeat the search.
        rank = self._recent_ranks.get((alpha, confidence))
        if rank is None:
            if len(self._recent_ranks) >= 32:
                self._recent_ranks.clear()
            rank = self._recent_ranks[alpha, confidence] = self._search(alpha, confidence)
        return rank

    def _search(self, alpha: float, confidence: float | None) -> Ints:
        if confidence is None:
            return dirichlet.mean_rank(self.tails, self.order.sizes, self.test_weights, alpha)
        laws = self._law.deciding(alpha, confidence)
        return np.asarray(np.max([law.confidence_rank(alpha, confidence) for law in laws], axis=0))

    def _coverage(self, cuts: Cuts, last: tuple[int, ...], kind: Kind) -> CoverageLaw | AverageLaw:
        return self._law.coverage(cuts, self.shape + last, kind)

    @cached_property
    def _law(self) -> Law:
        return self._weighted.law(self.law)

    @cached_property
    def _weighted(self) -> Weighted:
        tail_unit = partial(dirichlet.tail_unit, self.tails)
        return Weighted(self.tails, self.order.sizes, self.test_weights, tail_unit)

    @cached_property
    def _recent_ranks(self) -> dict[tuple[float, float | None], Ints]:
        return {}

    @cached_property
    def _rows(self) -> Ints:
        return np.arange(len(self.order.sizes))

    def _shaped(self, values: np.ndarray, last: tuple[int, ...] = ()) -> Any:
        return values.reshape(self.shape + last)[()]


def weight_shortage(where: str, alpha: float, confidence: float | None) -> str:
    """Say why a weighted threshold is infinite."""
    return (
        f"The threshold is infinite{where}: {describe_level(alpha, confidence)} needs calibration "
        f"weight worth about {required_calibration_size(alpha, confidence)} times the test "
        "point's. Use more calibration points or flatter weights."
    )


def describe_level(alpha: float, confidence: float | None) -> str:
    """The levels as a user would pass them."""
    return f"alpha={alpha:g}" + ("" if confidence is None else f" with {confidence=:g}")


def _sorted_together(scores: Floats, weights: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Scores in rising order, and their weights. Ties go by weight, so row order never matters."""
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
        return ascending, weights.take(order, axis=-1)
    return ascending, np.take_along_axis(np.broadcast_to(weights, order.shape), order, axis=-1)
