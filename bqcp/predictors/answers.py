"""Put one question to the posterior of every test row, a batch at a time."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.parallel import run_tasks
from bqcp.inputs.arrays import Floats
from bqcp.inputs.errors import warn
from bqcp.posterior.posterior import Posterior
from bqcp.weighting.base import Batch, BoundWeighting, Context

Columns: TypeAlias = dict[str, NDArray[Any]]
"""Each is (rows, alphas)."""

BOUND_CONFIDENCE = 0.95
"""The probability with which `coverage_lower` holds, if no confidence is asked for."""
KINDS = ("exact", "at least", "approximate")


@dataclass(frozen=True)
class Question:
    """Thresholds at these levels and, if `diagnose`, what the posterior says about them."""

    alphas: Floats
    confidence: float | None
    diagnose: bool = False
    bound_confidence: float = BOUND_CONFIDENCE

    def ask_shared(self, posterior: Posterior) -> Columns:
        """One row for each entry of a posterior that needs no context."""
        columns = self._ask(Batch(slice(None), posterior), None)
        if (short := columns["short"]).any():
            rows = np.flatnonzero(short.any(axis=1))
            warn(posterior.shortage(rows, self._strictest(short), self.confidence))
        return columns

    def ask_each(
        self,
        weighting: BoundWeighting,
        context: Context,
        pooled: Posterior | None,
        n_jobs: int | None,
    ) -> Columns:
        """One row for each row of `context`. Fallbacks use the unweighted posterior, `pooled`."""
        jobs = weighting.jobs(context)
        tasks = [(weighting, context[rows], pooled) for rows in jobs]
        columns: Columns = {}
        answers = run_tasks(self.ask_quietly, tasks, n_jobs, "Thresholds")
        for rows, part in zip(jobs, answers, strict=True):
            _fill(columns, rows, part, len(context))

        if (short := columns["short"]).any():
            rows, alpha = np.flatnonzero(short.any(axis=1)), self._strictest(short)
            if pooled is None:
                warn(weighting.shortage(context, rows, alpha, self.confidence))
            else:
                warn(pooled.shortage(np.array([0]), alpha, self.confidence))
        elif (fallback := columns["fallback"]).any():
            count, alpha = int(fallback.any(axis=1).sum()), self._strictest(fallback)
            if advice := weighting.fallback_advice(count, len(context), alpha, self.confidence):
                warn(advice)
        return columns

    def ask_quietly(
        self, weighting: BoundWeighting, context: Context, pooled: Posterior | None
    ) -> Columns:
        """One job of `ask_each`: no workers and no warnings."""
        columns: Columns = {}
        for batch in weighting.batches(context, self.confidence is not None):
            part = self._ask(batch, pooled)
            if batch.index is not None:
                part = {name: values.take(batch.index, axis=0) for name, values in part.items()}
            _fill(columns, batch.rows, part, len(context))
        return columns

    def _ask(self, batch: Batch, pooled: Posterior | None) -> Columns:
        posterior = batch.posterior
        rank = posterior.rank(self.alphas, self.confidence).reshape(-1, len(self.alphas))
        threshold = posterior.threshold_at(rank)
        short = rank > posterior.candidates.sizes[:, None]
        fallback = np.zeros_like(short)
        if batch.largest_nearby is not None and pooled is not None and short.any():
            rows = np.flatnonzero(short.any(axis=1))
            pooled_rank = pooled.rank(self.alphas, self.confidence)
            wider = np.maximum(
                batch.largest_nearby(rows)[:, None], pooled.threshold_at(pooled_rank)
            )
            threshold[rows] = np.where(short[rows], wider, threshold[rows])
            fallback, short = short & (pooled_rank <= pooled.n), short & (pooled_rank > pooled.n)
        columns = {"threshold": threshold, "short": short, "fallback": fallback}
        return columns | self._diagnostics(batch, threshold, fallback) if self.diagnose else columns

    def _diagnostics(self, batch: Batch, threshold: Floats, fallback: NDArray[Any]) -> Columns:
        posterior, shape = batch.posterior, threshold.shape
        below = 1 - (self.confidence or self.bound_confidence)
        law = posterior.coverage(self.alphas, self.confidence)
        mean, lower = law.mean().reshape(shape), law.ppf(below).reshape(shape)
        for level in np.flatnonzero(fallback.any(axis=0)):
            rows = np.flatnonzero(fallback[:, level])
            law = posterior[rows].coverage_at(threshold[rows, level], self.alphas[level])
            mean[rows, level], lower[rows, level] = law.mean(), law.ppf(below)
        ideal = posterior.threshold_distribution(self.alphas)
        return {
            "n_eff": np.broadcast_to(np.reshape(posterior.n_eff, (-1, 1)), shape),
            "bandwidth": np.broadcast_to(np.reshape(batch.bandwidth, (-1, 1)), shape),
            "threshold_std": ideal.std().reshape(shape),
            "p_infinite": ideal.p_infinite.reshape(shape),
            "coverage_mean": mean,
            "coverage_lower": lower,
            "kind": np.full(shape, KINDS.index(posterior.kind), dtype=np.int8),
        }

    def _strictest(self, marked: NDArray[Any]) -> float:
        return float(self.alphas[marked.any(axis=0)].min())


def _fill(columns: Columns, rows: Any, part: Columns, total: int) -> None:
    if isinstance(rows, slice) and len(part["threshold"]) == total:
        columns.update(part)
        return
    for name, values in part.items():
        if name not in columns:
            columns[name] = np.empty((total, values.shape[1]), values.dtype)
        columns[name][rows] = values
