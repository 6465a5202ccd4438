"""Monte Carlo checks: calibrate many times, and see what coverage each calibration realizes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bqcp.calibration.parallel import run_tasks, seeded_tasks
from bqcp.calibration.question import Question
from bqcp.evaluation import dependent_trials
from bqcp.evaluation.agreement import CoverageCheck, short_of
from bqcp.evaluation.designs import check_design
from bqcp.evaluation.samplers import Sampler, as_sampler
from bqcp.inputs.arrays import Floats, Seed, as_count, as_vector
from bqcp.inputs.errors import InputError
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.predictive import PredictiveLaw
from bqcp.posterior.levels import as_confidence, as_fraction
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.terms import Terms


def simulate_coverage(
    source: Any,
    n: int | None = None,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    trials: int = 2000,
    n_test: int | None = None,
    units: Any = None,
    rule: Callable[[Floats], Any] | None = None,
    law: LawChoice = "guarded",
    rng: Seed = None,
    n_jobs: int | None = None,
) -> CoverageCheck:
    """Calibrate `trials` times on `n` scores, and compare realized coverage with its posterior.

    Parameters
    ----------
    source
        - A frozen SciPy distribution of scores. Coverage is exact, unless `n_test` is given.
        - A function of (rng, size) that draws one trial's scores: n, then `n_test` (1,000).
        - Your own scores, or a calibrated predictor without a weighting. Each trial resplits them
          into n (half) and `n_test` (the rest). Resplits overlap, but given the pool they are
          independent and exactly Beta-binomial, so the p-value holds for any number of trials.
        - A `WeightedDesign`, calibrated under `law`.
    units : a label for each row, `Serial` or "independent", optional
        Which rows hang together; by default a predictor's own, and otherwise none. Resplits then
        deal whole units, or blocks of a series, so `n` and `n_test` are met only roughly. For a
        function, it describes the n calibration rows.
    rule : function, optional
        A rule to audit in place of this package's: from sorted scores (trials, n) to thresholds.
    n_jobs : int, optional
        joblib's workers. Results do not depend on it.

    Examples
    --------
    >>> from scipy import stats
    >>> simulate_coverage(stats.expon(), n=200, rng=0).consistent
    True
    >>> simulate_coverage(stats.expon(), n=200, rule=lambda s: s[:, 179], rng=0).consistent
    False
    """
    alpha, confidence = as_fraction(alpha, "alpha"), as_confidence(confidence)
    trials, law = as_count(trials, "trials"), as_law(law)
    n_test = None if n_test is None else as_count(n_test, "n_test")
    if hasattr(source, "run"):
        if n_test is not None or rule is not None or units is not None:
            raise InputError("A WeightedDesign is exact, and takes no n_test, units or rule.")
        question = Question(np.array([alpha]), confidence)
        return check_design(source, as_count(n, "n"), question, trials, law, rng, n_jobs)

    sampler = as_sampler(source, n, n_test)
    tasks = seeded_tasks(trials, sampler.n + (sampler.n_test or 0), rng)
    if (dependent := dependent_trials.source_of(source, sampler, units, alpha)) is not None:
        jobs = [(dependent, alpha, confidence, rule, law, *task) for task in tasks]
        columns = np.hstack(list(run_tasks(dependent_trials.run, jobs, n_jobs, "Trials")))
        return dependent_trials.check_of(columns, alpha, confidence, sampler.resplit)
    parts = run_tasks(
        _run, [(sampler, alpha, confidence, rule, *task) for task in tasks], n_jobs, "Trials"
    )
    draws, thresholds, tied = map(np.concatenate, zip(*parts, strict=True))

    # With the scores 1 to n the threshold is its own rank, and it warns if n is too small.
    rank = min(Posterior(np.arange(1, sampler.n + 1)).threshold(alpha, confidence), sampler.n + 1)
    kind: Kind = "at least" if tied.any() else "exact"
    beta = CoverageLaw(rank, sampler.n + 1 - rank, kind)
    expected = beta if sampler.n_test is None else PredictiveLaw(beta, sampler.n_test)
    return CoverageCheck(
        draws,
        thresholds,
        alpha,
        confidence,
        kind,
        expected,
        expected_mean=float(expected.mean()),
        expected_failure_rate=float(expected.cdf(short_of(alpha))),
        levels=expected.cdf([draws - 5e-13, draws]),
        resplit=sampler.resplit,
    )


def _run(
    sampler: Sampler,
    alpha: float,
    confidence: float | None,
    rule: Callable[[Floats], Any] | None,
    trials: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, list[bool]]:
    sample = sampler.draw(trials, rng)
    posterior = Posterior.assemble(
        SortedScores.stacked(np.sort(sample.scores.astype(np.float64))), Terms()
    )
    if rule is None:
        thresholds = posterior.threshold_at(posterior.rank(alpha, confidence))
    else:
        answer = rule(posterior.scores.reshape(trials, -1))
        thresholds = as_vector(answer, "The rule's thresholds", allow_infinite=True)
        if len(thresholds) != trials:
            raise InputError(
                f"rule gave {len(thresholds)} thresholds for {trials} trials.", field="rule"
            )
    return sample.coverage_at(thresholds), thresholds, [posterior.kind != "exact"]
