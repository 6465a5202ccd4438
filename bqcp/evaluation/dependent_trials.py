"""Trials of `simulate_coverage` on rows that hang together: each has a posterior of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bqcp.evaluation.agreement import CoverageCheck, short_of
from bqcp.inputs.arrays import Floats, as_vector
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.posterior.dependence.design import as_stated, column_of
from bqcp.posterior.dependence.design_effect import as_units, effect_of_tail
from bqcp.posterior.dependence.serial import Serial
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.numerics.beta import beta_with_moments
from bqcp.posterior.posterior import Posterior

FEWEST_BLOCKS, MOST_BLOCKS = 4, 32
ROWS_IN_A_BLOCK = 8
"""A series is cut into blocks that are each worth at least so many independent rows."""


class Split(NamedTuple):
    calibration: Floats
    units: Any
    test: Floats


class UnitResplits(NamedTuple):
    """Deals whole units, or whole blocks of a series, to the calibration and the test rows."""

    scores: Floats
    units: Units
    pieces: int
    n: int
    n_test: int

    def split(self, rng: np.random.Generator) -> Split:
        units, pieces, share = self.units, self.pieces, self.pieces / len(self.scores)
        # A random start moves the edges of the blocks. Units only change their numbers.
        piece = (units.codes + rng.integers(units.count)) % units.count * pieces // units.count
        drawn, chosen = rng.permutation(pieces)[piece], min(_whole(self.n * share), pieces - 1)
        first, end = drawn < chosen, chosen + _whole(self.n_test * share)
        codes = units.codes[first]
        stated = codes if units.independent else Serial(codes)
        return Split(self.scores[first], stated, self.scores[~first & (drawn < end)])


def unit_resplits(scores: Floats, units: Units, effect: float, n: int, n_test: int) -> UnitResplits:
    """`effect` is the design effect of the whole pool."""
    if units.count < 2:
        raise InputError("All rows are in one unit, which cannot be split.", field="units")
    blocks = np.clip(len(scores) // (ROWS_IN_A_BLOCK * effect), FEWEST_BLOCKS, MOST_BLOCKS)
    pieces = units.count if units.independent else min(int(blocks), units.count)
    return UnitResplits(scores, units, pieces, n, n_test)


class DrawnRows(NamedTuple):
    """Scores from a user's function. `units` describes the calibration rows, which come first."""

    draw: Callable[[np.random.Generator], Floats]
    units: Any
    n: int
    n_test: int

    def split(self, rng: np.random.Generator) -> Split:
        scores = self.draw(rng)
        return Split(scores[: self.n], self.units, scores[self.n :])


def run(
    source: UnitResplits | DrawnRows,
    alpha: float,
    confidence: float | None,
    rule: Callable[[Floats], Any] | None,
    law: Any,
    trials: int,
    rng: np.random.Generator,
) -> Floats:
    """For each trial: its coverage and threshold; the predicted mean, failure rate and level."""
    results = np.empty((trials, 5))
    for row in results:
        calibration, units, test = source.split(rng)
        posterior = Posterior(calibration, law=law, units=units)
        threshold = posterior.threshold_at(posterior.rank(alpha, confidence))
        if rule is not None:
            answer = rule(np.sort(calibration)[None])
            threshold = as_vector(answer, "The rule's thresholds", allow_infinite=True)[0]
        coverage = posterior.coverage(alpha, confidence)
        worth = len(test) / posterior.design_effect(alpha)
        row[:] = np.mean(test <= threshold), threshold, coverage.mean(), coverage.std(), worth
    draws, thresholds, mean, std, worth = results.T
    # The test rows add their own noise, as so many independent rows would.
    variance = std**2 + (mean * (1 - mean) - std**2) / np.maximum(worth, 2)
    seen = CoverageLaw(*beta_with_moments(mean, variance))
    return np.stack([draws, thresholds, mean, seen.cdf(short_of(alpha)), seen.cdf(draws)])


def source_of(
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


def check_of(
    columns: Floats, alpha: float, confidence: float | None, resplit: bool
) -> CoverageCheck:
    """From the columns that `run` returns."""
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


def _whole(count: float) -> int:
    return max(round(count), 1)
