"""Distributions on the line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_count, as_floats, as_vector, require
from bqcp.inputs.errors import InputError
from bqcp.metric.profiles import sliced_quantiles
from bqcp.metric.spaces.base import Space


@dataclass(frozen=True)
class Wasserstein(Space):
    """Quantile functions, shape (n, L), under the Wasserstein-2 distance.

    Column j holds the quantile at level (j + 1/2) / L, so a sorted sample of L values is a row.

    >>> Wasserstein().distances([[0, 1, 2]], [[3, 4, 5]])
    array([[3.]])
    """

    def encode(self, Y: Any, name: str) -> Floats:
        quantiles = as_floats(Y, name)
        if quantiles.ndim != 2:
            raise InputError(
                f"{name} must have shape (n, levels), a quantile function in each row, not "
                f"{quantiles.shape}.",
                field=name,
            )
        steps = np.diff(quantiles, axis=1)
        rounding = 1e-12 * abs(quantiles).max(axis=1, keepdims=True)
        remedy = 'Quantiles must rise along a row. For samples use space="wasserstein_samples".'
        require(steps >= -rounding, steps, name, "falls", remedy)
        return quantiles

    def nearest(self, predictions: Any, name: str) -> Any:
        return np.sort(as_floats(predictions, name), axis=-1)

    def between(self, a: Floats, b: Floats) -> Floats:
        table: Floats = super().between(a, b) / np.sqrt(a.shape[1])
        return table


@dataclass(frozen=True)
class WassersteinSamples(Wasserstein):
    """Samples, each of any size, under the Wasserstein-2 distance between their empirical laws.

    A sample is kept as the means of its quantile function over `levels` equal slices, and Fréchet
    means come back in that form. Distances are exact for sample sizes that divide `levels`, and
    slightly too small otherwise.

    >>> WassersteinSamples(levels=4).frechet_mean([[2, 0], [4, 4, 4, 8]])
    array([2., 2., 3., 5.])
    """

    levels: int = 100

    def __post_init__(self) -> None:
        as_count(self.levels, "levels")

    def encode(self, Y: Any, name: str) -> Floats:
        rows = np.asarray(Y) if hasattr(Y, "__array__") else Y
        samples = [as_vector(sample, f"{name}[{row}]") for row, sample in enumerate(rows)]
        if not samples:
            raise InputError(f"{name} has no rows.", "Pass at least one sample.", field=name)
        return np.concatenate([self._slice(sample) for sample in samples])

    def nearest(self, predictions: Any, name: str) -> Any:
        return predictions  # Any numbers are a sample.

    def _slice(self, sample: Floats) -> Floats:
        return sliced_quantiles(sample[None], np.full(len(sample), 1 / len(sample)), self.levels)
