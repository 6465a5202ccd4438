"""The training rows, and the law of the response that they give at each x.

A table of *sites* says where laws are wanted. It is a record array with the field "x", which holds
the covariates, and, if there is a model, the field "prediction".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, as_records
from bqcp.metric.features import kernel_features
from bqcp.metric.neighbors import LocalWeights, Smoother
from bqcp.metric.scores import LocalLaw
from bqcp.metric.spaces import Coordinates, Space
from bqcp.storage.objects import Stored

Sites: TypeAlias = NDArray[np.void]


def as_sites(
    space: Space, responses: Coordinates, covariates: Floats, predictions: Coordinates | None
) -> Sites:
    """Noise often changes with the prediction, so one number for it joins the covariates.

    That is its distance from an outlying training response: on the line, the prediction itself.
    """
    if predictions is None:
        return as_records({"x": covariates})
    sample = responses[:100]
    outlying = sample[[space.between(sample[:1], sample).argmax()]]
    x = np.column_stack([covariates, space.between(predictions, outlying)])
    return as_records({"x": x, "prediction": predictions})


@dataclass(frozen=True, eq=False)
class Errors(Stored):
    """A model's errors: each response, carried along as its prediction moves to the `origin`."""

    points: Coordinates
    origin: Coordinates

    @classmethod
    def of(cls, space: Space, responses: Coordinates, predictions: Coordinates) -> Self:
        origin = space.center(predictions, np.full(len(predictions), 1 / len(predictions)))
        return cls(space.carry(responses, predictions, origin), origin)


@dataclass(frozen=True, eq=False)
class Training(Stored):
    """Training rows and their local weights. With `errors`, those are what the weights smooth."""

    covariates: Floats
    responses: Coordinates
    errors: Errors | None
    smoother: LocalWeights

    code_arguments = MappingProxyType({"responses": "responses"})

    def __post_init__(self) -> None:
        if not isinstance(self.responses, np.ndarray):  # as `state` gave them, or the user
            object.__setattr__(self, "responses", np.fromiter(self.responses, object))

    @classmethod
    def fit(
        cls,
        space: Space,
        sites: Sites,
        responses: Coordinates,
        errors: Errors | None,
        smoother: Smoother,
        rng: np.random.Generator,
    ) -> Self:
        covariates = np.ascontiguousarray(sites["x"])
        features = kernel_features(space, responses if errors is None else errors.points, rng)
        return cls(covariates, responses, errors, smoother.learn(covariates, features, rng))

    def laws(self, space: Space, sites: Sites) -> Iterator[LocalLaw]:
        """The law at each site: neighbours' responses, or their errors around its prediction."""
        has_model = "prediction" in (sites.dtype.names or ())
        for row, (rows, weights) in enumerate(self.smoother.at(sites["x"])):
            points = self._smoothed.take(rows, axis=0)
            prediction = sites["prediction"][row : row + 1] if has_model else None
            if self.errors is not None and prediction is not None:
                points = space.carry(points, self.errors.origin, prediction)
            yield LocalLaw(space, rows, weights, points, prediction)

    def held_out(self, space: Space) -> Iterator[tuple[LocalLaw, Coordinates]]:
        """The law that the other rows give at each training row, and that row's own point."""
        points = self._smoothed
        for own, (rows, weights) in enumerate(self.smoother.held_out(self.covariates)):
            yield LocalLaw(space, rows, weights, points.take(rows, axis=0)), points[own : own + 1]

    def unit(self, space: Space) -> float:
        """A typical distance between responses, or 1 if they are all the same."""
        return float(space.between(self.responses[:1], self.responses).mean()) or 1.0

    def state(self) -> dict[str, Any]:
        # As a list, objects are looked at one by one, and left out if any is more than data.
        responses = self.responses.tolist() if self.responses.dtype == object else self.responses
        return (super().state() or {}) | {"responses": responses}

    @property
    def _smoothed(self) -> Coordinates:
        return self.responses if self.errors is None else self.errors.points
