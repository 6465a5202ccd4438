"""The three laws of the gap masses under weights, behind one interface."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.masses import dirichlet
from bqcp.posterior.masses.dirichlet import Dirichlet
from bqcp.posterior.masses.scaled import Scaled
from bqcp.posterior.masses.tails import Tails
from bqcp.posterior.numerics.mixture import Mixture

Cuts = list[tuple[float, Ints]]
"""For each column of a result: the alpha that picks the masses, and each row's rank."""


class Masses(Protocol):
    """The n + 1 gap masses of each row of a batch."""

    @property
    def tails(self) -> Tails: ...

    def mixture(self, rows: Ints, values: Floats) -> Mixture:
        """The average of `values`, one for each gap of each of `rows`."""

    def reach(self, rows: Ints, rank: Ints, alpha: float) -> Floats:
        """The probability that coverage at S(rank) is at least 1 - alpha."""

    def confidence_rank(self, alpha: float, confidence: float) -> Ints:
        """The smallest rank whose `reach` is at least `confidence`."""

    def window(self, alpha: float) -> tuple[Ints, Ints]:
        """The ranks between which `reach` does all its rising, to 1e-12 of its value at rank n."""

    def parameters(self) -> Floats:
        """(m, d): what sets rows with the same calibration weights apart, the test weight first."""

    def varied(self, rows: Ints, parameters: Floats) -> "Masses":
        """These rows, with other `parameters`."""


class Law(Protocol):
    """The masses that answer a question at each alpha, which is a share of the largest loss."""

    def masses(self, alpha: float) -> Masses: ...

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        """The masses under each of which a threshold must reach `confidence`."""

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> CoverageLaw | AverageLaw:
        """The law of coverage at each cut."""


class Weighted:
    """The weights of a batch, from which each law is made.

    ``tail_unit(test_weight, level)`` is the unit that fits the variance of the weighted losses
    where their mean is the share `level` of the largest loss.
    """

    def __init__(
        self,
        tails: Tails,
        sizes: Ints,
        test_weight: Floats,
        tail_unit: Callable[[Floats, float], Floats],
    ) -> None:
        self.tails, self.sizes = tails, sizes
        self.test_weight, self.tail_unit = test_weight, tail_unit

    def law(self, name: str) -> Law:
        """At equal weights all three are Dir(1, ..., 1), and Kish's computes it fastest."""
        return _LAWS["kish" if self.equal else name](self)

    @cached_property
    def equal(self) -> bool:
        """Weights are at most 1, so their squares have the same sum only if each is 0 or 1."""
        return bool(
            (self.tails.total == self.tails.squares).all() and (self.test_weight == 1).all()
        )

    @cached_property
    def kish(self) -> Dirichlet:
        return self.with_kish_unit(self.test_weight)

    @property
    def n_eff(self) -> Floats:
        return (self.tails.total + self.test_weight) / self.kish.unit

    def with_kish_unit(self, test_weight: Floats) -> Dirichlet:
        unit = dirichlet.kish_unit(self.tails.total, self.tails.squares, test_weight)
        return Dirichlet(self.tails, self.sizes, test_weight, unit)


class KishLaw:
    """Dir(n_eff * w) for the normalised weights w."""

    def __init__(self, weighted: Weighted) -> None:
        self.weighted = weighted

    def masses(self, alpha: float) -> Dirichlet:
        return self.weighted.kish

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        return [self.masses(alpha)]

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> CoverageLaw:
        rows = np.arange(len(self.weighted.sizes))
        a, b = np.stack([self.masses(alpha).shapes(rows, rank) for alpha, rank in cuts], axis=-1)
        return CoverageLaw(a.reshape(shape)[()], b.reshape(shape)[()], kind)


class GuardedLaw(KishLaw):
    """Kish's, with a raised test weight, and widened where large losses carry heavy weights."""

    def __init__(self, weighted: Weighted) -> None:
        super().__init__(weighted)
        self._steps: dict[int, Dirichlet] = {}

    def masses(self, alpha: float) -> Dirichlet:
        return self._widening(alpha)[-1]

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        laws = self._widening(alpha)
        return [*laws] if confidence < dirichlet.SPREAD_RAISES_RANK_FROM else [laws[-1]]

    def _widening(self, alpha: float) -> list[Dirichlet]:
        """Ever wider laws, one for each tail inspected."""
        given, laws, levels = self.weighted, self._steps, dirichlet.guarded_levels(alpha)
        if not laws:
            total, squares = given.tails.total, given.tails.squares
            raised = dirichlet.guarded_test_weight(total, squares, given.test_weight)
            laws[0] = given.with_kish_unit(raised)
        for step, level in enumerate(levels):
            if step + 1 not in laws:
                test = laws[step].test_weight
                unit = np.maximum(laws[step].unit, given.tail_unit(test, level))
                laws[step + 1] = Dirichlet(given.tails, given.sizes, test, unit)
        return [laws[step] for step in range(len(levels) + 1)]


class ScaledLaw:
    """Masses in proportion to each weight times an Exp(1) variable."""

    def __init__(self, weighted: Weighted) -> None:
        self._masses = Scaled(weighted.tails, weighted.sizes, weighted.test_weight)

    def masses(self, alpha: float) -> Scaled:
        return self._masses

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        return [self._masses]

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> AverageLaw:
        ranks = np.stack([rank for _, rank in cuts], axis=1)
        width = int(self._masses.sizes.max()) + 1
        return AverageLaw(partial(self._covered, ranks), width, shape, kind)

    def _covered(self, ranks: Ints, entries: Ints) -> Mixture:
        return self._masses.covered(entries // ranks.shape[1], ranks.reshape(-1)[entries])


_LAWS: dict[str, Callable[[Weighted], Law]] = {
    "kish": KishLaw,
    "guarded": GuardedLaw,
    "scaled": ScaledLaw,
}
LAWS = tuple(_LAWS)


def as_law(law: str) -> str:
    """One of `LAWS`."""
    if law not in LAWS:
        raise InputError(f"law must be one of {listed(LAWS)}, not {law!r}.", field="law")
    return law
