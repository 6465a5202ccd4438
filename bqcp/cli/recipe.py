"""From the options to a predictor, and from a predictor back to its options."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import click
import numpy as np

import bqcp
from bqcp.cli.messages import flag

PREDICTIONS = ("predicted", "quantiles", "probabilities")
WEIGHTINGS = ("group", "by_class", "weights", "coordinates", "half_life")
KERNEL_SETTINGS = ("metric", "neighbors", "bandwidth", "kernel")
COLUMNS = ("observed", "scale", *PREDICTIONS, "group", "weights", "coordinates", "time")
REQUIRES = {
    "scale": "predicted",
    "weight_bound": "weights",
    "time": "half_life",
    "seed": "randomized",
    **dict.fromkeys(("classes", "score", "allow_empty", "by_class"), "probabilities"),
    **dict.fromkeys(KERNEL_SETTINGS, "coordinates"),
}


@dataclass(frozen=True)
class Recipe:
    """The options that define a calibration. Each is None unless it was given."""

    observed: str | None = None
    predicted: str | None = None
    scale: str | None = None
    quantiles: tuple[str, ...] | None = None
    probabilities: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None
    score: str | None = None
    allow_empty: bool | None = None
    randomized: bool | None = None
    seed: int | None = None
    group: str | None = None
    by_class: bool | None = None
    weights: str | None = None
    weight_bound: float | None = None
    coordinates: tuple[str, ...] | None = None
    metric: str | None = None
    neighbors: int | None = None
    bandwidth: float | None = None
    kernel: str | None = None
    half_life: str | None = None
    time: str | None = None
    law: str | None = None

    def given(self, *names: str) -> dict[str, Any]:
        """The options that are set: among `names`, or among all."""
        values = {name: getattr(self, name) for name in names or vars(self)}
        return {name: value for name, value in values.items() if value is not None}

    def columns(self, *names: str) -> list[str]:
        """The columns that the options `names` name, in that order."""
        values = self.given(*names).values()
        return [one for value in values for one in ([value] if isinstance(value, str) else value)]

    def check(self) -> None:
        """Raise unless the options make one calibration, and each has a part in it."""
        if self.observed is None:
            raise click.UsageError("Name the column of outcomes with --observed.")
        if not self.given(*PREDICTIONS):
            raise click.UsageError(
                "Name the model's columns with --predicted, --quantiles or --probabilities."
            )
        for rivals in (PREDICTIONS, WEIGHTINGS, ("neighbors", "bandwidth")):
            if len(given := self.given(*rivals)) > 1:
                raise click.UsageError(f"Give only one of {' and '.join(map(flag, given))}.")
        for name in self.given(*REQUIRES):
            if not self.given(REQUIRES[name]):
                raise click.UsageError(f"{flag(name)} needs {flag(REQUIRES[name])}.")
        if self.randomized and not (self.bandwidth or self.probabilities):
            raise click.UsageError("--randomized needs --probabilities or --bandwidth.")
        if self._randomized_sets and self.score not in (None, "aps", "raps"):
            raise click.UsageError("--randomized needs --score aps or raps.")
        if self.half_life and isinstance(half_life(self.half_life), timedelta) and not self.time:
            raise click.UsageError(f"--half-life {self.half_life} needs the dates, in --time.")

    def predictor(self, classes: list[Any] | None) -> Any:
        """The predictor that the options describe, not yet calibrated."""
        settings = self.given("law", "score", "allow_empty")
        settings.update(weighting=self._weighting(), random_state=self.seed or 0)
        if self.probabilities:
            settings.update(classes=classes, randomized=self._randomized_sets)
            return bqcp.ConformalClassifier(**settings)
        score = "cqr" if self.quantiles else "normalized" if self.scale else "absolute"
        return bqcp.ConformalRegressor(score=score, **settings)

    def beside(self, predictor: Any, saved: dict[str, Any], path: object) -> Self:
        """The options for a loaded `predictor`, whose file has these `saved` ones.

        A calibration saved from Python names no columns, so those must be given.
        """
        unnamed = ["observed", *_roles(predictor)]
        known = _settings(predictor) | saved
        for name, value in self.given().items():
            if not (_same(name, value, known[name]) if name in known else name in unnamed):
                had = f"with {_as_typed(name, known[name])}" if name in known else "without it"
                raise click.UsageError(
                    f"{_as_typed(name, value)} contradicts {path}, which was calibrated {had}. "
                    "Leave the option out, or calibrate again."
                )
        return replace(self, **saved)

    def require_roles(self, predictor: Any, path: object) -> None:
        """Raise unless the options name every column that `predictor` predicts from."""
        if missing := [flag(role) for role in _roles(predictor) if not self.given(role)]:
            raise click.UsageError(
                f"{path} is from Python, and names no columns. Give {' and '.join(missing)}."
            )

    @property
    def _randomized_sets(self) -> bool:
        return bool(self.randomized and not self.bandwidth)

    def _weighting(self) -> Any:
        if self.group:
            return bqcp.Groups()
        if self.by_class:
            return bqcp.ByClass()
        if self.weights:
            return bqcp.DensityRatio(np.asarray, self.weight_bound)
        if self.coordinates:
            randomized = bool(self.randomized and self.bandwidth)
            return bqcp.GeoKernel(**self.given(*KERNEL_SETTINGS), randomized=randomized)
        return bqcp.Decay(half_life(self.half_life)) if self.half_life else None


def half_life(given: Any) -> Any:
    """A number, or a duration such as 30days."""
    if not isinstance(given, str):
        return given
    try:
        return float(given)
    except ValueError:
        import pandas as pd

        try:
            return pd.Timedelta(
                given.replace("d", "D") if given.endswith("d") else given
            ).to_pytimedelta()
        except (ValueError, AttributeError):
            raise click.UsageError(
                f"--half-life takes a number or a duration such as 30days or 12h, not {given!r}."
            ) from None


def _roles(predictor: Any) -> list[str]:
    """The column options that `predictor` needs in order to predict."""
    if isinstance(predictor, bqcp.ConformalRegressor):
        by_score = {"normalized": ["predicted", "scale"], "cqr": ["quantiles"]}
        roles = by_score.get(predictor.score, ["predicted"])
    else:
        roles = ["probabilities"]
    by_weighting = {
        "Groups": "group",
        "DensityRatio": "weights",
        "GeoKernel": "coordinates",
        "Decay": "time",
    }
    role = by_weighting.get(type(predictor.weighting).__name__)
    return roles if role is None or predictor.context_ is None else [*roles, role]


def _settings(predictor: Any) -> dict[str, Any]:
    """The options, other than columns, that would make `predictor`, with defaults filled in."""
    weighting = vars(predictor.weighting) if predictor.weighting else {}
    found = predictor.get_params() | weighting
    found["randomized"] = getattr(predictor, "randomized", False) or weighting.get("randomized")
    found["by_class"] = isinstance(predictor.weighting, bqcp.ByClass)
    found["seed"], found["weight_bound"] = predictor.random_state, weighting.get("bound")
    if "kernel" in weighting:
        found["kernel"] = predictor.weighting.kernel_name
        found["neighbors"] = predictor.weighting.neighbor_count
        found["metric"] = predictor.calibration.weigher.metric
    if hasattr(predictor, "classes_"):
        found["classes"] = tuple(map(str, predictor.classes_))
    return {
        name: value for name, value in found.items() if value is not None and value is not False
    }


def _same(name: str, one: Any, other: Any) -> bool:
    if name in COLUMNS:
        return _spelt(one).casefold() == _spelt(other).casefold()
    return bool(half_life(one) == half_life(other) if name == "half_life" else one == other)


def _spelt(value: Any) -> str:
    return ",".join(value) if isinstance(value, tuple) else str(value)


def _as_typed(name: str, value: Any) -> str:
    return flag(name) if value is True else f"{flag(name)} {_spelt(value)}"
