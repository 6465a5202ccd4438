"""The laws of the gap masses, each bound to the weights of a batch."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.posterior.dependence.batch import USUAL_ALPHA, Dependence
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.shared import SharedAverageLaw
from bqcp.posterior.masses import dirichlet
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.masses.choice import Law, LawChoice, own_concentration
from bqcp.posterior.masses.dirichlet import Dirichlet
from bqcp.posterior.masses.scaled import Scaled
from bqcp.posterior.masses.scaled_units import ScaledUnits
from bqcp.posterior.masses.tails import Tails, gap_weights
from bqcp.posterior.numerics.mixture import Mixture

Cuts = list[tuple[Any, Ints]]
"""For each column of a result: masses that this law gave, and each row's rank."""


class BoundLaw(Protocol):
    """The masses that answer a question at each alpha, which is a share of the largest loss."""

    def masses(self, alpha: float) -> Masses: ...

    def averaging(self, alpha: float) -> Masses:
        """The masses that describe the mean rule: they keep the test weight that it used."""

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        """The masses under each of which a threshold must reach `confidence`."""

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> CoverageLaw | AverageLaw:
        """The distribution of coverage at each cut."""


class Weighted:
    """The weights and units of a batch, from which each law is made.

    ``tail_unit(test_weight, level)`` is the unit that fits the variance of the weighted losses
    where their mean is the share `level` of the largest loss.
    """

    def __init__(
        self,
        tails: Tails,
        sizes: Ints,
        test_weight: Floats,
        tail_unit: Callable[[Floats, float], Floats],
        dependence: Dependence | None = None,
    ) -> None:
        self.tails, self.sizes, self.dependence = tails, sizes, dependence
        self.test_weight, self.tail_unit = test_weight, tail_unit

    @property
    def units(self) -> Units | None:
        return None if self.dependence is None else self.dependence.design.units

    def design_effect(self, alpha: float) -> Floats:
        if self.dependence is None or self.units is None:
            return np.ones(len(self.sizes))
        return self.dependence.effect(alpha)

    def under(self, law: LawChoice, bounded: bool = False) -> BoundLaw:
        """`bounded` says that no row can be heavier than the test weight."""
        units = self.units
        if law == "scaled" and units is None and not self.equal:
            return ScaledLaw(self)
        if law == "scaled" and units is not None and units.independent:
            return ScaledLaw(self, self.dependence, bounded)
        # At equal weights every named law is Dir(1, ..., 1), and Kish's computes it fastest.
        # A series has no independent units to scale, so the guarded law stands in.
        if isinstance(law, str):
            rows = KishLaw(self) if law == "kish" or self.equal else GuardedLaw(self)
        else:
            rows = OwnLaw(self, law)
        return rows if units is None else DependentLaw(self, rows)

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
    def effective(self) -> Dirichlet:
        """Kish's masses, with the design effect at the usual alpha."""
        return (
            self.kish if self.units is None else self.kish.diluted(self.design_effect(USUAL_ALPHA))
        )

    @property
    def n_eff(self) -> Floats:
        masses = self.effective
        return (self.tails.total + masses.test_weight) / masses.unit

    def with_kish_unit(self, test_weight: Floats) -> Dirichlet:
        unit = dirichlet.kish_unit(self.tails.total, self.tails.squares, test_weight)
        return Dirichlet(self.tails, self.sizes, test_weight, unit)


class KishLaw:
    """Dir(n_eff * w) for the normalised weights w."""

    def __init__(self, weighted: Weighted) -> None:
        self.weighted = weighted

    def masses(self, alpha: float) -> Dirichlet:
        return self.weighted.kish

    def averaging(self, alpha: float) -> Dirichlet:
        return self.weighted.kish

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        return [self.masses(alpha)]

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> CoverageLaw:
        rows = np.arange(len(self.weighted.sizes))
        a, b = np.stack([masses.shapes(rows, rank) for masses, rank in cuts], axis=-1)
        return CoverageLaw(a.reshape(shape)[()], b.reshape(shape)[()], kind)


