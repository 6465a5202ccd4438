"""Adaptive conformal inference (Gibbs and Candès, 2021): steer the level by the misses."""

from dataclasses import dataclass, field

import numpy as np

from bqcp.inputs.arrays import Bools, Floats


@dataclass
class AdaptiveLevel:
    """A level that moves by ``step * (alpha - miss)`` at each outcome, where miss is 0 or 1.

    It has no floor: at 0 or below, predictions must cover everything.
    """

    alpha: float
    step: float
    value: float = field(init=False)
    ceiling: float = 1.0

    def __post_init__(self) -> None:
        self.value = self.alpha

    def limit_to(self, scores: Floats) -> None:
        """Stop at the level whose threshold is the lowest of these calibration scores.

        A higher one changes no prediction, and would have to be worked off after the next shift.
        """
        above = int(np.count_nonzero(scores > scores.min()))
        self.ceiling = max(self.alpha, (above + 1) / (len(scores) + 1))
        self.value = min(self.value, self.ceiling)

    def update(self, hits: Bools) -> None:
        if not self.step:
            return
        value, rise, fall = self.value, self.step * self.alpha, self.step * (1 - self.alpha)
        for hit in hits.tolist():
            value = min(value + rise, self.ceiling) if hit else value - fall
        self.value = value
