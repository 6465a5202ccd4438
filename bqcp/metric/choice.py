"""From the settings of a `MetricConformal` to its smoother and its score."""

from functools import partial
from typing import Any

from bqcp.inputs.errors import InputError
from bqcp.metric.forest import MetricForest
from bqcp.metric.index import IndexKernel
from bqcp.metric.neighbors import Smoother
from bqcp.metric.scores import CELR, CPS, CenterDistance, MetricScore
from bqcp.metric.spaces import Space
from bqcp.metric.training import Training

SCORES = ("celr", "cps", "distance")


def as_score_name(score: Any) -> str:
    if score not in SCORES:
        raise InputError(f"score must be one of {SCORES}, not {score!r}.", field="score")
    return str(score)


def as_smoother(given: Smoother | None, score: str, has_model: bool) -> Smoother:
    """The one that was `given`, or the score's default."""
    if given is None:
        if score == "distance" and has_model:
            return MetricForest(trees=10)  # Neighbours then only break ties.
        return IndexKernel() if score == "cps" else MetricForest()
    if isinstance(given, type) or not hasattr(given, "learn"):
        raise InputError(
            f"smoother must be a MetricForest or an IndexKernel, not {given!r}.", field="smoother"
        )
    return given


def fitted_score(score: str, mass: float, space: Space, training: Training) -> MetricScore:
    if score == "celr":
        return CELR.fit(training.held_out(space), mass, training.unit(space))
    if score == "cps":
        return CPS.fit(partial(training.held_out, space), training.unit(space))
    return CenterDistance()
