"""Mondrian weightings: weight 1 within a group, and 0 outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Ints
from bqcp.inputs.labels import as_labels, encode, group_codes
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting, required
from bqcp.weighting.weights import Batch, GroupWeights, Partition, Weights


@dataclass(frozen=True)
class Groups(Weighting):
    """Calibrate each group on its own rows, so that coverage holds within every group.

    `context` is one label for each row. A group that is too small, or unseen in calibration, gets
    an infinite threshold and a warning that names it.

    >>> from bqcp import ConformalRegressor
    >>> reg = ConformalRegressor(weighting=Groups())
    >>> reg = reg.calibrate([0] * 6, [1, 2, 3, 10, 20, 30], context=list("aaabbb"))
    >>> reg.predict_interval([0, 0], alpha=0.25, context=["b", "a"]).tolist()
    [[-30.0, 30.0], [-3.0, 3.0]]
    """

    averages_over = "its group"
    assumes = (
        "Within each group, new rows come from the same distribution as its calibration rows. "
        "The groups' shares may change."
    )
    entries = "group"

    def read(self, context: Any, X: Any) -> Context:
        return as_labels(required(context, "Groups()", "each row's group"), "context")

    def bind(self, rows: CalibrationRows) -> Weigher:
        return GroupWeigher(self, rows)


class GroupWeigher(Weigher):
    def __init__(self, weighting: Weighting, rows: CalibrationRows) -> None:
        super().__init__(weighting, rows)
        codes, labels = group_codes(rows.context, "context")
        self.groups, self.partition = codes, Partition(codes, tuple(labels))
        self.positions = {label: code for code, label in enumerate(labels)}

    def weights(self, context: Context | None, confident: bool) -> Weights:
        if context is None:
            return GroupWeights(
                self.partition, np.arange(len(self.positions)), self.partition.labels
            )
        codes = encode(context, self.positions, "context")
        return GroupWeights(self.partition, codes, tuple(context.tolist()))

    def group_labels(self, context: Context) -> Context:
        return context

    def jobs(self, context: Context) -> list[Ints | slice]:
        return [slice(None)]

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        codes = encode(context, self.positions, "context")
        if len(codes) * 16 < len(self.positions):  # then most groups need no answer
            yield Batch(slice(None), GroupWeights(self.partition, codes))
        else:
            yield Batch(slice(None), GroupWeights(self.partition), codes)
