"""Which ends of an interval are calibrated, and the range that it must keep to."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from bqcp.inputs.arrays import Floats, as_floats, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.scores.intervals import covering_scores
from bqcp.scores.regression import Pair, Score
from bqcp.storage.objects import Stored

Side: TypeAlias = Literal["both", "upper", "lower", "equal_tails"]


@dataclass(frozen=True, eq=False)
class Derived(Score):
    """A score that is made from the two ends of another."""

    score: Score
    lowest = -np.inf

    def require_defined(self, y: Floats) -> None:
        self.score.require_defined(y)

    def point(self, predictions: Floats) -> Floats:
        return self.score.point(predictions)


@dataclass(frozen=True, eq=False)
class OneSided(Derived):
    """The signed score of one end. The other end is infinite."""

    upper: bool

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        (below, above), never = self.score.excess(predictions, y), np.full(len(y), -np.inf)
        return (never, above) if self.upper else (below, never)

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        lower, upper = self.score.ends(predictions, below, above)
        infinite = np.full(len(predictions), np.inf)
        return (-infinite, upper) if self.upper else (lower, infinite)


@dataclass(frozen=True, eq=False)
class TailScores(Stored):
    """The calibration rows' signed scores for the lower and the upper end, each in rising order."""

    below: Floats
    above: Floats

    @classmethod
    def fit(cls, score: Score, predictions: Floats, y: Floats) -> tuple[Self, Floats]:
        """The tails, and each row's score among them: minus its depth from the nearer end.

        If b gaps may be missed, the threshold is the b-th highest score, and each end can spare
        b // 2. So the rows at the upper end count as one place further out, and the last is +inf.
        """
        below, above = (covering_scores(one, predictions, y) for one in each_end(score))
        places = [len(y) - one.argsort(kind="stable").argsort() for one in (below, above)]
        return cls(np.sort(below), np.sort(above)), _at_depth(np.minimum(places[0], places[1] - 1))


@dataclass(frozen=True, eq=False)
class EqualTails(Derived):
    """At the threshold -j, each end has the j-th highest of the calibration scores for that end.

    Both ends are order statistics, so the interval is a run of gaps, as Wilks's tolerance interval
    is. One posterior therefore describes its coverage, and alpha need not be split beforehand.
    """

    tails: TailScores

    def excess(self, predictions: Floats, y: Floats) -> Pair:
        below, above = self.score.excess(predictions, y)
        rows = len(self.tails.below)
        return (
            _at_depth(rows - self.tails.below.searchsorted(below)),
            _at_depth(rows - self.tails.above.searchsorted(above)),
        )

    def ends(self, predictions: Floats, below: Floats, above: Floats) -> Pair:
        corrections = _highest(self.tails.below, -below), _highest(self.tails.above, -above)
        lower, upper = self.score.ends(predictions, *corrections)
        return lower, np.maximum(lower, upper)


def each_end(score: Score) -> tuple[OneSided, OneSided]:
    return OneSided(score, upper=False), OneSided(score, upper=True)


def on_side(score: Score, side: Side, tails: TailScores | None = None) -> Score:
    """`score` for these ends. For equal tails it stays as it is until `tails` are known."""
    if not isinstance(side, str) or side not in get_args(Side):
        raise InputError(
            f"side must be one of {listed(get_args(Side))}, not {side!r}.", field="side"
        )
    if side in ("upper", "lower"):
        return OneSided(score, upper=side == "upper")
    return score if tails is None else EqualTails(score, tails)


def as_bounds(bounds: Any, outputs: int) -> Floats:
    """The lowest and the highest value of each output, (outputs, 2)."""
    form = "bounds must be (lowest, highest), each a number, None, or a number for each output"
    if isinstance(bounds, str) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise InputError(f"{form}; not {bounds!r}.", field="bounds")
    ends = [
        as_floats(default if end is None else end, "bounds", allow_infinite=True)
        for end, default in zip(bounds, (-np.inf, np.inf), strict=True)
    ]
    if any(end.shape not in ((), (outputs,)) for end in ends):
        raise InputError(f"{form}. y has {outputs}, and bounds is {bounds!r}.", field="bounds")
    if not (ends[0] < ends[1]).all():
        raise InputError(
            f"The lowest value in bounds must be below the highest, not {bounds!r}.", field="bounds"
        )
    return np.column_stack([np.broadcast_to(end, outputs) for end in ends])


def require_within(y: Floats, bounds: Floats) -> None:
    """No interval could hold a y beyond its `bounds`, whatever its score said."""
    beyond = (y < bounds[:, 0]) | (y > bounds[:, 1])
    remedy = "Correct it, or widen bounds to every value that y can have."
    require(~beyond, y, "y", "is outside bounds", remedy, settings={"bounds": None})


def _at_depth(depth: Any) -> Floats:
    return np.where(depth > 0, -depth, np.inf)


def _highest(ascending: Floats, depth: Floats) -> Floats:
    places = np.ceil(depth).clip(0, len(ascending)).astype(np.intp)
    return np.where(places > 0, ascending[-places], np.inf)
