"""Mondrian weightings: weight 1 within a group, and 0 outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Ints
from bqcp.inputs.labels import as_labels, encode, sorted_codes
from bqcp.posterior.base import Terms
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.posterior import Posterior
from bqcp.weighting.base import Batch, BoundWeighting, Calibration, Context, required


@dataclass(frozen=True)
class Groups:
    """Calibrate each group on its own rows, so that coverage holds within every group.

    `context` is one label for each row. A group that is too small, or unseen in calibration, gets
    an infinite threshold and a warning that names it.

    >>> from bqcp import ConformalRegressor
    >>> reg = ConformalRegressor(weighting=Groups())
    >>> reg = reg.calibrate([0] * 6, [1, 2, 3, 10, 20, 30], context=list("aaabbb"))
    >>> reg.predict_interval([0, 0], alpha=0.25, context=["b", "a"]).tolist()
    [[-30.0, 30.0], [-3.0, 3.0]]
    """

    def read(self, context: Any, X: Any) -> Context:
        return as_labels(required(context, "Groups()", "each row's group"), "context")

    def bind(self, calibration: Calibration) -> BoundWeighting:
        return BoundGroups(calibration)


@dataclass(frozen=True)
class ByClass:
    """Calibrate each class on its own rows, so that coverage holds for every true class.

    It takes no `context`. A class with too few rows is in every set, and a warning names it.
    """


class BoundGroups(BoundWeighting):
    coverage_of = "its group"

    def __init__(self, calibration: Calibration) -> None:
        codes, labels = sorted_codes(calibration.context, "context")
        self.positions = {label: code for code, label in enumerate(labels)}
        # Unseen labels get the code -1, which picks a last group that is empty.
        order = SortedScores.grouped(calibration.scores, codes, len(labels) + 1)
        self.groups = Posterior.assemble(order, Terms(labels=(*labels, None)))

    def posterior(self, context: Context | None, confident: bool) -> Posterior:
        if context is None:
            return self.groups[:-1]
        order = self.groups.candidates.take(encode(context, self.positions, "context"))
        return Posterior.assemble(order, Terms(labels=tuple(context.tolist())))

    def jobs(self, context: Context) -> list[Ints | slice]:
        return [slice(None)]

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        codes = encode(context, self.positions, "context")
        if len(codes) * 16 < len(self.positions):
            few = Posterior.assemble(
                self.groups.candidates.take(codes), Terms(kind=self.groups.kind)
            )
            yield Batch(slice(None), few)
        else:
            yield Batch(slice(None), self.groups, codes)

    def shortage(self, context: Context, rows: Ints, alpha: float, confidence: float | None) -> Any:
        short = self.posterior(context[rows], confident=False)
        return short.shortage(np.arange(len(rows)), alpha, confidence)
