"""What calibration rows give: a score or a loss each. Weights turn either into its posterior."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints, as_vector, row_blocks
from bqcp.inputs.codes import stable_order
from bqcp.inputs.errors import InputError
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.batch import Dependence, ScoreSample
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.tails import EqualTails, Tails
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.quantity import COVERAGE, RISK, Quantity
from bqcp.posterior.risk.curves.steps import Steps
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.posterior.risk.sample import LossSample
from bqcp.posterior.risk.search import RiskSearch
from bqcp.posterior.risk.step_losses import StepLosses, are_steps
from bqcp.posterior.terms import Terms
from bqcp.scores.losses import miscoverage_loss
from bqcp.storage.objects import Stored
from bqcp.weighting.weights import Partition, RowWeights

Made = TypeVar("Made")


class Evidence(Stored, ABC):
    """The scores or the losses of some rows, in row order."""

    quantity: ClassVar[Quantity]
    kind: Kind | None = None
    """It is "approximate" if these rows helped to shape their own scores."""

    @property
    @abstractmethod
    def bound(self) -> float:
        """The largest loss that a row can have."""

    @property
    @abstractmethod
    def points(self) -> Floats:
        """Every threshold at which some row's loss falls."""

    @property
    @abstractmethod
    def largest(self) -> Floats:
        """Each row's largest point."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Any) -> Self: ...

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self: ...

    @property
    def steps(self) -> StepLosses:
        """Each row's loss as the threshold rises."""
        raise InputError(
            "These rows have no loss that falls as the threshold rises.",
            "Check the predictor on test rows, with its report.",
            field="source",
        )

    def losses_at(self, thresholds: Floats) -> Floats:
        """Each row's loss at a threshold of its own."""
        return (self.points > thresholds).astype(np.float64)

    def weighted(self, weights: RowWeights, terms: Terms) -> BasePosterior:
        raise InputError("These rows take no weights.", "Use Groups() or none.", field="weighting")

    def levels_needed(self, rows: Ints, weights: RowWeights, falls_back: bool) -> Self:
        """These rows with each point replaced by minus the largest alpha that would reach it.

        Entry i of `weights` is row ``rows[i]``'s, in which it plays the test point, of weight 1.
        If an infinite threshold `falls_back`, no level reaches a point above all those nearby.
        """
        raise InputError("These rows take no weights.", "Use Groups() or none.", field="weighting")

    def arrays(self) -> list[Any]:
        """The numbers that it is made of, for a hash."""
        return [self.points]

    def spread_of_threshold(self, posterior: Any, alphas: Floats) -> dict[str, Floats]:
        """Columns on the ideal threshold, where the posterior has a distribution for it."""
        return {}

    def pooled(self, terms: Terms) -> BasePosterior:
        """The posterior of all the rows, equally weighted."""
        return self._remembered("pooled", terms, lambda: self._pool(terms))

    def in_groups(self, partition: Partition, terms: Terms) -> BasePosterior:
        """The posterior of each group, and last that of an empty one."""

        def make() -> BasePosterior:
            labels = (*partition.labels, None)
            return self._split(partition.codes, len(labels), replace(terms, labels=labels))

        return self._remembered("groups", (partition, terms), make)

    @abstractmethod
    def _pool(self, terms: Terms) -> BasePosterior: ...

    @abstractmethod
    def _split(self, codes: Ints, groups: int, terms: Terms) -> BasePosterior: ...

    def _remembered(
        self,
        topic: str,
        key: Any,
        make: Callable[[], Made],
        same: Callable[[Any, Any], bool] = operator.eq,
    ) -> Made:
        """The last result on each topic is kept, so that predicting row by row sorts nothing."""
        known = self._memory.get(topic)
        if known is None or not same(known[0], key):
            known = self._memory[topic] = key, make()
        result: Made = known[1]
        return result

    @cached_property
    def _memory(self) -> dict[str, tuple[Any, Any]]:
        return {}


def as_evidence(scores: Any, floor: float = -np.inf) -> Evidence:
    """What a predictor's `scores` returned: an array, or the steps of a loss."""
    if are_steps(scores):
        return Losses(scores.points, scores.counts, scores.drops, scores.divisors, scores.bound)
    return Scores(as_vector(scores, "The scores", allow_infinite=True), floor)


