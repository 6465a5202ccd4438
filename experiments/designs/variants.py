"""Lou and Luo's five variants, and this package's default beside them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.neighbors import BallTree

import bqcp

from ..study import Array

CONFIDENCE = 0.9
DEFAULT, CONFIDENT = "default", "default at 0.9"
"""This package's own two. The other variants are the paper's."""
NEIGHBORS = 50
EARTH_RADIUS = 6371.0


class Variant(NamedTuple):
    """A calibrated regressor on predictions, and the confidence to ask it for."""

    name: str
    regressor: bqcp.ConformalRegressor
    confidence: float | None

    def intervals(self, predictions: Array, places: Array) -> Array:
        return self.regressor.predict_interval(predictions, *self._question(places))

    def frame(self, predictions: Array, places: Array) -> pd.DataFrame:
        return self.regressor.predict_frame(predictions, *self._question(places))

    def _question(self, places: Array) -> tuple[float, float | None, Array | None]:
        return 0.1, self.confidence, None if self.regressor.weighting is None else places


def fixed_bandwidth(places: Array, metric: str) -> float:
    """The median distance from a calibration place to its 50th neighbour."""
    if metric == "haversine":
        tree = BallTree(np.radians(places[:, ::-1]), metric=metric)
        return EARTH_RADIUS * float(np.median(tree.query(tree.data, NEIGHBORS + 1)[0][:, -1]))
    return float(np.median(BallTree(places).query(places, NEIGHBORS + 1)[0][:, -1]))


def calibrated_variants(
    predictions: Array, y: Array, places: Array, metric: str = "euclidean"
) -> Iterator[Variant]:
    fixed = bqcp.GeoKernel(fixed_bandwidth(places, metric), metric=metric)
    adaptive = bqcp.GeoKernel(metric=metric)
    for name, kernel, law, confidence in (
        ("split CP", None, "kish", None),
        ("BQ-CP", None, "kish", CONFIDENCE),
        ("GeoCP", fixed, "kish", None),
        ("adaptive GeoCP", adaptive, "kish", None),
        ("GeoBCP", fixed, "kish", CONFIDENCE),
        (DEFAULT, adaptive, "guarded", None),
        (CONFIDENT, adaptive, "guarded", CONFIDENCE),
    ):
        regressor = bqcp.ConformalRegressor(weighting=kernel, law=law)
        regressor.calibrate(predictions, y, None if kernel is None else places)
        yield Variant(name, regressor, confidence)
