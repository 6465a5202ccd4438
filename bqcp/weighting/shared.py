"""Weightings under which only the test point's own weight varies from row to row."""

from collections.abc import Iterator

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.posterior.base import Terms
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.weights import relative_test_weight
from bqcp.posterior.posterior import Posterior
from bqcp.weighting.base import Batch, BoundWeighting, Calibration, Context


class SharedWeights(BoundWeighting):
    """The calibration weights are summed once; a test row then costs a bisection."""

    def __init__(self, calibration: Calibration, weights: Floats) -> None:
        self.template = Posterior(calibration.scores, weights, law=calibration.law)
        self.scale = weights.max()

    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        """Each row's weight, on the scale of the calibration weights; shape () without context."""
        raise NotImplementedError

    def kind(self, confident: bool) -> Kind:
        return "approximate"

    def posterior(self, context: Context | None, confident: bool) -> Posterior:
        return self._with_test_weights(self.test_weights(context, confident), confident)

    def jobs(self, context: Context) -> list[Ints | slice]:
        return list(row_blocks(len(context), cells=2**17))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        distinct, index = np.unique(self.test_weights(context, confident), return_inverse=True)
        yield Batch(slice(None), self._with_test_weights(distinct, confident), index)

    def _with_test_weights(self, weights: Floats, confident: bool) -> Posterior:
        copies = np.zeros(weights.size, dtype=np.intp)
        return Posterior.assemble(
            self.template.candidates.take(copies),
            Terms(self.template.law, self.kind(confident)),
            self.template.weighted.tails.take(copies),
            relative_test_weight(weights, self.scale),
            single=weights.ndim == 0,
        )