@dataclass(frozen=True, eq=False)
class Scores(Evidence):
    values: Floats
    floor: float = -np.inf
    """The lowest score that a row can have."""
    kind: Kind | None = None
    above: Bools | None = None
    """For two-sided intervals: whether each y was above the middle."""

    quantity = COVERAGE

    @property
    def bound(self) -> float:
        return 1.0

    @property
    def points(self) -> Floats:
        return self.values

    largest = points

    @property
    def steps(self) -> StepLosses:
        return miscoverage_loss(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        above = None if self.above is None else self.above[rows]
        return replace(self, values=self.values[rows], above=above)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        sides = [part.above for part in parts if part.above is not None]
        above = np.concatenate(sides) if len(sides) == len(parts) else None
        return replace(parts[0], values=np.concatenate([one.values for one in parts]), above=above)

    def weighted(self, weights: RowWeights, terms: Terms) -> Posterior:
        members, test = weights.members, weights.test
        ascending = self._remembered("members", members, lambda: self.values[members], operator.is_)
        order = SortedScores.shared(ascending, test.size)
        return self._assembled(order, terms, weights.tails, test, members=members)

    def levels_needed(self, rows: Ints, weights: RowWeights, falls_back: bool) -> Self:
        below = np.searchsorted(self.values[weights.members], self.values[rows])
        above = weights.tails.above(np.arange(len(rows)), below)
        return type(self)(-_level(above, 1.0, weights.tails.total, falls_back))

    def spread_of_threshold(self, posterior: Posterior, alphas: Floats) -> dict[str, Floats]:
        ideal = replace(posterior.threshold_distribution(alphas), rough=True)
        return {"threshold_std": ideal.std(), "p_infinite": ideal.p_infinite}

    def _pool(self, terms: Terms) -> Posterior:
        order = SortedScores.shared(np.sort(self.values), 1)
        return self._assembled(order, terms, EqualTails(order.sizes), np.ones(()))

    def _split(self, codes: Ints, groups: int, terms: Terms) -> Posterior:
        order = SortedScores.grouped(self.values, codes, groups)
        return self._assembled(order, terms, EqualTails(order.sizes), np.ones(groups), groups=codes)

    def _assembled(
        self, order: SortedScores, terms: Terms, tails: Tails, test: Floats, **rows: Ints
    ) -> Posterior:
        dependence = Dependence.of(terms.design, ScoreSample(self.values, order, tails), **rows)
        terms = replace(terms, floor=self.floor, kind=self.kind or terms.kind)
        return Posterior.assemble(order, terms, tails, test, test.ndim == 0, dependence)


@dataclass(frozen=True, eq=False)
class Losses(Evidence):
    """The parts of a `StepLosses`."""

    at: Floats
    counts: Ints
    drops: Floats | None
    divisors: Floats
    most: float

    quantity = RISK

    @cached_property
    def steps(self) -> StepLosses:
        return StepLosses(self.at, self.counts, self.drops, self.divisors, self.most)

    @property
    def bound(self) -> float:
        return self.most

    @property
    def points(self) -> Floats:
        return self.at

    @cached_property
    def largest(self) -> Floats:
        largest, some = np.full(len(self), -np.inf), self.counts > 0
        largest[some] = np.maximum.reduceat(self.at, (np.cumsum(self.counts) - self.counts)[some])
        return largest

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Any) -> Self:
        some = self.steps[rows]
        return type(self)(some.points, some.counts, some.drops, some.divisors, self.most)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = [(part.at, part.counts, part.sizes_of_drops(), part.divisors) for part in parts]
        at, counts, drops, divisors = map(np.concatenate, zip(*columns, strict=True))
        return cls(at, counts, None if (drops == 1).all() else drops, divisors, parts[0].most)

    def arrays(self) -> list[Any]:
        return [self.at, self.counts]

    def losses_at(self, thresholds: Floats) -> Floats:
        owners = np.repeat(np.arange(len(self)), self.counts)
        drops = self.sizes_of_drops() * (self.at > thresholds[owners])
        return np.asarray(np.bincount(owners, drops, len(self)) / self.divisors)

    def sizes_of_drops(self) -> Floats:
        return np.ones(len(self.at)) if self.drops is None else self.drops

    def weighted(self, weights: RowWeights, terms: Terms) -> RiskPosterior:
        members, test = weights.members, weights.test
        curves = self._remembered(
            "members", members, lambda: Steps(self.steps[members], self.most), operator.is_
        )
        return _risk_posterior(curves, terms, weights.tails, test, members=members)

    def levels_needed(self, rows: Ints, weights: RowWeights, falls_back: bool) -> Self:
        near, own = self[weights.members], self[rows]
        order = np.argsort(-near.at)
        falling, owners = near.at[order], np.repeat(np.arange(len(near)), near.counts)[order]
        drops = near.sizes_of_drops()[order] / near.divisors[owners]
        entry = np.repeat(np.arange(len(rows)), own.counts)
        reached, missed = np.searchsorted(-falling, -own.at, "right") - 1, np.empty(len(own.at))
        for block in row_blocks(len(rows), len(order), 2**20):
            entries = np.arange(len(rows))[block]
            others = weights.tails.dense(entries) * (weights.members != rows[block, None])
            sums = np.cumsum(others[:, owners] * drops, axis=1)
            points = slice(*np.searchsorted(entry, [block.start, block.stop]))
            missed[points] = sums[entry[points] - block.start, reached[points]]
        totals = weights.tails.total[entry]
        return replace(own, at=-_level(missed + self.most, self.most, totals, falls_back))

    def _pool(self, terms: Terms) -> RiskPosterior:
        tails = EqualTails(np.array([len(self)]))
        return _risk_posterior(Steps(self.steps, self.most), terms, tails, np.ones(()))

    def _split(self, codes: Ints, groups: int, terms: Terms) -> RiskPosterior:
        sizes = np.bincount(codes, minlength=groups)
        curves = Steps(self.steps[stable_order(codes)], self.most, sizes)
        return _risk_posterior(curves, terms, EqualTails(sizes), np.ones(groups), groups=codes)


def _risk_posterior(
    curves: Steps, terms: Terms, tails: Tails, test: Floats, **rows: Ints
) -> RiskPosterior:
    search = RiskSearch(curves, tails, test.reshape(-1))
    dependence = Dependence.of(terms.design, LossSample(search), **rows)
    return RiskPosterior.assemble(search, terms, test.ndim == 0, dependence)


def _level(missed: Floats, own: float, total: Floats, falls_back: bool) -> Floats:
    """The share of the weight that is `missed`, of which the row itself has `own`."""
    unreached = falls_back & (missed <= own * (1 + 1e-9))
    return np.where(unreached, 1e-6 * own, missed / total)
