"""The weights that test rows give to calibration rows, in the forms that posteriors take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.posterior.base import BasePosterior, Terms
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.tails import Tails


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


class Weights(Protocol):
    """The weights of a batch of posteriors, or of one."""

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior: ...

    def dense(self, size: int) -> tuple[Floats, Floats]:
        """The weights of all `size` calibration rows, (m, size), and the test weights, (m,)."""


class EqualWeights:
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

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior:
        every = evidence.in_groups(self.partition, terms)
        if self.groups is None:
            return every
        return every.take(self.groups, replace(every.terms, labels=self.labels, kind=every.kind))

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

    def posterior(self, evidence: Evidence, terms: Terms) -> BasePosterior:
        return evidence.weighted(self, replace(terms, kind=self.kind))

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
