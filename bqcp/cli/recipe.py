"""From the options to a predictor."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import click
import numpy as np
import pandas as pd

import bqcp
from bqcp.cli.messages import flag
from bqcp.cli.options import SET_SCORES
from bqcp.cli.probabilities import in_column_order
from bqcp.cli.selections import positive_among

PREDICTIONS = ("predicted", "quantiles", "probabilities", "outlier_score")
SELECTIONS = ("control", "outlier_score", "cut")
FOR_SETS = ("score", "scale", "adapt", "side", "bounds", "allow_empty", "by_class", "law")
WEIGHTINGS = ("group", "by_class", "weights", "coordinates", "half_life")
KERNEL_SETTINGS = ("metric", "neighbors", "bandwidth", "kernel")
CONTEXTS = ("group", "weights", "coordinates", "time")
DEPENDENCE = ("units", "independent", "time")
COLUMNS = ("observed", "scale", "adapt", *PREDICTIONS, *CONTEXTS, "units")
REQUIRES = {
    "scale": "predicted",
    "weight_bound": "weights",
    "adapt": "predicted",
    "cut": "predicted",
    "control": "probabilities",
    "positive": "control",
    **dict.fromkeys(("classes", "allow_empty", "by_class", "logits"), "probabilities"),
    **dict.fromkeys(KERNEL_SETTINGS, "coordinates"),
}
DURATION = re.compile(
    r"(\d*\.?\d+ ?[a-zA-Z]+ ?)+|(\d+ days? )?\d+:\d\d:\d\d|P(\d+[WD])*(T(\d+[HMS])+)?"
)
"""The forms that pandas reads rightly. It takes P6M for six minutes, and 1,5days for 15 days."""
ISO_UNITS = str.maketrans({"P": "", "T": "", "H": "h", "M": "min", "S": "s"})
CALENDAR = re.compile(r"P[^T]*[YM].*|[\d.]+ ?(m|mo|months?|y|years?)", re.IGNORECASE)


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
    adapt: tuple[str, ...] | None = None
    side: str | None = None
    bounds: tuple[float, ...] | None = None
    allow_empty: bool | None = None
    randomized: bool | None = None
    seed: int | None = None
    group: tuple[str, ...] | None = None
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
    units: str | None = None
    independent: bool | None = None
    law: str | None = None
    logits: bool | None = None
    control: str | None = None
    positive: str | None = None
    outlier_score: str | None = None
    cut: float | None = None

    def tidied(self) -> Self:
        """The same options, with `group` as a tuple and `classes` in their columns' order."""
        group: Any = self.group
        return replace(
            self,
            group=(group,) if isinstance(group, str) else group or None,
            classes=self.classes and in_column_order(self.classes, self.probabilities or ()),
        )

    @property
    def is_dated(self) -> bool:
        """Whether the half-life is a duration, so that times are dates."""
        return isinstance(half_life(self.half_life), timedelta | np.timedelta64)

    @property
    def flags(self) -> bool:
        """Whether rows are flagged, with a false discovery rate over their whole table."""
        return bool(self.given("outlier_score", "cut"))

    @property
    def context_columns(self) -> list[str]:
        """What the weighting looks at. Without a half-life, times only order a series."""
        return self.columns(*(name for name in CONTEXTS if name != "time" or self.half_life))

    @property
    def unit_columns(self) -> list[str]:
        """The column that says which rows hang together, if one does."""
        return [] if self.independent else self.columns("units", "time")[:1]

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
        if self.observed is None and not self.outlier_score:
            raise click.UsageError("Name the column of outcomes with --observed.")
        if not self.given(*PREDICTIONS):
            raise click.UsageError(
                "Name the model's columns with --predicted, --quantiles or --probabilities."
            )
        dependence = DEPENDENCE[:2] if self.half_life else DEPENDENCE  # times may be for it alone
        for rivals in (PREDICTIONS, WEIGHTINGS, ("neighbors", "bandwidth"), dependence):
            if len(given := self.given(*rivals)) > 1:
                raise click.UsageError(f"Give only one of {' and '.join(map(flag, given))}.")
        for name in self.given(*REQUIRES):
            if not self.given(REQUIRES[name]):
                raise click.UsageError(f"{flag(name)} needs {flag(REQUIRES[name])}.")
        self._check_shape()
        if self.seed is not None and not (self.randomized or self._score == "adaptive"):
            raise click.UsageError("--seed needs --randomized or --adapt.")
        if self.randomized and not (self.bandwidth or self.probabilities):
            raise click.UsageError("--randomized needs --probabilities or --bandwidth.")
        if self._randomized_sets and self.score not in (None, "aps", "raps"):
            raise click.UsageError("--randomized needs --score aps or raps.")
        if self.is_dated and not self.time:
            raise click.UsageError(f"--half-life {self.half_life} needs the dates, in --time.")

    def predictor(self, classes: list[Any]) -> Any:
        """The predictor that the options describe, not yet calibrated."""
        settings = self.given("law", "score", "allow_empty", "logits", "side", "bounds", "cut")
        settings.update(weighting=self._weighting(), random_state=self.seed or 0)
        if self.flags:
            return bqcp.ConformalOutliers(**settings)
        if self.control:
            settings.update(classes=classes, positive=positive_among(classes, self.positive))
            return bqcp.ConformalDecision(control=self.control, **settings)
        if self.probabilities:
            settings.update(classes=classes, randomized=self._randomized_sets)
            return bqcp.ConformalClassifier(**settings)
        settings.update(score=self._score)
        return bqcp.ConformalRegressor(**settings)

    def _check_shape(self) -> None:
        unused = [*self.given(*FOR_SETS), *["randomized"] * self._randomized_sets]
        if unused and (selection := self.given(*SELECTIONS)):
            raise click.UsageError(f"{flag(unused[0])} has no use with {flag(min(selection))}.")
        if self.probabilities and (given := self.given("side", "bounds")):
            raise click.UsageError(f"{flag(min(given))} needs --predicted or --quantiles.")
        needed = "probabilities" if self.score in SET_SCORES else "predicted"
        if self.score and not self.given(needed):
            raise click.UsageError(f"--score {self.score} needs {flag(needed)}.")
        rivals = self.given("scale", "adapt", "score")
        if len(rivals) > 1 and (self.scale or self.score != "adaptive"):
            raise click.UsageError(f"Give only one of {' and '.join(map(flag, rivals))}.")

    @property
    def _score(self) -> str:
        """For intervals."""
        if self.quantiles or self.scale:
            return "cqr" if self.quantiles else "normalized"
        return self.score or ("adaptive" if self.adapt else "absolute")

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
    with suppress(ValueError):
        return float(given)
    if CALENDAR.fullmatch(given):
        raise click.UsageError(
            f"--half-life {given} is ambiguous: months and years differ in length, and m may mean "
            "minutes. Write such as 180days or 6min."
        )
    if DURATION.fullmatch(given):
        text = given.translate(ISO_UNITS) if given.startswith("P") else given
        text = re.sub(r"(?<![a-z])[dw](?![a-z])", lambda unit: unit[0].upper(), text)
        with suppress(ValueError, OverflowError):
            return pd.Timedelta(text).to_pytimedelta()
    raise click.UsageError(
        f"--half-life takes a number or a duration such as 30days or 12h, not {given!r}."
    )
