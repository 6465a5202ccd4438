"""From a drawing to an address that holds its SVG.

matplotlib's settings belong to the whole process, so changing them even for a moment would show in
other threads' plots. They are never touched: the page's look is set on the figure's own parts.
"""

import base64
import io
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, ScalarFormatter

from bqcp.plots import style

SIZE = (4.1, 3.0)
"""In inches: narrow enough that the labels can be read on a phone."""
LETTERS_ACROSS = 42
FONT = {"family": "DejaVu Sans", "size": 9.5, "color": style.INK, "usetex": False}


def as_address(draw: Callable[..., Any]) -> str:
    figure, svg = Figure(SIZE, facecolor="white", layout="constrained"), io.StringIO()
    ax = figure.add_subplot(facecolor="white")
    ax.set_prop_cycle(color=[style.BLUE, style.RED, style.GREEN])
    draw(ax=ax)
    for one in figure.findobj(Axes):
        one.grid(False)
        _in_full(one.xaxis)
        _in_full(one.yaxis)
    _thin_ticks(ax)
    for text in figure.findobj(Text):
        text.set(**FONT)
    plain = {"Date": None, "Creator": None}
    figure.savefig(svg, format="svg", dpi=200, facecolor="white", metadata=plain)
    return "data:image/svg+xml;base64," + base64.b64encode(_renumbered(svg.getvalue())).decode()


def _in_full(axis: Axis) -> None:
    """Label ticks as 250,000, with no factor or offset in a corner that a reader could miss."""

    def text(value: float, _: Any) -> str:
        low, high = axis.get_view_interval()
        value = 0 if abs(value) < 1e-9 * abs(high - low) else value
        return f"{value:,.12g}".replace("-", "\N{MINUS SIGN}")

    if isinstance(axis.get_major_formatter(), ScalarFormatter):
        axis.set_major_formatter(FuncFormatter(text))


def _thin_ticks(ax: Axes) -> None:
    """Keep every second or third label of the x axis, if all do not fit side by side."""
    ax.apply_aspect()
    low, high = sorted(ax.get_xlim())
    ticks = [tick for tick in ax.xaxis.get_majorticklocs() if low <= tick <= high]
    if len(ticks) < 2:
        return
    labels = ax.xaxis.get_major_formatter().format_ticks(ticks)
    room = LETTERS_ACROSS * (0.7 if ax.child_axes and ax.collections else 1)
    places = (ax.transScale + ax.transLimits).transform([(tick, 1) for tick in ticks])[:, 0]
    step = math.ceil((max(map(len, labels)) + 2) / (room * np.diff(places).min()))
    needed = next((labels.index(one) for one in ("∞", "0") if one in labels), 0)
    kept = slice(needed % step, None, step)
    ax.set_xticks(ticks[kept], labels[kept])


def _renumbered(svg: str) -> bytes:
    """matplotlib salts its ids at random, and the same report should give the same page."""
    numbers: dict[str, int] = {}

    def renamed(found: re.Match[str]) -> str:
        return f"{found[1]}n{numbers.setdefault(found[2], len(numbers))}"

    return re.sub(r'(id="|#)(\w*[0-9a-f]{10})(?=["\)])', renamed, svg).encode()
