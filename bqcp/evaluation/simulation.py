"""Monte Carlo checks: calibrate many times, and see what coverage each calibration realizes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bqcp.calibration.parallel import run_tasks
from bqcp.calibration.question import Question
from bqcp.evaluation import dependent_trials
from bqcp.evaluation.agreement import CoverageCheck, short_of
from bqcp.evaluation.dependent_trials import DrawnRows, UnitResplits, unit_resplits
from bqcp.evaluation.designs import WeightedDesign, WeightedTrials
from bqcp.inputs.arrays import Floats, Seed, as_count, as_vector, require_fits, row_blocks
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.posterior.base import Terms
from bqcp.posterior.dependence.design import as_stated, column_of
from bqcp.posterior.dependence.design_effect import as_units, effect_of_tail
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.distributions.predictive import PredictiveLaw
from bqcp.posterior.levels import as_confidence, as_fraction
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.posterior import Posterior

DEFAULT_TEST_ROWS = 1000
TASK_SCORES = 2**20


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
        return _check_design(source, as_count(n, "n"), question, trials, law, rng, n_jobs)

    sampler = _sampler(source, n, n_test)
    tasks = seeded_tasks(trials, sampler.n + (sampler.n_test or 0), rng)
    if (dependent := _dependent(source, sampler, units, alpha)) is not None:
        jobs = [(dependent, alpha, confidence, rule, law, *task) for task in tasks]
        columns = np.hstack(list(run_tasks(dependent_trials.run, jobs, n_jobs, "Trials")))
        return _dependent_check(columns, alpha, confidence, sampler.resplit)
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


def seeded_tasks(trials: int, size: int, rng: Seed) -> list[tuple[int, np.random.Generator]]:
    """Trials of `size` values each, cut into tasks that have random streams of their own."""
    require_fits(8 * max(trials, size), "The simulation", "Use fewer trials or a smaller n.")
    counts = [rows.stop - rows.start for rows in row_blocks(trials, size, TASK_SCORES)]
    return list(zip(counts, np.random.default_rng(rng).spawn(len(counts)), strict=True))


class _Sample(NamedTuple):
    scores: Floats
    coverage_at: Callable[[Floats], Floats]


class _Distribution(NamedTuple):
    law: Any
    n: int
    n_test: int | None

    resplit: bool = False

    def draw(self, trials: int, rng: np.random.Generator) -> _Sample:
        def coverage_at(thresholds: Floats) -> Floats:
            true: Floats = self.law.cdf(thresholds)
            return true if self.n_test is None else rng.binomial(self.n_test, true) / self.n_test

        return _Sample(self.law.rvs(size=(trials, self.n), random_state=rng), coverage_at)


class _Generator(NamedTuple):
    function: Callable[[np.random.Generator, int], Any]
    n: int
    n_test: int

    resplit: bool = False

    def one(self, rng: np.random.Generator) -> Floats:
        size = self.n + self.n_test
        drawn = as_vector(self.function(rng, size), "The scores drawn", allow_infinite=True)
        if len(drawn) != size:
            raise InputError(
                f"source was asked for {size} scores, and gave {len(drawn)}.", field="source"
            )
        return drawn

    def draw(self, trials: int, rng: np.random.Generator) -> _Sample:
        scores = np.empty((trials, self.n + self.n_test))
        for row in scores:
            row[:] = self.one(rng)
        calibration, test = np.hsplit(scores, [self.n])
        return _Sample(calibration, lambda thresholds: (test <= thresholds[:, None]).mean(axis=1))


class _Resplits(NamedTuple):
    ascending: Floats
    n: int
    n_test: int

    resplit: bool = True

    def draw(self, trials: int, rng: np.random.Generator) -> _Sample:
        size = len(self.ascending)
        chosen = [rng.choice(size, self.n, replace=False, shuffle=False) for _ in range(trials)]
        scores = self.ascending[np.array(chosen)]

        def coverage_at(thresholds: Floats) -> Floats:
            # Only the count matters, so the test rows need not be drawn one by one.
            left = np.searchsorted(self.ascending, thresholds, side="right")
            left -= np.count_nonzero(scores <= thresholds[:, None], axis=1)
            return rng.hypergeometric(left, size - self.n - left, self.n_test) / self.n_test

        return _Sample(scores, coverage_at)


_Sampler = _Distribution | _Generator | _Resplits


def _sampler(source: Any, n: int | None, n_test: int | None) -> _Sampler:
    if hasattr(source, "rvs"):
        return _Distribution(source, as_count(n, "n"), n_test)
    if callable(source):
        return _Generator(source, as_count(n, "n"), n_test or DEFAULT_TEST_ROWS)
    if hasattr(source, "require_calibrated"):
        if source.calibration.weighting.entries != "all":
            raise InputError(
                "Resplits of weighted rows have no one coverage law.",
                "Pass one group's scores, or state the truth in a WeightedDesign.",
            )
        if not hasattr(posterior := source.posterior(), "scores"):
            raise InputError(
                f"This {type(source).__name__} has no scores whose coverage to simulate.",
                "Use simulate_risk for losses, or check it on test rows with its report.",
                field="source",
            )
        source = posterior.scores
    pool = np.sort(as_vector(source, "source", allow_infinite=True))
    n = as_count(len(pool) // 2 if n is None else n, "n")
    if n + (n_test or 1) > len(pool):
        raise InputError(f"{len(pool)} scores are too few for n={n} and {n_test or 1} test rows.")
    return _Resplits(pool, n, n_test or len(pool) - n)


def _dependent(
    source: Any, sampler: Any, units: Any, alpha: float
) -> UnitResplits | DrawnRows | None:
    """What draws the trials, if the rows are not independent."""
    if not sampler.resplit:
        if as_stated(units, sampler.n).basis == "independent":
            return None
        if hasattr(source, "rvs"):
            remedy = "Pass a function of (rng, size) that draws dependent scores."
            raise InputError("A distribution draws independent rows.", remedy, field="units")
        return DrawnRows(sampler.one, units, sampler.n, sampler.n_test)
    require_aligned(source=source, units=column_of(units))
    calibration = getattr(source, "calibration", None)
    scores = as_vector(
        source if calibration is None else source.scores_, "source", allow_infinite=True
    )
    if units is not None:
        found = as_units(units, scores)
    else:
        found = None if calibration is None else calibration.units
    if found is None:
        return None
    effect = effect_of_tail(found, scores, 1 - alpha)
    return unit_resplits(scores, found, effect, sampler.n, sampler.n_test)


def _dependent_check(
    columns: Floats, alpha: float, confidence: float | None, resplit: bool
) -> CoverageCheck:
    draws, thresholds, means, failures, levels = columns
    return CoverageCheck(
        draws,
        thresholds,
        alpha,
        confidence,
        "approximate",
        law=None,
        expected_mean=float(means.mean()),
        expected_failure_rate=float(failures.mean()),
        levels=np.stack([levels, levels]),
        resplit=resplit,
        # A design effect errs on the high side, which overstates how often coverage is high.
        tail=0.25,
    )


def _run(
    sampler: _Sampler,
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


def _check_design(
    design: WeightedDesign,
    n: int,
    question: Question,
    trials: int,
    law: LawChoice,
    rng: Seed,
    n_jobs: int | None,
) -> CoverageCheck:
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
