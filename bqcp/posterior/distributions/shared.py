"""Coverage under the scaled law, for a batch whose entries differ in their test weights alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import as_probabilities
from bqcp.posterior.numerics.interpolation import interpolated


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SharedAverageLaw(AverageLaw):
    """At each rank, moments and a quantile are smooth in the test weight, and are interpolated."""

    ranks: Ints
    test_weights: Floats
    at: Callable[[Ints, Floats], AverageLaw]
    """The distribution at any ranks and test weights."""

    def ppf(self, q: Any) -> Any:
        if as_probabilities(q).ndim:
            return super().ppf(q)
        return self._by_rank(lambda some: some.ppf(q)[None])[0][()]

    @cached_property
    def _moments(self) -> Floats:
        return self._by_rank(lambda some: np.array([some.mean(), some.std()]))

    def _by_rank(self, answer: Callable[[AverageLaw], Floats]) -> Floats:
        def evaluate(rank: int, points: Floats) -> Floats:
            return answer(self.at(np.full(points.shape[1], rank), np.expm1(points[0])))

        ranks, logs = self.ranks.reshape(-1), np.log1p(self.test_weights.reshape(-1))
        distinct, counts = np.unique(ranks, return_counts=True)
        parts = [np.flatnonzero(ranks == rank) for rank in distinct[counts > 20]]
        values = [
            interpolated(partial(evaluate, ranks[part[0]]), np.outer([1, 0], logs[part]))
            for part in parts
        ]
        parts.append(np.flatnonzero(np.isin(ranks, distinct[counts <= 20])))
        if len(rest := parts[-1]):
            values.append(answer(self.at(ranks[rest], self.test_weights.flat[rest])))
        return np.hstack(values)[:, np.argsort(np.concatenate(parts))].reshape(-1, *self.shape)
