"""Scores for class probabilities, each with the set that inverts it.

A score takes a block of probabilities `p`, (m, K), and gives `every` label's score, or the score
`of` one label in each row. Built-in scores fall as the probability rises, so a set is every class
down to some probability, and `cutoffs` finds that without scoring them all. The three agree to the
last bit. `share` is each row's uniform when scores are randomized, and otherwise 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_count
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.storage.objects import Stored

JUST_BELOW_ONE = 1 - 2.0**-53
RUN = 32
EARLIER = np.triu(np.ones((2 * RUN, 2 * RUN)), 1)


class Score:
    """Only `every` must be written. The other methods are where a score can be faster."""

    lowest: ClassVar[float] = -np.inf

    @property
    def takes_share(self) -> bool:
        """Whether the score can be randomized."""
        return False

    def every(self, p: Floats, share: Floats) -> Floats:
        raise NotImplementedError

    def of(self, p: Floats, labels: Ints, share: Floats) -> Floats:
        return self.every(p, share)[np.arange(len(p)), labels]

    def cutoffs(self, p: Floats, thresholds: Floats, share: Floats) -> Floats | None:
        """The least probability in each set, (m or 1, levels), or None if that is not known."""
        return None


@dataclass(frozen=True)
class LAC(Score):
    """``1 - p_y``: the smallest sets on average. Only a probability of 0 scores exactly 1."""

    lowest: ClassVar[float] = 0.0

    def every(self, p: Floats, share: Floats) -> Floats:
        return np.where(p > 0, (1 - p).clip(0, JUST_BELOW_ONE), 1.0)

    def of(self, p: Floats, labels: Ints, share: Floats) -> Floats:
        return self.every(p[np.arange(len(p)), labels], share)

    def cutoffs(self, p: Floats, thresholds: Floats, share: Floats) -> Floats:
        # A probability up to half a last bit below 1 - threshold still rounds to that score.
        lowest = np.maximum(1 - thresholds - 2.0**-54, 0)
        lowest = np.where(1 - lowest > thresholds, np.nextafter(lowest, 1), lowest)
        return np.where(thresholds == JUST_BELOW_ONE, np.nextafter(0, 1), lowest)


@dataclass(frozen=True, kw_only=True)
class APS(Score):
    """The total probability of the classes more probable than y; `inclusive` adds y's own.

    Classes of probability 0 score above every other.
    """

    inclusive: bool = False
    lowest: ClassVar[float] = 0.0

    @property
    def takes_share(self) -> bool:
        return not self.inclusive

    def every(self, p: Floats, share: Floats) -> Floats:
        order = np.argsort(-p, axis=1)
        falling = np.take_along_axis(p, order, axis=1)
        scores = self._value(falling, _before(falling), np.arange(p.shape[1]), share, p.shape[1])
        # Tied classes take the score of the first among them.
        scores[:, 1:][falling[:, 1:] == falling[:, :-1]] = 0
        np.put_along_axis(scores, order, np.maximum.accumulate(scores, axis=1), axis=1)
        return scores

    def of(self, p: Floats, labels: Ints, share: Floats) -> Floats:
        own = p[np.arange(len(p)), labels][:, None]
        ahead = np.flatnonzero(p > own)
        rows = ahead // p.shape[1]
        above = np.bincount(rows, _summable(p.take(ahead)), len(p)).astype(np.float64)[:, None]
        count = np.bincount(rows, minlength=len(p))[:, None]
        return self._value(own, above, count, share, p.shape[1])[:, 0]

    def cutoffs(self, p: Floats, thresholds: Floats, share: Floats) -> Floats:
        # A running sum of every class would cost as much as the sort. Plain sums of runs of
        # classes find the run in which a set ends, and only that one is summed class by class.
        rising, classes = np.sort(p, axis=1), p.shape[1]
        falling, rows = rising[:, ::-1], np.arange(len(p))[:, None]
        if classes <= 2 * RUN:
            falling = np.asfortranarray(falling)
            scores = self._value(falling, _before(falling), np.arange(classes), share, classes)
            sizes = np.less_equal(scores[..., None], thresholds[:, None], order="F").sum(axis=1)
            return np.where(sizes > 0, falling[rows, sizes - 1], np.inf)
        starts = np.arange(0, classes, RUN)
        runs = _summable(rising)[:, classes - starts[-1] :].reshape(len(p), -1, RUN) @ np.ones(RUN)
        above = np.zeros((len(p), len(starts)))
        np.cumsum(runs[:, ::-1], axis=1, out=above[:, 1:])
        firsts = self._value(falling[:, ::RUN], above.copy(), starts, share, classes)
        cutoffs = []
        for threshold in thresholds.T[..., None]:
            run = np.count_nonzero(firsts[:, 1:] <= threshold, axis=1, keepdims=True)
            places = run * RUN + np.arange(RUN)
            own = rising.take((rows + 1) * classes - 1 - np.minimum(places, classes - 1))
            scores = self._value(own, above[rows, run] + _before(own), places, share, classes)
            cutoffs.append(np.where(scores <= threshold, own, np.inf).min(axis=1))
        return np.stack(cutoffs, axis=1)

    def _value(
        self, own: Floats, above: Floats, ahead: Ints, share: Floats, classes: int
    ) -> Floats:
        if self.inclusive or share.any():
            above += _summable(own) * (1.0 if self.inclusive else share[:, None])
        above += self._penalty(ahead)
        if own.min() == 0:
            above[own == 0] = 2 + self._penalty(classes)
        return above

    def _penalty(self, ahead: Any) -> Any:
        return 0.0


@dataclass(frozen=True)
class RAPS(APS, Stored):
    """`APS` plus ``penalty * max(0, rank of y - k)``, which keeps long tails out of the sets."""

    penalty: float = 0.01
    k: int = 2

    def __post_init__(self) -> None:
        as_count(self.k, "k", minimum=0)
        if not 0 <= self.penalty < np.inf:
            raise InputError(f"penalty must be 0 or more, not {self.penalty!r}.", field="penalty")

    def _penalty(self, ahead: Any) -> Any:
        return self.penalty * np.maximum(0, ahead + 1 - self.k)


@dataclass(frozen=True)
class TopK(Score):
    """The number of classes more probable than y, so that every set has the same size.

    Classes that tie are in or out together, and those of probability 0 score above every other.
    """

    lowest: ClassVar[float] = 0.0

    def every(self, p: Floats, share: Floats) -> Floats:
        order = np.argsort(-p, axis=1)
        falling = np.take_along_axis(p, order, axis=1)
        ahead = (np.diff(falling, prepend=np.inf) < 0) * np.arange(p.shape[1])
        scores = np.empty(p.shape)
        np.put_along_axis(scores, order, np.maximum.accumulate(ahead, axis=1), axis=1)
        return np.where(p > 0, scores, p.shape[1])

    def of(self, p: Floats, labels: Ints, share: Floats) -> Floats:
        own = p[np.arange(len(p)), labels]
        return np.where(own > 0, np.count_nonzero(p > own[:, None], axis=1), float(p.shape[1]))

    def cutoffs(self, p: Floats, thresholds: Floats, share: Floats) -> Floats:
        classes = p.shape[1]
        places = classes - 1 - thresholds.clip(0, classes - 1).astype(np.intp)
        least = np.sort(p, axis=1)[np.arange(len(p))[:, None], places].clip(np.nextafter(0, 1))
        return np.where(thresholds < 0, np.inf, np.where(thresholds < classes, least, 0.0))


@dataclass(frozen=True)
class OwnScore(Score):
    """A user's function from probabilities (m, K) to scores (m, K), with its answers checked."""

    score: Callable[[Floats], Any]

    def every(self, p: Floats, share: Floats) -> Floats:
        scores = np.asarray(self.score(p), dtype=np.float64)
        if scores.shape != p.shape:
            raise InputError(
                f"The score has shape {scores.shape}, the probabilities {p.shape}.", field="score"
            )
        if np.isnan(scores.min()):
            row = p[np.isnan(scores).any(axis=1).argmax()]
            raise InputError(
                f"The score is missing (NaN) for the probabilities {listed(row.tolist())}.",
                "Make it defined for every probability, 0 included. It may be infinite.",
                field="score",
            )
        return scores