class GuardedLaw(KishLaw):
    """Kish's, with a raised test weight, and widened where large losses carry heavy weights."""

    def __init__(self, weighted: Weighted) -> None:
        super().__init__(weighted)
        self._steps: dict[int, Dirichlet] = {}

    def masses(self, alpha: float) -> Dirichlet:
        return self._widening(alpha)[-1]

    def averaging(self, alpha: float) -> Dirichlet:
        return self.masses(alpha).recentred(self.weighted.test_weight, alpha)

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        steps = self._widening(alpha)
        return [*steps] if confidence < dirichlet.SPREAD_RAISES_RANK_FROM else [steps[-1]]

    def _widening(self, alpha: float) -> list[Dirichlet]:
        """Ever wider masses, one for each tail inspected."""
        given, steps, levels = self.weighted, self._steps, dirichlet.guarded_levels(alpha)
        if not steps:
            total, squares = given.tails.total, given.tails.squares
            raised = dirichlet.guarded_test_weight(total, squares, given.test_weight)
            steps[0] = given.with_kish_unit(raised)
        for step, level in enumerate(levels):
            if step + 1 not in steps:
                test = steps[step].test_weight
                unit = np.maximum(steps[step].unit, given.tail_unit(test, level))
                steps[step + 1] = Dirichlet(given.tails, given.sizes, test, unit)
        return [steps[step] for step in range(len(levels) + 1)]


class OwnLaw(KishLaw):
    """Dir(c * w), where c is a number or what the user's `Law` answers."""

    def __init__(self, weighted: Weighted, law: float | Law) -> None:
        super().__init__(weighted)
        self._law = law
        self._latest: tuple[float, Dirichlet] | None = None

    def masses(self, alpha: float) -> Dirichlet:
        given, latest = self.weighted, self._latest
        if latest is None or latest[0] != alpha:
            unit = (given.tails.total + given.test_weight) / self._concentration(alpha)
            masses = Dirichlet(given.tails, given.sizes, given.test_weight, unit)
            latest = self._latest = alpha, masses
        return latest[1]

    averaging = masses

    def _concentration(self, alpha: float) -> Floats | float:
        if isinstance(self._law, float):
            return self._law
        given, rows = self.weighted, np.arange(len(self.weighted.sizes))
        concentration = np.empty(len(rows))
        for block in row_blocks(len(rows), int(given.sizes.max()) + 1):
            shares = gap_weights(given.tails, given.test_weight, rows[block])
            shares /= shares.sum(axis=1, keepdims=True)
            concentration[block] = own_concentration(self._law, shares, alpha)
        return concentration


class DependentLaw(KishLaw):
    """Any Dirichlet law of independent rows, with its concentration cut by the design effect."""

    def __init__(self, weighted: Weighted, independent: KishLaw) -> None:
        super().__init__(weighted)
        self._independent = independent

    def masses(self, alpha: float) -> Dirichlet:
        return self._independent.masses(alpha).diluted(self.weighted.design_effect(alpha))

    def averaging(self, alpha: float) -> Dirichlet:
        return self.masses(alpha).recentred(self.weighted.test_weight, alpha)

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        if confidence >= dirichlet.SPREAD_RAISES_RANK_FROM:
            return [self.masses(alpha)]
        earlier = [self.masses(share) for share in dirichlet.guarded_levels(alpha) if share > alpha]
        return [*self._independent.deciding(alpha, confidence), *earlier, self.masses(alpha)]


class ScaledLaw:
    """Masses in proportion to each weight times an Exp(1) variable: its own, or its unit's."""

    def __init__(
        self, weighted: Weighted, dependence: Dependence | None = None, bounded: bool = False
    ) -> None:
        ones = np.ones(len(weighted.sizes))
        rows = Scaled(weighted.tails, weighted.sizes, weighted.test_weight, ones)
        self._masses = rows if dependence is None else ScaledUnits.of(rows, dependence, bounded)

    def masses(self, alpha: float) -> Scaled:
        return self._masses

    averaging = masses

    def deciding(self, alpha: float, confidence: float) -> list[Masses]:
        return [self._masses]

    def coverage(self, cuts: Cuts, shape: tuple[int, ...], kind: Kind) -> AverageLaw:
        ranks = np.stack([rank for _, rank in cuts], axis=1)
        masses, plain = self._masses, _scaled_coverage(self._masses, ranks, shape, kind)
        if not masses.tails.shared or not shape:
            return plain
        tests = np.broadcast_to(masses.test_weight[:, None], ranks.shape)
        return SharedAverageLaw(**vars(plain), ranks=ranks, test_weights=tests, at=self._at)

    def _at(self, ranks: Ints, test_weights: Floats) -> AverageLaw:
        masses = self._masses.like_first(test_weights, np.ones(len(ranks)))
        return _scaled_coverage(masses, ranks[:, None], ranks.shape, "approximate")


def _scaled_coverage(masses: Scaled, ranks: Ints, shape: tuple[int, ...], kind: Kind) -> AverageLaw:
    return AverageLaw(partial(_covered, masses, ranks), int(masses.sizes.max()) + 1, shape, kind)


def _covered(masses: Scaled, ranks: Ints, entries: Ints) -> Mixture:
    return masses.covered(entries // ranks.shape[1], ranks.reshape(-1)[entries])
