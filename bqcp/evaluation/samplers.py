"""Where the independent scores of `simulate_coverage` come from, and their true coverage."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bqcp.inputs.arrays import Floats, as_count, as_vector
from bqcp.inputs.errors import InputError

DEFAULT_TEST_ROWS = 1000


class Draw(NamedTuple):
    """Each trial's calibration scores, and the coverage that a threshold for each realizes."""

    scores: Floats
    coverage_at: Callable[[Floats], Floats]


class FromDistribution(NamedTuple):
    law: Any
    n: int
    n_test: int | None

    resplit: bool = False

    def draw(self, trials: int, rng: np.random.Generator) -> Draw:
        def coverage_at(thresholds: Floats) -> Floats:
            true: Floats = self.law.cdf(thresholds)
            return true if self.n_test is None else rng.binomial(self.n_test, true) / self.n_test

        return Draw(self.law.rvs(size=(trials, self.n), random_state=rng), coverage_at)


class FromFunction(NamedTuple):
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

    def draw(self, trials: int, rng: np.random.Generator) -> Draw:
        scores = np.empty((trials, self.n + self.n_test))
        for row in scores:
            row[:] = self.one(rng)
        calibration, test = np.hsplit(scores, [self.n])
        return Draw(calibration, lambda thresholds: (test <= thresholds[:, None]).mean(axis=1))


class FromPool(NamedTuple):
    ascending: Floats
    n: int
    n_test: int

    resplit: bool = True

    def draw(self, trials: int, rng: np.random.Generator) -> Draw:
        size = len(self.ascending)
        chosen = [rng.choice(size, self.n, replace=False, shuffle=False) for _ in range(trials)]
        scores = self.ascending[np.array(chosen)]

        def coverage_at(thresholds: Floats) -> Floats:
            # Only the count matters, so the test rows need not be drawn one by one.
            left = np.searchsorted(self.ascending, thresholds, side="right")
            left -= np.count_nonzero(scores <= thresholds[:, None], axis=1)
            return rng.hypergeometric(left, size - self.n - left, self.n_test) / self.n_test

        return Draw(scores, coverage_at)


Sampler = FromDistribution | FromFunction | FromPool


def as_sampler(source: Any, n: int | None, n_test: int | None) -> Sampler:
    if hasattr(source, "rvs"):
        return FromDistribution(source, as_count(n, "n"), n_test)
    if callable(source):
        return FromFunction(source, as_count(n, "n"), n_test or DEFAULT_TEST_ROWS)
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
    return FromPool(pool, n, n_test or len(pool) - n)
