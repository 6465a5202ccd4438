"""How the law of coverage narrows as the calibration set grows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from bqcp.inputs.arrays import as_count
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.series import Series, once
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.terms import Terms


def calibration_fan(
    alpha: float = 0.1,
    confidence: float = 0.95,
    *,
    n: int | None = None,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """Realized coverage against the number of calibration points. It needs no data.

    Coverage is above the fan's lower edge with probability `confidence`, and below its upper edge
    with the same. The inner band holds the middle half. `n` marks the size that you have.

    >>> import bqcp
    >>> ax = bqcp.plots.calibration_fan(0.1, n=200)
    """
    alpha, confidence = as_fraction(alpha, "alpha"), as_fraction(confidence, "confidence")
    fewest, marked = required_calibration_size(alpha), 1 if n is None else as_count(n, "n")
    least = max(fewest + 1, marked // 100)
    # Just where the rank steps, coverage is at its weakest, and the sawtooth does not show.
    steps = np.unique(np.geomspace(alpha * least, alpha * least * 1000, 100).round())
    sizes = np.ceil(steps / alpha - 1e-9).astype(np.intp) - 1
    # The law depends on the number of scores alone, so one stand-in score serves every size.
    batch = Posterior.assemble(SortedScores(np.zeros(1), 0 * sizes, sizes), Terms(kind="exact"))
    law = batch.coverage(alpha)

    ax = style.styled(ax, "calibration points", "realized coverage")
    series = Series(ax, label, keywords)
    for tail in (1 - confidence, 0.25):
        ax.fill_between(sizes, law.ppf(tail), law.ppf(1 - tail), color=series.color, **style.BAND)
    name = series.name(f"split conformal, {percent(confidence)} bound")
    ax.plot(sizes, law.ppf(1 - confidence), **series.marks(name, **style.MEAN_RULE))
    style.target(ax, 1 - alpha, upright=False)
    if n is not None:
        ax.axvline(
            n, color=series.color_or(style.ORANGE), lw=1.8, ls="-.", label=once(ax, f"n = {n:,}")
        )
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax
