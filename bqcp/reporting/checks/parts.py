"""Coverage or risk within each class, and each range of predictions."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from bqcp.evaluation.shares import clopper_pearson
from bqcp.inputs.text import label
from bqcp.reporting.checks.check import FALSE_DOUBTS, Check, Promise
from bqcp.reporting.checks.conditions import number, round_cuts
from bqcp.reporting.checks.counting import Tally, chance_of_at_least
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.numbers import counted

Way = Literal["classes", "sizes of prediction", "slices"]

SIZE_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
"""The quantiles that part the ranges of predictions. Errors often differ most at the extremes."""
SIZE_SLACK = 0.015
MOST_EXCESS = 0.1
"""A part is badly served if its loss is twice the usual one, or this much above it."""
WORDS: dict[Way, tuple[str, str, str]] = {
    "classes": (
        'for class "{}"',
        "class",
        "calibrate each class on its own rows, with ByClass (--by-class)",
    ),
    "sizes of prediction": (
        "where the prediction is {}",
        "range",
        'use a score whose width varies, such as "adaptive" or "cqr"',
    ),
    "slices": (
        'in the slice "{}"',
        "slice",
        "calibrate such rows apart, with Groups (--group), or use a score that knows they are "
        "harder",
    ),
}


@dataclass(frozen=True)
class Part:
    """Some rows, and the posterior of their coverage or risk under the mean rule."""

    label: Any
    n: int
    covered: int | None
    """None for risk, and for weighted rows."""
    n_eff: float
    value: float
    mean: float
    std: float
    interval: tuple[float, float]
    p_value: float
    """Of so large a loss, if these rows were like the others."""
    weak: bool


@dataclass(frozen=True)
class Parts:
    way: Way
    rows: str
    """Which tables were counted."""
    entries: list[Part]


def by_class(samples: list[Sample], rows: str, promise: Promise) -> Parts | None:
    tallies = [one.by_class for one in samples if one.by_class is not None]
    if not tallies:
        return None
    tally, classes = Tally.pooled(tallies), samples[-1].kept.classes
    parts = parts_of(list(classes), tally, usual_loss(samples, promise), promise, "classes")
    return Parts("classes", rows, weakest_first(parts, promise))


def by_size(samples: list[Sample], rows: str, promise: Promise) -> Parts | None:
    known = [
        (one, one.kept.predicted, one.losses)
        for one in samples
        if one.kept.predicted is not None and one.losses is not None and one.kept.likeliest is None
    ]
    if not known or not len(
        cuts := round_cuts(np.hstack([one[1] for one in known]), SIZE_LEVELS, SIZE_SLACK)
    ):
        return None
    tallies = [
        one.rows.tally(losses, np.searchsorted(cuts, predicted, side="right"), len(cuts) + 1)
        for one, predicted, losses in known
    ]
    ends = list(map(number, cuts))
    between = [f"{low} to {high}" for low, high in pairwise(ends)]
    labels = [f"under {ends[0]}", *between, f"{ends[-1]} or more"]
    way: Way = "sizes of prediction"
    parts = parts_of(labels, Tally.pooled(tallies), usual_loss(samples, promise), promise, way)
    return Parts(way, rows, parts)


def usual_loss(samples: list[Sample], promise: Promise) -> float:
    """Alpha, or the loss of all the rows if that is higher: bad luck overall is no part's fault."""
    tallies = [
        one.rows.tally(one.losses, np.zeros(len(one), np.intp), 1)
        for one in samples
        if one.losses is not None
    ]
    return max(promise.loss, float(Tally.pooled(tallies).loss[0]))


def parts_of(
    labels: list[Any], tally: Tally, usual: float, promise: Promise, way: Way
) -> list[Part]:
    """The parts that have rows. Slices were searched for, so their intervals hold together."""
    present = np.flatnonzero(tally.worth > 0)
    count, confidence = max(len(present), 1), promise.levels.confidence
    confidence = 1 - (1 - confidence) / count if way == "slices" else confidence
    ends, losses = clopper_pearson(tally.lost, tally.worth, confidence), tally.loss
    # The posterior is Beta, with the next row counted as a miss.
    means = (tally.lost + 1) / (tally.worth + 1)
    stds = promise.bound * np.sqrt(means * (1 - means) / (tally.worth + 2))

    def part(at: int) -> Part:
        rows, lost, worth = round(tally.rows[at]), tally.lost[at], tally.worth[at]
        is_count = promise.quantity.name == "coverage" and np.isclose(
            losses[at], tally.losses[at] / rows
        )
        chance = chance_of_at_least(lost, worth, usual)
        is_large = losses[at] >= usual + min(usual, MOST_EXCESS)
        lower, upper = sorted(promise.value(end[at]) for end in ends)
        return Part(
            labels[at],
            rows,
            rows - round(tally.losses[at]) if is_count else None,
            float(worth),
            promise.value(losses[at]),
            promise.value(means[at]),
            float(stds[at]),
            (lower, upper),
            chance,
            bool(is_large and chance * count < FALSE_DOUBTS[way]),
        )

    return list(map(part, present.tolist()))


def weakest_first(parts: list[Part], promise: Promise) -> list[Part]:
    """Those that are surely weak, and then by how surely they fall short."""
    loss = promise.quantity.of_loss
    return sorted(parts, key=lambda one: (not one.weak, -min(map(loss, one.interval))))


def none_weak(parts: Parts, promise: Promise) -> Check:
    where, noun, remedy = WORDS[parts.way]
    weak = [one for one in weakest_first(parts.entries, promise) if one.weak]
    if not weak:
        return Check.passed(parts.way, f"no {noun} is clearly much worse than the rest")
    worst, scale = weak[0], promise.scale
    rows = counted(worst.n, "row")
    rows = rows if worst.covered is None else f"{worst.covered:,} of {rows}"
    others = f", and is poor in {counted(len(weak) - 1, f'other {noun}')}" * (len(weak) > 1)
    name = worst.label if parts.way == "slices" else label(worst.label)
    problem = (
        f"{promise.quantity.name.capitalize()} is {scale.nearest(worst.value)} "
        f"{where.format(name)} ({rows}), where the target is "
        f"{scale.target(promise.value(promise.loss))}{others}"
    )
    return Check.failed(parts.way, problem, remedy)
