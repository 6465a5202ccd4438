"""Adaptive conformal inference (Gibbs and Candès, 2021): steer the level by the misses.

Each series has a level of its own, under a code that counts from 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.codes import rows_alike
from bqcp.inputs.errors import collected_warnings
from bqcp.posterior.levels import as_fraction
from bqcp.storage.objects import Stored

Ask: TypeAlias = Callable[[Any, Any], Floats]
"""From levels and a selection of the rows to their thresholds, with the levels as a last axis.

The first axis has length 1 if all rows share their thresholds.
"""
ALL = slice(None)

RUNG = math.log(2)
"""Thresholds are asked for at log odds this far apart, and interpolated."""
FIRST_STEP, LEAST_STEP = 1.0, 0.1
MOST_SWING = 3.0
"""The most that the log odds move, if every label misses, while one prediction waits."""
TAIL = 0.5
"""Past the calibration scores, a threshold grows as the odds of a hit to this power."""


@dataclass(eq=False, kw_only=True)
class SeriesLevels(Stored, ABC):
    """How far each series has moved from `alpha`. A positive offset gives larger sets."""

    alpha: float
    offsets: list[float] = field(default_factory=list)
    labelled: list[int] = field(default_factory=list)
    """The labels that each series has had."""
    least_offset: float = 0.0

    @abstractmethod
    def level(self, series: int) -> float: ...

    @abstractmethod
    def thresholds(self, ask: Ask, series: Ints) -> Floats:
        """For rows of these series, or of the one series that all rows share."""

    @abstractmethod
    def update(self, hits: Bools, series: Ints, labelled_before: Ints) -> None:
        """Take outcomes in order. Each was predicted when its series had had so many labels."""

    @abstractmethod
    def _offset_of(self, level: float) -> float: ...

    def add_series(self, count: int) -> None:
        self.offsets += [0.0] * count
        self.labelled += [0] * count

    def limit_to(self, scores: Floats) -> None:
        """Stop at the level whose threshold is the lowest of these calibration scores.

        A higher one changes no prediction, and would have to be worked off after the next shift.
        """
        above = int(np.count_nonzero(scores > scores.min()))
        self.least_offset = min(self._offset_of((above + 1) / (len(scores) + 1)), 0.0)
        self.offsets = [max(offset, self.least_offset) for offset in self.offsets]

    def advice(self) -> str | None:
        """A warning about the settings, if the labels so far call for one."""
        return None

    def issue(self, series: Ints, rows: int) -> Ints:
        """Note `rows` predictions, and return how many labels their series have had."""
        return np.array([self.labelled[one] for one in series.tolist()])


@dataclass(eq=False, kw_only=True)
class FixedStep(SeriesLevels):
    """The level moves by ``step * (alpha - miss)`` at each outcome, where miss is 0 or 1.

    It has no floor: at 0 or below, predictions must cover everything.
    """

    step: float
    longest_lag: int = 0
    """The most labels that have moved a level between a prediction and its own label."""

    def level(self, series: int) -> float:
        return self.alpha - self.offsets[series]

    def thresholds(self, ask: Ask, series: Ints) -> Floats:
        if len(series) == 1:
            return self._at(self.level(series[0]), ask, ALL)
        levels = np.array([self.level(one) for one in series.tolist()])
        alike = rows_alike(levels)
        parts = [self._at(levels[rows[0]], ask, rows) for rows in alike]
        thresholds = np.empty((len(series), *parts[-1].shape[1:]))
        for rows, part in zip(alike, parts, strict=True):
            thresholds[rows] = part
        return thresholds

    def update(self, hits: Bools, series: Ints, labelled_before: Ints) -> None:
        if not self.step:
            return
        rise, fall, least = self.step * (1 - self.alpha), self.step * self.alpha, self.least_offset
        offsets, labelled = self.offsets, self.labelled
        for hit, one, before in _rows(hits, series, labelled_before):
            if labelled[one] - before > self.longest_lag:
                self.longest_lag = labelled[one] - before
            labelled[one] += 1
            offsets[one] = max(offsets[one] - fall, least) if hit else offsets[one] + rise

    def advice(self) -> str | None:
        if (lag := self.longest_lag) * self.step <= 1:
            return None
        return (
            f"{lag:,} labels moved the level between a prediction and its own label, so it may "
            f'swing widely. Use step="auto", a step below {0.5 / lag:.2g}, or smaller batches.'
        )

    def _at(self, level: float, ask: Ask, rows: Any) -> Floats:
        # Below alpha, infinite thresholds are how adaptation catches up, and no cause to warn.
        with collected_warnings() if level < self.alpha else nullcontext():
            thresholds = ask(level if level > 0 else self.alpha, rows)[..., 0]
        return thresholds if level > 0 else np.full_like(thresholds, np.inf)

    def _offset_of(self, level: float) -> float:
        return self.alpha - level


@dataclass(eq=False, kw_only=True)
class AutomaticStep(SeriesLevels):
    """The log odds of the level move by ``step * (alpha - miss)``, so the level stays above 0.

    The step is large while a series is new, and small if its labels come late. Where the level is
    too low for the calibration set, the threshold goes on rising, and stays finite.
    """

    issued: list[int] = field(default_factory=list)
    total_lags: list[int] = field(default_factory=list)
    """Summed over its labels: those that came between the prediction and the label."""
    lowest_score: float = 0.0
    top_rung: int = 0
    """No higher one can have a finite threshold."""

    def level(self, series: int) -> float:
        offset = self.offsets[series]
        return float(special.expit(special.logit(self.alpha) - offset)) if offset else self.alpha

    def thresholds(self, ask: Ask, series: Ints) -> Floats:
        heights = np.array([self.offsets[one] for one in series.tolist()]) / RUNG
        first, last = min(math.floor(heights.min()), 0), max(math.ceil(heights.max()), 0)
        rungs = np.arange(first, min(last, self.top_rung) + 1)
        levels = special.expit(special.logit(self.alpha) - RUNG * rungs)
        levels[-first] = self.alpha
        with collected_warnings():
            ladder = ask(levels, ALL)
        if (unsupported := ladder[..., -first] == np.inf).any():
            ask(self.alpha, ALL)  # for its warning
        thresholds = self._climb(ladder, heights.reshape(-1, *[1] * (ladder.ndim - 1)) - first)
        return np.where(unsupported, np.inf, thresholds)

    def update(self, hits: Bools, series: Ints, labelled_before: Ints) -> None:
        alpha, offsets, labelled, lags = self.alpha, self.offsets, self.labelled, self.total_lags
        for hit, one, before in _rows(hits, series, labelled_before):
            count = labelled[one]
            labelled[one] += 1
            lags[one] += count - before
            step = max(FIRST_STEP / math.sqrt(1 + alpha * count), LEAST_STEP)
            # The first labels cannot show their lag, but all that was issued may be waiting.
            step = min(step, MOST_SWING / (1 + lags[one] / count if before else self.issued[one]))
            offsets[one] = max(offsets[one] + step * ((not hit) - alpha), self.least_offset)

    def add_series(self, count: int) -> None:
        super().add_series(count)
        self.issued += [0] * count
        self.total_lags += [0] * count

    def issue(self, series: Ints, rows: int) -> Ints:
        for one in series.tolist():
            self.issued[one] += rows // len(series)
        return super().issue(series, rows)

    def limit_to(self, scores: Floats) -> None:
        super().limit_to(scores)
        self.lowest_score = float(scores.min(where=np.isfinite(scores), initial=np.inf))
        self.top_rung = max(math.ceil(self._offset_of(1 / (len(scores) + 1)) / RUNG), 0)

    def _climb(self, ladder: Floats, heights: Floats) -> Floats:
        """The thresholds at `heights`, counted in rungs along the last axis of `ladder`."""
        highest = np.maximum((ladder < np.inf).sum(axis=-1, keepdims=True) - 1, 0)
        inside = np.minimum(heights, highest)
        below, above = (
            np.take_along_axis(ladder, rounded(inside).astype(np.intp), axis=-1)
            for rounded in (np.floor, np.ceil)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            between = np.where(np.isfinite(below), below + inside % 1 * (above - below), above)
            reach = between - self.lowest_score
            beyond = between + reach * np.expm1(TAIL * RUNG * (heights - inside))
        # Scores that are all equal give no scale to go on by.
        return np.where(heights > inside, np.where(reach > 0, beyond, np.inf), between)[..., 0]

    def _offset_of(self, level: float) -> float:
        return float(special.logit(self.alpha) - special.logit(level))


def levels_for(step: Any, alpha: float) -> SeriesLevels:
    """The levels that a user's `step` asks for. With None or 0 they stay at `alpha`."""
    if isinstance(step, str) and step == "auto":
        return AutomaticStep(alpha=alpha)
    is_still = step is None or (isinstance(step, Real) and step == 0)
    return FixedStep(alpha=alpha, step=0.0 if is_still else as_fraction(step, "step"))


def _rows(*columns: Any) -> Any:
    return zip(*(column.tolist() for column in columns), strict=True)
