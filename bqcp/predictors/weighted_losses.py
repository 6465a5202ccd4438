"""Calibration losses under any weighting.

Weightings are written for scores. Given row numbers as scores, their posteriors say which rows
each test point uses, and with what weights: all that a `RiskPosterior` needs of them.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Seed, require_fits
from bqcp.inputs.errors import InputError, warn
from bqcp.posterior.base import Terms
from bqcp.posterior.levels import as_alphas, as_confidence
from bqcp.posterior.masses.tails import RowTails
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.risk.curves import Steps
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.posterior.risk.search import RiskSearch
from bqcp.predictors.base import ConformalPredictor
from bqcp.scores.losses import StepLosses
from bqcp.weighting.base import Batch
from bqcp.weighting.groups import ByClass


class _RowNumbers(ConformalPredictor):
    def __init__(self, weighting: Any, law: str, random_state: Seed) -> None:
        self.weighting, self.law, self.random_state = weighting, law, random_state


class WeightedLosses:
    """From losses and a weighting to each test row's threshold."""

    def __init__(self, losses: StepLosses, weighting: Any, law: str, random_state: Seed) -> None:
        if isinstance(weighting, ByClass):
            raise InputError(
                "ByClass() needs one class for each row, and these rows have several labels.",
                "Calibrate each label on its own true rows instead.",
            )
        self.losses, self.curves = losses, Steps(losses, losses.bound)
        self.rows = _RowNumbers(weighting, law, random_state)

    def calibrate(self, X: Any, context: Any) -> Self:
        self.rows._calibrate(np.arange(len(self.losses), dtype=np.float64), X, context)
        return self

    def posterior(self, context: Any, confidence: float | None) -> RiskPosterior:
        if self.rows.weighting is None and context is None:
            return self._unweighted
        return self._risk(self.rows.posterior(context, confidence))

    def thresholds(
        self, X: Any, rows: int | None, alpha: Any, confidence: float | None, context: Any
    ) -> Floats:
        """(rows, alphas), or (1, alphas) if all rows share their posterior."""
        alphas = as_alphas(alpha, self.losses.bound).reshape(-1)
        confidence, read = as_confidence(confidence), self.rows._test_context(context, X, rows)
        if read is None or (weighting := self.rows._bound) is None:
            return np.atleast_2d(self.posterior(None, confidence).threshold(alphas, confidence))
        thresholds = np.empty((len(read), len(alphas)))
        for job in weighting.jobs(read):
            part = thresholds[job]
            for batch in weighting.batches(read[job], confidence is not None):
                part[batch.rows] = self._answer(batch, alphas, confidence)
            thresholds[job] = part
        if (short := thresholds == np.inf).any():
            share = alphas[short.any(axis=0)].min() / self.losses.bound
            warn(weighting.shortage(read, np.flatnonzero(short.any(axis=1)), share, confidence))
        return thresholds

    def _answer(self, batch: Batch, alphas: Floats, confidence: float | None) -> Floats:
        def solve(numbers: Posterior) -> Floats:
            risk = self._risk(numbers)
            return np.atleast_2d(risk.threshold_at(risk.rank(alphas, confidence)))

        numbers, index = batch.posterior, batch.index
        if _share_rows(numbers):
            return solve(numbers)[slice(None) if index is None else index]
        index = np.arange(numbers.shape[0]) if index is None else index
        used, which = np.unique(index, return_inverse=True)
        return np.concatenate([solve(numbers[entry]) for entry in used])[which]

    def _risk(self, numbers: Posterior) -> RiskPosterior:
        curves, tails, size = self.curves, numbers.weighted.tails, len(self.losses)
        if not _share_rows(numbers):
            entries = len(numbers.weighted.test_weight)
            require_fits(8 * entries * size, "The weights", "Ask for fewer rows of context.")
            weights = np.zeros((entries, size))
            for entry, row in enumerate(weights):
                row[numbers.candidates.of(entry).astype(np.intp)] = tails.of(entry)
            tails = RowTails(weights)
        elif len(used := numbers.candidates.of(0)) < size:
            curves = Steps(self.losses[used.astype(np.intp)], self.losses.bound)
        return RiskPosterior.assemble(
            RiskSearch(curves, tails, numbers.weighted.test_weight),
            Terms(numbers.law, "approximate" if numbers.kind == "approximate" else "at least"),
            single=not numbers.shape,
        )

    @cached_property
    def _unweighted(self) -> RiskPosterior:
        return self._risk(self.rows.posterior())


def _share_rows(numbers: Posterior) -> bool:
    """Whether every entry of a batch uses the same calibration rows, and at least one."""
    starts, sizes = numbers.candidates.starts, numbers.candidates.sizes
    return bool(sizes[0] and (starts == starts[0]).all() and (sizes == sizes[0]).all())
