"""Coverage in service, outcome by outcome."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from bqcp.inputs.errors import InputError
from bqcp.inputs.text import percent
from bqcp.online.monitor import CoverageMonitor
from bqcp.online.service import OnlineConformal
from bqcp.plots import style


def coverage_stream(
    source: CoverageMonitor | OnlineConformal, prob: float = 0.95, *, ax: Axes | None = None
) -> Axes:
    """A monitor's rolling coverage in its predictive band, with its alarms and recalibrations.

    A strip on top marks the windows that held an infinite interval. For a `GroupMonitor`, pass
    one group's: ``monitors["north"]``.
    """
    monitor: Any = getattr(source, "monitor", source)
    if not hasattr(monitor, "history"):
        raise InputError(
            "source must be a CoverageMonitor or an OnlineConformal, not a "
            f"{type(source).__name__}.",
            "For groups, plot each monitors[label].",
            field="source",
        )
    history = monitor.history(prob)
    if history.empty:
        raise InputError("The monitor has seen no outcomes.", "Call update first.")
    ax = style.styled(ax, "outcomes", f"coverage of the last {monitor.window:,}")
    ax.plot(history.coverage, color=style.BLUE, linewidth=1.3, label="observed")
    kind = monitor.law.kind
    band = f"{percent(prob)} band" + ("" if kind == "exact" else f" ({kind})")
    ax.fill_between(
        history.index, history.lower, history.upper, color=style.BLUE, label=band, **style.BAND
    )
    upright = ax.get_xaxis_transform()
    if monitor.alarms:
        ax.vlines(monitor.alarms, 0, 1, color=style.RED, label="alarm", transform=upright)
    if times := [event.at for event in monitor.recalibrations if event.at]:
        # A few lines show where the band changes; many would hide it, and shrink to a rug.
        few = len(times) <= 10
        top = 1 if few else 0.03
        ax.vlines(
            times,
            0,
            top,
            style.GREEN,
            "--" if few else "-",
            label="recalibration",
            transform=upright,
        )
    if (unbounded := np.isinf(history.mean_size)).any():
        # Infinite intervals always cover, and must not pass for good coverage.
        strip = {"where": unbounded, "step": "pre", "transform": upright, "linewidth": 0}
        ax.fill_between(history.index, 0.97, 1, **strip, **style.INFINITE)

    # A window that is nearly empty swings from 0 to 1, and should not set the scale.
    settled = history.loc[min(monitor.window, monitor.seen) // 4 :, ["coverage", "lower", "upper"]]
    low, high = settled.min(axis=None), settled.max(axis=None)
    margin = 0.08 * max(high - low, 0.01)
    ax.set(xlim=(0, monitor.seen), ylim=(low - margin, min(high + margin, 1 + margin / 4)))
    ax.locator_params(axis="x", integer=True, nbins=6)
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if monitor.seen >= 1e5 else "{x:,.10g}")
    style.in_percent(ax.yaxis)
    style.legend(ax, columns=4)
    return ax
