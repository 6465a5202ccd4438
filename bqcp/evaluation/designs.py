"""Weighted designs whose true coverage can be computed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Question
from bqcp.evaluation.agreement import short_of
from bqcp.inputs.arrays import Bools, Floats, as_floats, require_same_length
from bqcp.inputs.errors import InputError, collected_warnings
from bqcp.posterior.masses.weights import as_weights
from bqcp.weighting.choice import as_weighting


class WeightedTrials(NamedTuple):
    """For each trial: its truth, and what its posteriors say, averaged over the target."""

    coverage: Floats
    thresholds: Floats
    level: Floats
    expected_mean: Floats
    expected_failure: Floats
    proved: Bools


@dataclass(frozen=True, eq=False)
class WeightedDesign:
    """A known truth for `simulate_coverage`, in which each test point has its own threshold.

    Parameters
    ----------
    source : function of (rng, size)
        Draws `size` independent calibration contexts: (size,) or (size, d).
    scores : function of contexts
        The law of the score at each: a frozen SciPy distribution with array parameters.
    weighting
        Any weighting that a regressor takes.
    target, target_weights
        The contexts that coverage is averaged over, and their weights if unequal. Quadrature nodes
        need far fewer points than a sample.

    Examples
    --------
    >>> from scipy import stats
    >>> from bqcp import DensityRatio, simulate_coverage
    >>> nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    >>> design = WeightedDesign(
    ...     source=lambda rng, size: rng.normal(size=size),
    ...     scores=lambda x: stats.halfnorm(scale=np.exp(x / 2)),
    ...     weighting=DensityRatio(np.exp),  # from N(0, 1) to N(1, 1)
    ...     target=1 + nodes,
    ...     target_weights=weights,
    ... )
    >>> simulate_coverage(design, n=1000, confidence=0.9, trials=500, rng=0).failure_rate < 0.1
    True
    """

    source: Callable[[np.random.Generator, int], Any]
    scores: Callable[[Any], Any]
    weighting: Any
    target: Any
    target_weights: Any = None

    def run(
        self, n: int, question: Question, law: str, trials: int, rng: np.random.Generator
    ) -> WeightedTrials:
        """Calibrate `trials` times on `n` fresh rows."""
        target = np.asarray(self.target)
        shares = np.ones(len(target))
        if self.target_weights is not None:
            shares = as_weights(self.target_weights, "target_weights")
            require_same_length(target=target, target_weights=shares)
        shares = shares / shares.sum()

        contexts = np.asarray(self.source(rng, trials * n))
        if len(contexts) != trials * n:
            raise InputError(
                f"source was asked for {trials * n} rows, and gave {len(contexts)}.", field="source"
            )
        drawn = self.scores(contexts).rvs(size=trials * n, random_state=rng)
        scores = as_floats(drawn, "scores").reshape(trials, n)
        alpha, confidence = float(question.alphas[0]), question.confidence
        weighting, results = as_weighting(self.weighting), []
        for trial_scores, rows in zip(scores, np.split(contexts, trials), strict=True):
            read, seed = weighting.read(rows, None), int(rng.integers(2**63))
            calibration = Calibration(Scores(trial_scores), weighting, read, law, seed)
            places = calibration.read(target)
            with collected_warnings():
                thresholds = calibration.thresholds(question, places)["threshold"][:, 0]
            coverage = self.scores(target).cdf(thresholds) @ shares
            posterior = calibration.posterior(places, confidence is not None)
            if calibration.weigher.falls_back:
                belief = posterior.law_at(thresholds, alpha)
            else:
                belief = posterior.law_under(alpha, confidence)
            beliefs = _beliefs(belief, coverage, alpha) @ shares
            results.append((coverage, thresholds, *beliefs, posterior.kind != "approximate"))
        return WeightedTrials(*map(np.array, zip(*results, strict=True)))


def _beliefs(law: Any, coverage: Any, alpha: float) -> Floats:
    return np.array([law.cdf(coverage), law.mean(), law.cdf(short_of(alpha))])
