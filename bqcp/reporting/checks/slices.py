"""The search for the slices of one or two conditions that are served worst.

Whatever a search finds looks worse than it is. So the rows are cut in two: each half proposes
slices, and only the other half measures them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bqcp.inputs.arrays import Bools, Floats, Ints, ratio
from bqcp.reporting.checks.check import Promise
from bqcp.reporting.checks.conditions import Condition, Conditions
from bqcp.reporting.checks.counting import Tally, divergence
from bqcp.reporting.checks.parts import Parts, parts_of, usual_loss, weakest_first
from bqcp.reporting.checks.samples import Sample

FEWEST_ROWS = 200
SMALLEST_SLICE = 10
"""In rows of the half that proposes it."""
STARTS = 16
"""A second condition is sought for the best condition of this many columns."""
LEAST_GAIN, LEAST_SHARE = 2.5, 0.1
"""Noise alone lets a second condition raise the log likelihood ratio. It must add both of these."""
PROPOSALS = 2
STRETCHES = 16
"""A series is cut into this many stretches, which go to the halves in turn."""

Slice = tuple[Condition, ...]


def weakest_slices(samples: list[Sample], rows: str, promise: Promise) -> Parts | None:
    """`samples` all have losses, and the same features. None if there is nothing to slice by."""
    conditions = Conditions.of(pd.concat([one.features for one in samples], ignore_index=True))
    if conditions is None:
        return None
    losses = np.concatenate([np.asarray(one.losses) for one in samples])
    weights = np.concatenate([_in_rows(one.rows.weights) for one in samples])
    first = np.concatenate([_first_half(one) for one in samples])
    usual = min(usual_loss(samples, promise), 1 - 1e-9)
    proposed = [
        (found, ~half)
        for half in (first, ~first)
        for found in _Search(conditions, half, weights, weights * losses, usual).best()
    ]
    tallies = [_tally(samples, conditions.met(*found) & other) for found, other in proposed]
    if not tallies:
        return Parts("slices", rows, [])
    tally = Tally(*np.transpose(tallies))
    parts = parts_of([found for found, _ in proposed], tally, usual, promise, "slices")
    # The intervals hold together, so those that repeat another can be dropped after looking.
    ranked = weakest_first(parts, promise)
    shown = [ranked[at] for at in _distinct(conditions, [one.label for one in ranked], len(ranked))]
    return Parts("slices", rows, [replace(one, label=conditions.text(*one.label)) for one in shown])


@dataclass(frozen=True)
class _Search:
    conditions: Conditions
    half: Bools
    weights: Floats
    lost: Floats
    usual: float

    def best(self) -> list[Slice]:
        """The slices whose losses in this half most surely exceed the usual."""
        rows = np.flatnonzero(self.half)
        ratios, found = self._ratios(rows), dict[Slice, float]()
        for column in np.argsort(-ratios.max(axis=1))[:STARTS].tolist():
            start = column, int(ratios[column].argmax())
            found[start,] = ratios[start]
            # Each condition is chosen anew once the other is known.
            second = self._best_within(rows, start)[0]
            first, gain = self._best_within(rows, second)
            penalty = 0 if first == second else max(LEAST_GAIN, LEAST_SHARE * gain)
            found[tuple(sorted({first, second}))] = gain - penalty
        ranked = sorted((one for one in found if found[one] > 0), key=lambda one: -found[one])
        ranked = [one for one in ranked if self.conditions.met(*one)[~self.half].any()]
        return [ranked[at] for at in _distinct(self.conditions, ranked, PROPOSALS)]

    @cached_property
    def _in_other_half(self) -> Bools:
        """Which conditions the other half could measure, as it cannot a unit of this one."""
        return np.asarray(self.conditions.totals(np.flatnonzero(~self.half), self.weights)[0] > 0)

    def _best_within(self, rows: Ints, condition: Condition) -> tuple[Condition, float]:
        ratios = self._ratios(rows[self.conditions.met(condition)[rows]])
        column, which = map(int, np.unravel_index(ratios.argmax(), ratios.shape))
        return (column, which), ratios[column, which]

    def _ratios(self, rows: Ints) -> Floats:
        """The log likelihood ratio of each condition among `rows`; 0 unless it is a weak one."""
        total, lost = self.conditions.totals(rows, self.weights, self.lost)
        loss = ratio(lost, total)
        counts = (total >= SMALLEST_SLICE) & (loss > self.usual) & self._in_other_half
        ratios = np.zeros(total.shape)
        ratios[counts] = total[counts] * divergence(loss[counts], self.usual)
        return ratios


def _distinct(conditions: Conditions, slices: list[Slice], most: int) -> list[int]:
    """The first `most` that have less than half of their rows in common with an earlier one."""
    kept: dict[int, Bools] = {}
    for at, one in enumerate(slices):
        met = conditions.met(*one)
        if all(2 * np.sum(met & other) < np.sum(met | other) for other in kept.values()):
            kept[at] = met
        if len(kept) == most:
            break
    return list(kept)


def _tally(samples: list[Sample], members: Bools) -> Floats:
    ends = np.cumsum([len(one) for one in samples])[:-1]
    tallies = [
        one.rows.tally(np.asarray(one.losses), own.astype(np.intp), 2)
        for one, own in zip(samples, np.split(members, ends), strict=True)
    ]
    return np.array(Tally.pooled(tallies))[:, 1]


def _in_rows(weights: Floats) -> Floats:
    """Weights that add up to Kish's number of rows."""
    return ratio(weights * weights.sum(), weights @ weights)


def _first_half(sample: Sample) -> Bools:
    """Rows that may be alike stay together, or one half would know the other's luck."""
    units, rng = sample.rows.units, np.random.default_rng(0)
    if units is None:
        return np.asarray(rng.permutation(len(sample)) % 2 == 0)
    if units.independent:
        return np.asarray(rng.permutation(units.count)[units.codes] % 2 == 0)
    return np.asarray(units.codes * STRETCHES // units.count % 2 == 0)