BY_NAME: dict[str, Score] = {
    "lac": LAC(),
    "aps": APS(),
    "aps_inclusive": APS(inclusive=True),
    "raps": RAPS(),
    "top_k": TopK(),
}


def as_score(score: Any, randomized: bool) -> Score:
    """A score from its name, a built-in object, or a function of the probabilities."""
    if isinstance(score, str) and score in BY_NAME:
        score = BY_NAME[score]
    elif callable(score) and not isinstance(score, type):
        score = OwnScore(score)
    if not isinstance(score, Score):
        raise InputError(
            f"score must be one of {listed(list(BY_NAME))}, or a function from probabilities (n, "
            f"K) to scores (n, K); not {score!r}.",
            field="score",
        )
    if randomized and not score.takes_share:
        raise InputError(
            "randomized=True adds a random share of p_y.",
            "Use score 'aps' or 'raps'.",
            field="randomized",
            settings={"score": "aps"},
        )
    return score


def _before(falling: Floats) -> Floats:
    """The total probability to the left of each class."""
    if falling.shape[1] <= 2 * RUN:  # along short rows, a matrix product is several times faster
        return _summable(falling) @ EARLIER[: falling.shape[1], : falling.shape[1]]
    above = np.zeros(falling.shape)
    np.cumsum(_summable(falling[:, :-1]), axis=1, out=above[:, 1:])
    return above


def _summable(p: Floats) -> Floats:
    """`p` rounded to multiples of 2**-52, whose sums below 2 are exact in any order."""
    rounded = p + 1.0
    rounded -= 1.0
    return rounded
