"""Weighted designs whose true coverage can be computed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.evidence import Scores
from bqcp.calibration.parallel import run_tasks, seeded_tasks
from bqcp.calibration.question import Question
from bqcp.evaluation.agreement import CoverageCheck, short_of
from bqcp.inputs.arrays import (
    Bools,
    Floats,
    Ints,
    Seed,
    as_floats,
    require_same_length,
)
from bqcp.inputs.errors import InputError, collected_warnings
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.tails import RowTails
from bqcp.posterior.masses.unseen import Unseen
from bqcp.posterior.masses.weights import as_weights
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.terms import Terms
from bqcp.weighting.base import Context, Weighting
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
    target_rows : int
        How many unlabelled target rows each trial draws, for a weighting that looks at them.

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
    target_rows: int = 1000

    def run(
        self, n: int, question: Question, law: LawChoice, trials: int, rng: np.random.Generator
    ) -> WeightedTrials:
        """Calibrate `trials` times on `n` fresh rows."""
        weighting, target = as_weighting(self.weighting), _as_arrays(self.target, self.weighting)
        shares = np.ones(len(_read(weighting, target)))
        if self.target_weights is not None:
            shares = as_weights(self.target_weights, "target_weights")
            require_same_length(target=_read(weighting, target), target_weights=shares)
        shares = shares / shares.sum()

        contexts = _as_arrays(self.source(rng, trials * n), self.weighting)
        if len(read := _read(weighting, contexts)) != trials * n:
            raise InputError(
                f"source was asked for {trials * n} rows, and gave {len(read)}.", field="source"
            )
        drawn = self.scores(contexts).rvs(size=trials * n, random_state=rng)
        scores = as_floats(drawn, "scores").reshape(trials, n)
        layout, seeds = weighting.layout(contexts), rng.integers(2**63, size=trials).tolist()
        calibrations = [
            Calibration(Scores(values), weighting, rows, law, seed, layout)
            for values, rows, seed in zip(scores, np.split(read, trials), seeds, strict=True)
        ]
        places = calibrations[0].read(target)
        assert places is not None
        if weighting.entries == "weight":
            counts = rng.multinomial(self.target_rows, shares, trials)
            samples = (np.repeat(places, count) for count in counts)
            parts = [_all_at_once(calibrations, places, samples, question)]
        else:
            parts = [_one_trial(one, places, question) for one in calibrations]

        results, alpha = [], float(question.alphas[0])
        for thresholds, laws, kind, which in parts:
            coverage = self.scores(target).cdf(thresholds) @ shares
            beliefs = np.column_stack([_beliefs(one, coverage, alpha) for one in laws])
            beliefs = shares @ beliefs.reshape(3, -1, len(coverage))[:, which]
            results.append((coverage, thresholds, *beliefs, [kind != "approximate"]))
        return WeightedTrials(*map(np.concatenate, zip(*results, strict=True)))


def _as_arrays(context: Any, weighting: Any) -> Any:
    return list(map(np.asarray, context)) if isinstance(weighting, list) else np.asarray(context)


def _read(weighting: Weighting, context: Any) -> Context:
    return np.asarray(weighting.read(context, None))


class _Answers(NamedTuple):
    thresholds: Floats
    """(trials, target points)."""
    laws: list[Any]
    """Of coverage, with an entry for each distinct posterior and, within it, each trial."""
    kind: Kind
    which: Ints | slice = slice(None)
    """Each target point's posterior."""


def _one_trial(calibration: Calibration, places: Context, question: Question) -> _Answers:
    alpha, confidence = float(question.alphas[0]), question.confidence
    with collected_warnings():
        thresholds = calibration.thresholds(question, places)["threshold"][:, 0]
    posterior = calibration.posterior(places, confidence is not None)
    if calibration.weigher.falls_back:
        return _Answers(thresholds[None], [posterior.law_at(thresholds, alpha)], posterior.kind)
    return _Answers(thresholds[None], [posterior.law_under(alpha, confidence)], posterior.kind)


def _all_at_once(
    calibrations: list[Calibration], places: Context, samples: Iterable[Context], question: Question
) -> _Answers:
    """Where target points differ only in their own weight, each is one batch of all the trials."""
    alpha, confidence = float(question.alphas[0]), question.confidence
    each: list[Any] = [
        one.weigher.facing(sample).weights(places, confidence is not None)
        for one, sample in zip(calibrations, samples, strict=True)
    ]
    pairs = zip(calibrations, each, strict=True)
    order = SortedScores.stacked(np.array([one.evidence.points[own.members] for one, own in pairs]))
    tails, unseen = RowTails(np.array([own.tails.of(0) for own in each])), None
    if each[0].unseen is not None:
        unseen = Unseen(*np.array([(own.unseen.share, own.unseen.variance) for own in each]).T)
    terms = Terms(calibrations[0].law, each[0].kind, unseen=unseen)
    tests, which = np.unique([own.test for own in each], axis=1, return_inverse=True)
    posteriors = [Posterior.assemble(order, terms, tails, test) for test in tests.T]
    thresholds = np.column_stack(
        [one.threshold_at(one.rank(alpha, confidence)) for one in posteriors]
    )
    laws = [one.law_under(alpha, confidence) for one in posteriors]
    return _Answers(thresholds[:, which], laws, posteriors[0].kind, which)


def _beliefs(law: Any, coverage: Any, alpha: float) -> Floats:
    return np.array([law.cdf(coverage), law.mean(), law.cdf(short_of(alpha))])


def check_design(
    design: WeightedDesign,
    n: int,
    question: Question,
    trials: int,
    law: LawChoice,
    rng: Seed,
    n_jobs: int | None,
) -> CoverageCheck:
    """Run the trials of a weighted design, and set their coverage beside what was expected."""
    tasks = [(n, question, law, *task) for task in seeded_tasks(trials, n, rng)]
    parts = run_tasks(design.run, tasks, n_jobs, "Trials")
    result = WeightedTrials(*map(np.concatenate, zip(*parts, strict=True)))
    kind: Kind = "at least" if result.proved.all() else "approximate"
    return CoverageCheck(
        result.coverage,
        result.thresholds,
        float(question.alphas[0]),
        question.confidence,
        kind,
        law=None,
        expected_mean=float(result.expected_mean.mean()),
        expected_failure_rate=float(result.expected_failure.mean()),
        levels=np.stack([result.level, result.level]),
    )
