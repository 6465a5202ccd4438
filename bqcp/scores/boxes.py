"""One score for several outputs: the largest of their scores, each over its own scale.

No rows are set aside for the scales. Full conformal prediction would take each scale from the
calibration rows and the test row together, as the POWER-th root of a sum of powers. Leaving the
test row out of that sum can only raise a calibration row's score, and solving for the test row's
score then leaves each calibration row out of its own scale. So on average the box covers at least
as often as the full conformal one. A smaller scale would lower a negative score, so that takes
the mean power of the other rows or of all, whichever is larger. A negative threshold has no proof.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats
from bqcp.inputs.errors import InputError
from bqcp.storage.objects import Stored

POWER = 3
"""A high power follows the tails, where the sides of a box lie."""


@dataclass(frozen=True, eq=False)
class Box(Stored):
    """Tables of scores are (n, d), with NaN where an output was not observed."""

    scales: Floats
    alone: Floats
    """Each calibration row's score for each output."""
    joint: Floats
    """Each calibration row's score under the scales of the other rows."""

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        sizes = np.abs(np.where(np.isfinite(scores), scores, 0))
        largest, seen = sizes.max(axis=0), np.count_nonzero(~np.isnan(scores), axis=0)
        if not seen.all():
            raise InputError(
                f"Output {seen.argmin()} of y is masked in every row that calibrates.",
                "Leave it out, or add rows that have it.",
                field="y",
            )
        powers = (sizes / np.where(largest > 0, largest, 1)) ** POWER
        total = powers.sum(axis=0)

        def scale(sums: Floats) -> Any:
            return largest * (sums / seen) ** (1 / POWER)

        own_scales = scale(total - powers)
        if (negative := scores < 0).any():
            means = np.maximum((total - powers) * (seen / np.maximum(seen - 1, 1)), total)
            own_scales = np.where(negative, scale(means), own_scales)
        return cls(scale(total), scores, _largest_ratio(scores, own_scales))

    def scores(self, scores: Floats) -> Floats:
        return _largest_ratio(scores, self.scales)

    def thresholds(self, joint: Floats, output: int) -> Floats:
        """One output's thresholds, from those of the box."""
        return joint * np.where(np.isfinite(joint), self.scales[output], 1.0)


def _largest_ratio(scores: Floats, scales: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(scores == 0, 0, scores / scales)
        # Multiplied back, a ratio must reach its score, or rounding would leave y outside.
        ratios = np.where(ratios * scales < scores, np.nextafter(ratios, np.inf), ratios)
    return np.asarray(np.fmax.reduce(ratios, axis=1))
