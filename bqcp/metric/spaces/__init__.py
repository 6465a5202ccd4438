"""The spaces in which responses may lie, and their names."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

from bqcp.inputs.errors import InputError
from bqcp.metric.spaces.base import Coordinates, Space
from bqcp.metric.spaces.custom import CustomSpace
from bqcp.metric.spaces.euclidean import Euclidean
from bqcp.metric.spaces.matrices import LogCholesky, LogEuclidean, Networks
from bqcp.metric.spaces.sphere import Compositions, Sphere
from bqcp.metric.spaces.wasserstein import Wasserstein, WassersteinSamples

__all__ = [
    "SPACES",
    "Compositions",
    "Coordinates",
    "CustomSpace",
    "Euclidean",
    "LogCholesky",
    "LogEuclidean",
    "Networks",
    "Space",
    "SpaceLike",
    "Sphere",
    "Wasserstein",
    "WassersteinSamples",
    "as_space",
]

SpaceLike: TypeAlias = str | Space | Callable[[Any, Any], float]

SPACES: dict[str, Space] = {
    "euclidean": Euclidean(),
    "sphere": Sphere(),
    "compositions": Compositions(),
    "wasserstein": Wasserstein(),
    "wasserstein_samples": WassersteinSamples(),
    "log_cholesky": LogCholesky(),
    "log_euclidean": LogEuclidean(),
    "networks": Networks(),
}


def as_space(space: SpaceLike) -> Space:
    """The space that a name, a `Space` or a distance function stands for."""
    if isinstance(space, str) and space in SPACES:
        return SPACES[space]
    if not isinstance(space, type):
        if hasattr(space, "between"):
            return cast("Space", space)
        if callable(space):
            return CustomSpace(space)
    raise InputError(
        f"space must be one of {', '.join(map(repr, SPACES))}, an instance of a Space, or a "
        f"distance function, not {space!r}.",
        field="space",
    )
