"""The weights that test rows give to calibration rows, in the forms that posteriors take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.tails import Tails
from bqcp.posterior.masses.unseen import Unseen
from bqcp.posterior.terms import Terms


@dataclass(frozen=True, eq=False)
class Partition:
    """Each calibration row's group, as a position among `labels`. A last group stays empty."""

    codes: Ints
    labels: tuple[Any, ...]


class Evidence(Protocol):
    """Calibration scores or losses, from which weights make a posterior."""

    def pooled(self, terms: Terms) -> BasePosterior: ...

    def in_groups(self, partition: Partition, terms: Terms) -> BasePosterior: ...

    def weighted(self, weights: "RowWeights", terms: Terms) -> BasePosterior: ...


class Factors(NamedTuple):
    """Test row j gives row i ``weights[i]`` if ``codes[i] == groups[j]``, and otherwise 0."""

    codes: Any = 0
    groups: Any = 0
    weights: Any = 1.0
    test: Any = 1.0


class Weights(Protocol):
    """The weights of a batch of posteriors, or of one."""

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior: ...

    def dense(self, size: int) -> tuple[Floats, Floats]:
        """The weights of all `size` calibration rows, (m, size), and the test weights, (m,)."""

    def factors(self, size: int) -> Factors | None:
        """The same without the matrix, if the weights have that form."""

    @property
    def unseen(self) -> Unseen | None: ...


class EqualWeights:
    unseen = None

    def factors(self, size: int) -> Factors:
        return Factors()

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior:
        return evidence.pooled(terms)

    def dense(self, size: int) -> tuple[Floats, Floats]:
        return np.ones((1, size)), np.ones(1)


@dataclass(frozen=True, eq=False)
class GroupWeights:
    """Weight 1 within each of `groups`, and 0 outside it. The group -1 is the empty one."""

    partition: Partition
    groups: Ints | None = None
    """None for every group, the empty one too."""
    labels: tuple[Any, ...] | None = None
    kind: Kind | None = None

    unseen = None

    def factors(self, size: int) -> Factors:
        return Factors(self.partition.codes, self.groups)

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior:
        every = evidence.in_groups(self.partition, terms)
        if self.groups is None:
            return every
        kind = self.kind or every.kind_if_independent
        return every.take(self.groups, replace(every.terms, labels=self.labels, kind=kind))

    def dense(self, size: int) -> tuple[Floats, Floats]:
        groups = np.arange(len(self.partition.labels) + 1) if self.groups is None else self.groups
        return (groups[:, None] == self.partition.codes).astype(np.float64), np.ones(len(groups))


@dataclass(frozen=True, eq=False)
class RowWeights:
    """Weights on the calibration rows `members`, which are in rising order of their scores."""

    members: Ints
    tails: Tails
    test: Floats
    """(m,), or () for one posterior."""
    kind: Kind | None = None
    """The statement that they make, if the weighting knows more than the numbers show."""
    unseen: Unseen | None = None
    labels: tuple[Any, ...] | None = None

    def for_test_weights(self, test: Floats) -> Self:
        """The first entry's calibration weights, beside each of these."""
        return replace(self, tails=self.tails.take(np.zeros(test.size, np.intp)), test=test)

    def factors(self, size: int) -> Factors | None:
        if not self.tails.shared:
            return None
        weights = np.zeros(size)
        weights[self.members] = self.tails.of(0)
        return Factors(weights=weights, test=self.test)

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior:
        told = replace(terms, kind=self.kind, unseen=self.unseen, labels=self.labels)
        return evidence.weighted(self, told)

    def dense(self, size: int) -> tuple[Floats, Floats]:
        weights = np.zeros((self.test.size, size))
        weights[:, self.members] = self.tails.dense(np.arange(self.test.size))
        return weights, self.test.reshape(-1)


@dataclass(frozen=True, eq=False)
class Batch:
    """The weights of some test `rows`: an entry for each, or row i's at entry ``index[i]``."""

    rows: Ints | slice
    weights: Weights
    index: Ints | None = None
    bandwidth: Floats | float = np.nan
    nearby: Callable[[Ints], tuple[Ints, Bools]] | None = None
    """For a weigher that falls back: calibration rows, and which are near each of these entries."""
