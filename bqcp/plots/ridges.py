"""Many posteriors, one above another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.rules import law_under
from bqcp.inputs.arrays import as_count
from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.plots.coverage import curve_of
from bqcp.plots.rows import named_rows
from bqcp.plots.series import Series, once
from bqcp.plots.sources import checked_levels, posterior_of, single
from bqcp.posterior.base import BasePosterior

HEIGHT = 1.25
"""Of each ridge, in rows."""


def ridge(
    sources: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    most: int = 30,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The density of coverage, or risk, for each of many posteriors, each scaled to one height.

    `sources` is a dict from names to posteriors or calibrated predictors, a list of those, a batch,
    or a predictor with groups. The rule is that of `confidence`, and the shading is the HDI, of
    `confidence` or 95%. Of more than `most`, an even selection is drawn, and the axis says so.

    >>> import bqcp
    >>> posteriors = {f"n = {n}": bqcp.Posterior(range(n)) for n in (50, 200, 800)}
    >>> ax = bqcp.plots.ridge(posteriors, label="split conformal")
    >>> ax = bqcp.plots.ridge(posteriors, confidence=0.95, label="confidence 95%", ax=ax)
    """
    names, posteriors, total = _chosen(sources, as_count(most, "most"))
    quantity = posteriors[0].quantity
    if any(one.quantity != quantity for one in posteriors):
        raise InputError("Some sources are about coverage, and some about risk.", field="sources")
    alpha, confidence = checked_levels(posteriors[0], alpha, confidence)
    rules = [law_under(one, alpha, confidence) for one in posteriors]

    is_risk = quantity.name == "risk"
    some = f"{len(names)} of {total:,}" if len(names) < total else ""
    ax = style.styled(ax, "risk" if is_risk else "realized coverage", some)
    series, rows = Series(ax, label, keywords), named_rows(ax, names)
    for row, (threshold, law) in zip(rows, rules, strict=True):
        line, curve = series.marks(label, linewidth=1.2), curve_of(law, confidence or 0.95)
        if threshold == np.inf and curve is None:
            ax.plot(law.mean(), row, "X", color=series.color, label=once(ax, "infinite"))
            continue
        if curve is None:
            ax.plot([law.mean()] * 2, [row, row - HEIGHT], **line)
        else:
            top = row - HEIGHT * np.minimum(curve.density / curve.height, 1)
            ax.plot(curve.x, top, **line)
            ax.fill_between(curve.x, top, row, curve.in_hdi, color=series.color, **style.BAND)
        label = None
    ax.set_ylim(top=-HEIGHT - 0.15)
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=6)
    style.target(ax, quantity.target(alpha))
    if not is_risk:
        style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax


def _chosen(sources: Any, most: int) -> tuple[list[Any], list[BasePosterior], int]:
    """The names and posteriors to draw, and how many there are in all."""
    entries: Any
    names: Any
    if isinstance(sources, Mapping):
        names, entries = list(sources), list(sources.values())
    elif isinstance(sources, list | tuple):
        names, entries = range(len(sources)), sources
    elif (batch := posterior_of(sources)).shape:
        names, entries = batch.labels or range(batch.shape[0]), batch
    else:
        names, entries = [""], [batch]
    if not len(names):
        raise InputError("sources is empty.", field="sources")
    picks = np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(np.intp).tolist()
    posteriors = [single(posterior_of(entries[pick])) for pick in picks]
    return [names[pick] for pick in picks], posteriors, len(names)
