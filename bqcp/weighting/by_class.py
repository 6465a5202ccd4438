"""Class-conditional sets: each candidate class is calibrated on its own rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.errors import InputError
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.weights import GroupWeights, Partition, Weights


@dataclass(frozen=True)
class ByClass(Weighting):
    """Calibrate each class on its own rows, so that coverage holds for every true class.

    It takes no `context`. A class with too few rows is in every set, and a warning names it.
    """

    averages_over = "its class"
    assumes = (
        "Within each class, new rows come from the same distribution as its calibration rows. "
        "The classes' shares may change."
    )
    entries = "class"
    by_label = True

    def read(self, context: Any, X: Any) -> None:
        if context is not None:
            raise InputError(
                "ByClass() groups rows by their label, so it takes no context.", field="context"
            )

    def bind(self, rows: CalibrationRows) -> Weigher:
        return ClassWeigher(self, rows)


class ClassWeigher(Weigher):
    def __init__(self, weighting: Weighting, rows: CalibrationRows) -> None:
        super().__init__(weighting, rows)
        partition = Partition(rows.context, rows.classes)
        self.classes = GroupWeights(partition, np.arange(len(rows.classes)), rows.classes)

    def weights(self, context: Context | None, confident: bool) -> Weights:
        return self.classes
