"""One question, put to a batch of posteriors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.evidence import Evidence
from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.posterior.base import BasePosterior

Columns: TypeAlias = dict[str, NDArray[Any]]
"""Each is (rows, alphas)."""

BOUND_CONFIDENCE = 0.95
"""The probability with which a frame's bound holds, if no confidence is asked for."""
KINDS = ("exact", "at least", "approximate")


@dataclass(frozen=True)
class Question:
    """Thresholds at these levels and, if `diagnose`, what the posterior says about them.

    The answer has the columns threshold, short (no threshold qualified) and fallback. A diagnosis
    adds n_eff, mean, bound, kind and, for coverage, threshold_std and p_infinite.
    """

    alphas: Floats
    confidence: float | None
    diagnose: bool = False
    bound_confidence: float = BOUND_CONFIDENCE
    asked: Bools | None = None
    """If each entry has an alpha of its own: which it is, as (entries, alphas)."""

    def ask(
        self,
        posterior: BasePosterior,
        evidence: Evidence,
        fall_back: Callable[[Ints], Floats] | None = None,
    ) -> Columns:
        """`fall_back` gives the thresholds of entries whose own are infinite."""
        rank = posterior.rank(self.alphas, self.confidence).reshape(-1, len(self.alphas))
        threshold, short = posterior.threshold_at(rank), posterior.falls_short(rank)
        short, fallback = short if self.asked is None else short & self.asked, np.zeros_like(short)
        if fall_back is not None and short.any():
            rows = np.flatnonzero(short.any(axis=1))
            threshold[rows] = np.where(short[rows], fall_back(rows), threshold[rows])
            fallback, short = short & (threshold < np.inf), short & (threshold == np.inf)
        columns = {"threshold": threshold, "short": short, "fallback": fallback}
        if self.diagnose:
            spread = evidence.spread_of_threshold(posterior, self.alphas)
            columns |= {name: values.reshape(short.shape) for name, values in spread.items()}
            columns |= self._diagnosis(posterior, threshold, fallback)
        return columns

    def only(self, place: int) -> "Question":
        """The same question at one of its alphas."""
        asked = None if self.asked is None else self.asked[:, [place]]
        return replace(self, alphas=self.alphas[[place]], asked=asked)

    def strictest(self, marked: Bools) -> float:
        """The smallest alpha at which any row is marked."""
        return float(self.alphas[marked.any(axis=0)].min())

    def _diagnosis(self, posterior: BasePosterior, threshold: Floats, fallback: Bools) -> Columns:
        confidence, shape = self.confidence or self.bound_confidence, threshold.shape
        mean, bound = np.empty(shape), np.empty(shape)
        for level, alpha in enumerate(self.alphas.tolist()):
            parts: list[tuple[Any, Any]] = [(..., posterior.law_under(alpha, self.confidence))]
            if len(rows := np.flatnonzero(fallback[:, level])):
                parts.append((rows, posterior[rows].law_at(threshold[rows, level], alpha)))
            for which, distribution in parts:
                mean[which, level] = distribution.mean()
                bound[which, level] = posterior.quantity.bound(distribution, confidence)
        return {
            "n_eff": np.broadcast_to(np.reshape(posterior.n_eff, (-1, 1)), shape),
            "mean": mean,
            "bound": bound,
            "kind": np.full(shape, KINDS.index(posterior.kind), dtype=np.int8),
        }
