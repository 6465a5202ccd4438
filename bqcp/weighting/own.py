"""A weighting that the user writes as a function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import require_fits, row_blocks
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.weights import as_weights
from bqcp.posterior.posterior import Posterior
from bqcp.weighting.base import Batch, BoundWeighting, Calibration, Context, Weighting, required


@dataclass(frozen=True)
class OwnWeighting:
    """Wraps ``function(context, calibration_context)``, which predictors accept as `weighting`.

    The function gets both as arrays: a block of m test rows, and the n calibration rows. It returns
    weights (m, n), or a pair of those and the test weights. The default test weight is each row's
    largest weight, which is too low if the test point is far from every calibration row.

    >>> from bqcp import ConformalRegressor
    >>> def window(x, calibration_x):
    ...     return abs(x[:, None] - calibration_x) <= 10, 1.0
    >>> x = np.arange(100)
    >>> reg = ConformalRegressor(weighting=window).calibrate(0 * x, x, context=x)
    >>> reg.predict_interval([0], context=[50])
    array([[-59.,  59.]])
    """

    function: Callable[[Context, Context], Any]

    def read(self, context: Any, X: Any) -> Context:
        return np.atleast_1d(np.asarray(required(context, "Your weighting", "what it looks at")))

    def bind(self, calibration: Calibration) -> BoundWeighting:
        return BoundFunction(self.function, calibration)


class BoundFunction(BoundWeighting):
    coverage_of = "the weighted population"

    def __init__(
        self, function: Callable[[Context, Context], Any], calibration: Calibration
    ) -> None:
        self.function, self.calibration = function, calibration

    def posterior(self, context: Context | None, confident: bool) -> Posterior:
        rows = required(context, "Your weighting", "the rows to give posteriors for")
        shape = (len(rows), len(self.calibration.scores))
        require_fits(
            4 * shape[0] * shape[1], "The weights", "Use predict_frame, which takes blocks."
        )
        answer = self.function(rows, self.calibration.context)
        weights, test_weight = answer if isinstance(answer, tuple) else (answer, None)
        weights = as_weights(weights, "The weighting's answer")
        if weights.shape != shape:
            raise InputError(f"The weighting returned shape {weights.shape}, not {shape}.")
        if test_weight is None:
            largest = weights.max(axis=1)
            test_weight = np.where(largest > 0, largest, 1.0)
        return Posterior(self.calibration.scores, weights, test_weight, self.calibration.law)

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        for rows in row_blocks(len(context), len(self.calibration.scores), 2**21):
            yield Batch(rows, self.posterior(context[rows], confident))


def as_weighting(weighting: Any) -> Weighting:
    """A built-in weighting, or a user's function as one."""
    if isinstance(weighting, type):
        raise InputError(
            "weighting is a class.", f"Pass an instance: {weighting.__name__}().", field="weighting"
        )
    if isinstance(weighting, Weighting):
        return weighting
    if callable(weighting):
        return OwnWeighting(weighting)
    raise InputError(
        "weighting must be Groups(), DensityRatio(...), GeoKernel(...), Decay(...), a function of "
        f"(context, calibration_context), or ByClass() for a classifier; not {weighting!r}.",
        field="weighting",
    )
