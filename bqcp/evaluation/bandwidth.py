"""Choosing a geographic kernel's bandwidth on validation rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bqcp.evaluation.metrics import coverage, interval_score, mean_width
from bqcp.inputs.errors import InputError, collected_warnings
from bqcp.predictors.regressor import ConformalRegressor
from bqcp.weighting.geo import GeoKernel

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_NEIGHBORS = (50, 75, 100, 150, 225, 350, 500, 1000, 2000)
DEFAULT_FACTORS = 2.0 ** np.arange(-3, 3.5, 0.5)


@dataclass(frozen=True, eq=False)
class BandwidthSelection:
    """The regressor, calibrated with the best `kernel`, and each candidate's figures in `table`."""

    regressor: ConformalRegressor
    kernel: GeoKernel
    table: "pd.DataFrame"


def select_bandwidth(
    regressor: ConformalRegressor,
    X: Any,
    y: Any,
    context: Any,
    candidates: Any = None,
    alpha: float = 0.1,
    confidence: float | None = None,
) -> BandwidthSelection:
    """Find the bandwidth with the lowest interval score on validation rows.

    `regressor` is calibrated with a `GeoKernel`, and is left as it is. The validation rows must be
    neither its calibration rows nor the test rows. `candidates` are bandwidths if its kernel has a
    fixed one (by default 1/8 to 8 times that), and otherwise numbers of neighbours (50 to 2,000).

    >>> rng = np.random.default_rng(0)
    >>> places = rng.random((3000, 2))
    >>> f, y = np.zeros(3000), rng.normal(scale=1 + 4 * (places[:, 0] > 0.5))
    >>> reg = ConformalRegressor(weighting=GeoKernel()).calibrate(f[:2000], y[:2000], places[:2000])
    >>> select_bandwidth(reg, f[2000:], y[2000:], places[2000:], [100, 2000]).kernel.neighbors
    100
    """
    import pandas as pd

    kernel = regressor.weighting
    if not hasattr(kernel, "neighbors"):
        raise InputError(f"The regressor's weighting must be a GeoKernel, not {kernel!r}.")
    scores = regressor.conformity_scores(X, y)
    if np.array_equal(scores, regressor.scores_):
        raise InputError("These are the calibration rows.", "Choose on separate validation rows.")
    option = "neighbors" if kernel.bandwidth is None else "bandwidth"
    if candidates is None:
        fixed = kernel.bandwidth
        candidates = DEFAULT_NEIGHBORS if fixed is None else fixed * DEFAULT_FACTORS

    figures = {}
    for value in np.atleast_1d(candidates).tolist():
        trial = regressor.with_weighting(replace(kernel, **{option: value}))
        with collected_warnings():
            intervals = trial.predict_interval(X, alpha, confidence, context)
        figures[value] = (
            interval_score(y, intervals, alpha),
            coverage(y, intervals),
            mean_width(intervals),
        )
    table = pd.DataFrame(
        list(figures.values()),
        index=pd.Index(list(figures), name=option),
        columns=["interval_score", "coverage", "mean_width"],
    )
    if not (table.interval_score < np.inf).any():
        raise InputError("Every candidate gives some infinite interval.", f"Try larger {option}.")
    best = replace(kernel, **{option: list(figures)[table.interval_score.argmin()]})
    return BandwidthSelection(regressor.with_weighting(best), best, table)
