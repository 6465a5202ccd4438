"""A density ratio clipped at B, and the share of the target population that this cuts off.

A calibration set often has none of the rows whose ratio is largest, and its weights cannot show
that. Unlabelled target rows can: one with the ratio w keeps the share B / w of its mass.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints
from bqcp.posterior.masses.unseen import Unseen
from bqcp.storage.objects import Stored

MOST_CANDIDATES = 512


@dataclass(frozen=True, eq=False)
class TargetRatios(Stored):
    """The ratios of unlabelled target rows, rising. Nothing else of those rows is kept."""

    ratios: Floats

    @classmethod
    def of(cls, ratios: Floats) -> Self:
        return cls(np.sort(ratios))

    def beyond(self, clip: Floats | float) -> Unseen:
        """The mean of ``max(0, 1 - clip / w)``, with one more row that is cut off whole."""
        kept, rows = np.searchsorted(self.ratios, clip, side="right"), len(self.ratios) + 1
        clip = clip / self._scale
        inverse, inverse_squared = (sums[kept] for sums in self._inverse_sums)
        share = (rows - kept - clip * inverse) / rows
        squares = (rows - kept - clip * (2 * inverse - clip * inverse_squared)) / rows
        return Unseen(np.minimum(share, 1 - 1e-9), np.maximum(squares - share**2, 0) / rows)

    def best_clip(self, weights: Floats) -> float:
        """The clip that costs the least coverage, for calibration rows with these rising ratios.

        It looks at no score and no level, so thresholds nest. The cost is the share cut off, twice
        that of the test weight, and 1.3 standard deviations of coverage at 90%.
        """
        from_top = np.geomspace(1, len(self.ratios), min(MOST_CANDIDATES, 2 * len(self.ratios)))
        clips = self.ratios[-np.unique(from_top.round().astype(np.intp))]
        if not len(clips := clips[clips > self._scale * 1e-100]):
            return float(weights[-1]) or 1.0
        below = np.searchsorted(weights, clips)
        small, level = weights[: below.max()] / self._scale, clips / self._scale
        total, squares = (
            np.append(0, np.cumsum(small**power))[below] + (len(weights) - below + 1) * level**power
            for power in (1, 2)
        )
        unseen = self.beyond(clips)
        deviation = np.sqrt(0.09 * squares / total**2 + unseen.variance)
        return float(clips[np.argmin(unseen.share + 2 * level / total + 1.3 * deviation)])

    @property
    def _scale(self) -> float:
        return float(self.ratios[-1]) or 1.0

    @cached_property
    def _inverse_sums(self) -> list[Floats]:
        """The sums of 1 / w and of its square, from each row to the last."""
        inverse = 1 / np.maximum(self.ratios[::-1] / self._scale, 1e-100)
        return [np.append(0, np.cumsum(inverse**power))[::-1] for power in (1, 2)]


@dataclass(frozen=True, eq=False)
class CutOff:
    """What a ratio lacks, for a weighting that multiplies it.

    The target's rows show how much is cut off, but not where. So each group or place is charged
    as if all of it lay there.
    """

    unseen: Unseen
    ratios: Floats
    """Of the calibration rows, clipped."""
    weights: Floats
    """The ratios, times any decay."""
    gap: float
    """The weight of the heaviest row that may be missing, unless that is the test weight."""

    def among(self, rows: Ints | slice, near: Floats) -> Unseen:
        """For entries that count these `rows` as far as they are `near`, which is from 0 to 1."""
        unseen = self.unseen.within(near @ self.ratios[rows] / self._total)
        return unseen.with_gap(self.gap, near @ self.weights[rows]) if self.gap else unseen

    @cached_property
    def _total(self) -> float:
        return float(self.ratios.sum()) or 1.0
