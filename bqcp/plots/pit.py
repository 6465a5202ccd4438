"""Whether predictive distributions are calibrated."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.inputs.arrays import Seed, as_count
from bqcp.inputs.errors import require_able
from bqcp.plots import style
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.distributions.predictive import PredictiveLaw
from bqcp.predictors.distribution import PredictiveDistribution


def pit_histogram(
    distribution: PredictiveDistribution,
    y: Any,
    *,
    bins: int = 10,
    rng: Seed = 0,
    ax: Axes | None = None,
    **bars: Any,
) -> Axes:
    """Where the outcomes `y` fell in their own distributions. Calibrated ones give level bars.

    A U shape means that they are too narrow, a hump too wide, and a slope that they are biased.
    The shading holds each bar with probability 95%, given the luck of both sets of rows, if those
    are independent. Other keywords go to matplotlib's ``stairs``.

    >>> import bqcp
    >>> old, new = np.random.default_rng(0).normal(size=(2, 500))
    >>> reg = bqcp.ConformalRegressor().calibrate(0 * old, old)
    >>> ax = bqcp.plots.pit_histogram(reg.predict_distribution(0 * new), new)
    """
    require_able(distribution, "pit", "distribution", "the result of predict_distribution")
    values, bins = distribution.pit(y, rng).reshape(-1), as_count(bins, "bins", 2)
    counts, edges = np.histogram(values, bins, (0, 1))
    gaps = distribution.calibration.weigher.effective_size
    one_bar = PredictiveLaw(CoverageLaw(gaps / bins, gaps - gaps / bins), len(values))

    ax = style.styled(ax, "predicted probability of at most the outcome", "share of rows")
    if not ax.has_data():
        ends = one_bar.ppf([0.025, 0.975])
        ax.axhspan(*ends, color=style.GREY, label="95% range if calibrated", **style.BAND)
        ax.axhline(1 / bins, **style.TARGET)
    bars = {"label": "test rows", "linewidth": 1.8, **bars}
    ax.stairs(counts / len(values), edges, **bars)
    ax.set_xlim(0, 1)
    ax.set_ylim(0, 1.1 * ax.dataLim.y1)
    for axis in (ax.xaxis, ax.yaxis):
        style.in_percent(axis)
    style.legend(ax)
    return ax
