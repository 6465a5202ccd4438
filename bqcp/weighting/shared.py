"""Weightings under which only the test point's own weight varies from row to row."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.tails import SharedTails
from bqcp.posterior.masses.weights import relative_test_weight, rescaled
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.weights import Batch, RowWeights


class SharedWeigher(Weigher):
    """The calibration weights are summed once; a test row then costs a bisection."""

    def __init__(self, weighting: Weighting, rows: CalibrationRows, weights: Floats) -> None:
        super().__init__(weighting, rows)
        self.scale, self.members = weights.max(), rows.ascending(weights)
        self.tails = SharedTails(rescaled(weights[self.members], None, len(weights))[0], 1)

    @abstractmethod
    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        """Each row's weight, on the scale of the calibration weights; shape () without context."""

    def kind(self, confident: bool) -> Kind:
        return "approximate"

    def weights(self, context: Context | None, confident: bool) -> RowWeights:
        one = RowWeights(self.members, self.tails, np.ones(()), self.kind(confident))
        test = self.test_weights(context, confident)
        return one.for_test_weights(relative_test_weight(test, self.scale))

    def jobs(self, context: Context) -> list[Ints | slice]:
        return list(row_blocks(len(context), cells=2**17))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        weights = self.weights(context, confident)
        distinct, index = np.unique(weights.test, return_inverse=True)
        yield Batch(slice(None), weights.for_test_weights(distinct), index)

    def typical(self, context: Context | None) -> Context | None:
        return None if context is None else np.quantile(context, [0.5], method="inverted_cdf")
