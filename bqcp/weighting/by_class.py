"""Class-conditional sets: each candidate class is calibrated on its own rows."""

from dataclasses import dataclass

import numpy as np

from bqcp.inputs.arrays import as_count
from bqcp.posterior.planning import required_calibration_size
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.weights import GroupWeights, Partition, Weights

ASSUMES = (
    "Within each class, new rows come from the same distribution as its calibration rows. "
    "The classes' shares may change."
)


@dataclass(frozen=True)
class ByClass(Weighting):
    """Calibrate each class on its own rows, so that coverage holds for every true class.

    It takes no `context`. A class with too few rows is in every set, and a warning names it.

    Parameters
    ----------
    pool : bool or int
        Let the classes that are too rare for a threshold at the level asked for share one; a
        number pools those with fewer rows than that. If the pool is too small, the next rarest
        join it. Coverage then holds, approximately, on average over the pooled classes.

    Examples
    --------
    >>> from bqcp import ConformalClassifier
    >>> p = np.random.default_rng(0).dirichlet([1] * 4, 110)
    >>> clf = ConformalClassifier(score="lac", weighting=ByClass(pool=True), allow_empty=True)
    >>> clf.calibrate(p, [0] * 50 + [1] * 50 + [2] * 5 + [3] * 5).threshold().round(2)
    array([0.98, 0.98, 0.92, 0.92])
    """

    pool: bool | int = False

    entries = "class"
    by_label = True

    def __post_init__(self) -> None:
        if not isinstance(self.pool, bool):
            as_count(self.pool, "pool")
        over, assumes = "its class", ASSUMES
        if self.pool:
            over += " or, for a rare class, the pool of them"
            assumes += " A rare class has the figures of its pool, and may itself fare worse."
        vars(self).update(averages_over=over, assumes=assumes)

    def needing(self, rows: int) -> Weighting:
        return ByClass(rows) if self.pool is True else self

    def bind(self, rows: CalibrationRows) -> Weigher:
        fewest = required_calibration_size(0.1) if self.pool is True else int(self.pool)
        return ClassWeigher(self, rows, fewest)


class ClassWeigher(Weigher):
    def __init__(self, weighting: Weighting, rows: CalibrationRows, fewest: int) -> None:
        super().__init__(weighting, rows)
        counts = np.bincount(rows.context, minlength=len(rows.classes))
        groups, pooled = np.arange(len(counts)), np.flatnonzero(counts < fewest)
        if len(pooled):
            rarest = np.argsort(counts, kind="stable")
            enough = np.searchsorted(np.cumsum(counts[rarest]), fewest) + 1
            groups[rarest[: max(len(pooled), int(enough))]] = rarest[0]
        self.groups = groups[rows.context]
        partition = Partition(self.groups, rows.classes)
        self.classes = GroupWeights(
            partition, groups, rows.classes, "approximate" if len(pooled) else None
        )

    def weights(self, context: Context | None, confident: bool) -> Weights:
        return self.classes
