"""Weights that fall with distance on a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import as_count
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting, required
from bqcp.weighting.coordinates import (
    as_coordinates,
    latitude_first,
)
from bqcp.weighting.kernel_weights import KernelWeigher
from bqcp.weighting.kernels import KERNELS

DEFAULT_NEIGHBORS = 150


@dataclass(frozen=True)
class GeoKernel(Weighting):
    """Weight calibration rows by their distance from the test point, whose own weight is 1.

    The posterior is then about coverage averaged over the kernel's neighbourhood. At a hot spot
    narrower than the kernel, coverage can be far lower.

    Parameters
    ----------
    bandwidth : float, optional
        A fixed bandwidth h, in the coordinates' unit, or in km for "haversine".
    neighbors : int, optional
        An adaptive bandwidth: the distance to this many calibration points; 150 if neither is
        given. Where it gives an infinite threshold, predictors fall back on the larger of the
        unweighted threshold and the largest score within the bandwidth.
    kernel : {"gaussian", "exponential", "bisquare"}, optional
        ``exp(-d**2 / 2h**2)``, ``exp(-d / h)``, or ``(1 - d**2 / h**2)**2`` inside h. The default
        is Gaussian for a fixed bandwidth, and bisquare for an adaptive one.
    metric : {"euclidean", "haversine"}, optional
        `context` is (n, d) coordinates, or a GeoSeries of points. "haversine" takes (lon, lat), or
        columns so named in either order. It is the default where the coordinate system or the
        names show degrees; a fixed bandwidth then needs `metric`, to say what its unit is.
    randomized : bool
        Hore and Barber's RLCP: centre the kernel on a random point near the test point, which
        makes marginal coverage a theorem. It needs a fixed bandwidth.
    feature_bandwidth : float, optional
        Columns of `context` after the first two are then features. Weights are multiplied by a
        Gaussian kernel on them, with this bandwidth in standard deviations.

    Examples
    --------
    >>> from bqcp import ConformalRegressor
    >>> rng = np.random.default_rng(0)
    >>> places = rng.random((2000, 2))
    >>> errors = rng.normal(scale=places[:, 0])
    >>> reg = ConformalRegressor(weighting=GeoKernel())
    >>> reg = reg.calibrate(0 * errors, errors, context=places)
    >>> west, east = reg.threshold(context=[[0.1, 0.5], [0.9, 0.5]])
    >>> bool(4 * west < east)
    True
    """

    bandwidth: float | None = None
    neighbors: int | None = None
    kernel: str | None = None
    metric: str | None = None
    randomized: bool = False
    feature_bandwidth: float | None = None

    averages_over = "its neighbourhood"
    assumes = (
        "The statement is about an average over a place's neighbourhood, not about the place. At a "
        "hot spot narrower than the kernel, results can be far worse. Rows that share a site or a "
        "period must share a label in units=, or the probabilities are too confident."
    )
    entries = "place"

    def __post_init__(self) -> None:
        if self.bandwidth is not None and self.neighbors is not None:
            raise InputError("Give bandwidth (fixed) or neighbors (adaptive), not both.")
        for name in ("bandwidth", "feature_bandwidth"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be positive, not {value!r}.", field=name)
        if self.neighbors is not None:
            as_count(self.neighbors, "neighbors")
        if self.kernel is not None and self.kernel not in KERNELS:
            raise InputError(
                f"kernel must be one of {listed(list(KERNELS))}, not {self.kernel!r}.",
                field="kernel",
            )
        if self.metric not in (None, "euclidean", "haversine"):
            raise InputError(
                f"metric must be 'euclidean' or 'haversine', not {self.metric!r}.", field="metric"
            )
        if self.randomized and self.bandwidth in (None, np.inf):
            raise InputError(
                "randomized=True draws from one kernel.",
                "Give a finite bandwidth.",
                field="randomized",
            )

    @property
    def kernel_name(self) -> str:
        return self.kernel or ("bisquare" if self.bandwidth is None else "gaussian")

    @property
    def neighbor_count(self) -> int | None:
        """None under a fixed bandwidth."""
        return (self.neighbors or DEFAULT_NEIGHBORS) if self.bandwidth is None else None

    def read(self, context: Any, X: Any) -> Context:
        return as_coordinates(required(context, "GeoKernel", "each row's place"))

    def bind(self, rows: CalibrationRows) -> Weigher:
        return KernelWeigher(self, rows, self._metric_for(rows))

    def _metric_for(self, rows: CalibrationRows) -> str:
        metric, shape = self.metric, rows.context.shape
        if metric is None:
            # Projected coordinates often keep the names that they had in degrees.
            named = latitude_first(rows.layout) is not None
            metric = "haversine" if named and abs(rows.context[:, :2]).max() <= 360 else "euclidean"
            if metric == "haversine" and self.bandwidth not in (None, np.inf):
                raise InputError(
                    f"The places are longitudes and latitudes, so a bandwidth of "
                    f"{self.bandwidth:g} needs its unit.",
                    "Pass metric='haversine' for km, or metric='euclidean' for degrees on a plane.",
                    field="bandwidth",
                    settings={"metric": "haversine"},
                )
        if self.feature_bandwidth is not None and shape[1] < 3:
            raise InputError(
                "feature_bandwidth needs features after the two coordinates, but context has "
                f"shape {shape}.",
                field="feature_bandwidth",
            )
        if self.feature_bandwidth is None and metric == "haversine" and shape[1] > 2:
            raise InputError(
                f"context has shape {shape}, not (n, 2).",
                "If the further columns are features, give feature_bandwidth.",
                field="context",
            )
        return metric
