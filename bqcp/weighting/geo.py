"""Weights that fall with distance on a map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Floats, Ints, as_count, require_fits
from bqcp.inputs.errors import InputError
from bqcp.inputs.hashing import row_uniforms
from bqcp.inputs.labels import listed
from bqcp.posterior.base import Terms
from bqcp.posterior.levels import describe_level
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.masses.tails import RowTails
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.posterior import Posterior
from bqcp.weighting.base import JOB_ROWS, Batch, BoundWeighting, Calibration, Context, required
from bqcp.weighting.coordinates import arc_squares, as_coordinates, on_the_globe
from bqcp.weighting.kernels import KERNELS
from bqcp.weighting.tiles import SpatialIndex, compact_pieces

DEFAULT_NEIGHBORS = 150
TRUNCATION = 1e-13
"""The most weight that a place's far points can have in all. It goes to the infinite gap."""


@dataclass(frozen=True)
class GeoKernel:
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
    metric : {"euclidean", "haversine"}
        `context` is (n, d) coordinates, or a GeoSeries of points. "haversine" takes (lon, lat).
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
    metric: str = "euclidean"
    randomized: bool = False
    feature_bandwidth: float | None = None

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
        if self.metric not in ("euclidean", "haversine"):
            raise InputError(
                f"metric must be 'euclidean' or 'haversine', not {self.metric!r}.", field="metric"
            )
        if self.randomized and self.bandwidth in (None, np.inf):
            raise InputError(
                "randomized=True draws from one kernel.",
                "Give a finite bandwidth.",
                field="randomized",
            )

    def read(self, context: Any, X: Any) -> Context:
        table = as_coordinates(required(context, "GeoKernel", "each row's place"), self.metric)
        if self.feature_bandwidth is not None and table.shape[1] < 3:
            raise InputError(
                "feature_bandwidth needs features after the two coordinates, but context has "
                f"shape {table.shape}.",
                field="feature_bandwidth",
            )
        if self.feature_bandwidth is None and self.metric == "haversine" and table.shape[1] > 2:
            raise InputError(
                f"context has shape {table.shape}, not (n, 2).",
                "If the further columns are features, give feature_bandwidth.",
                field="context",
            )
        return table

    def bind(self, calibration: Calibration) -> BoundWeighting:
        return BoundKernel(self, calibration)


@dataclass(frozen=True)
class _Centres:
    """Where each test row's kernel stands, how wide it is, and the row's own weight in it."""

    places: Floats
    features: Floats
    bandwidths: Floats
    test_weights: Floats


class BoundKernel(BoundWeighting):
    coverage_of = "its neighbourhood"

    def __init__(self, options: GeoKernel, calibration: Calibration) -> None:
        self.options, self.law, self.seed = options, calibration.law, calibration.seed
        self.falls_back = adaptive = options.bandwidth is None
        self.kernel = options.kernel or ("bisquare" if adaptive else "gaussian")
        self.neighbors = min(options.neighbors or DEFAULT_NEIGHBORS, len(calibration.scores))
        # A random centre is drawn in space, off the globe, so its distances stay straight.
        self.arcs = options.metric == "haversine" and not options.randomized

        # In score order, any selection of the points is sorted already.
        order = np.lexsort((*calibration.context.T, calibration.scores))
        self.scores, context = calibration.scores[order], calibration.context[order]
        self.columns = context.shape[1]
        self.coordinates = self.columns if options.feature_bandwidth is None else 2
        spread = context[:, self.coordinates :].std(axis=0)
        self.feature_scale = np.where(spread > 0, spread, np.inf) * (options.feature_bandwidth or 1)
        places, self.features = self._embedded(context)
        self.index = SpatialIndex(places)

    def posterior(self, context: Context | None, confident: bool) -> Posterior:
        centres = self._centres(required(context, "GeoKernel", "the places to give posteriors at"))
        rows, size = len(centres.places), len(self.scores)
        require_fits(8 * rows * size, "The weights", "For a large map, use predict_frame.")
        return self._posterior(centres, np.arange(rows), np.arange(size))

    def jobs(self, context: Context) -> list[Ints | slice]:
        if len(context) <= JOB_ROWS:
            return [slice(None)]
        return list(compact_pieces(self._embedded(context)[0], JOB_ROWS))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        centres = self._centres(context)
        reach = centres.bandwidths * KERNELS[self.kernel].reach(TRUNCATION / len(self.scores))
        for rows, near in self.index.tiles(centres.places, lambda rows, *_: reach[rows].max()):
            largest = partial(self._largest_nearby, centres, rows, near)
            posterior = self._posterior(centres, rows, near)
            yield Batch(rows, posterior, None, centres.bandwidths[rows], largest)

    def fallback_advice(self, count: int, rows: int, alpha: float, confidence: float | None) -> str:
        weight = 1.5 * required_calibration_size(alpha, confidence)
        needed = math.ceil(weight / KERNELS[self.kernel].mass)
        if count <= rows / 20 or (count < 10 and needed <= self.neighbors):
            return ""
        needed = max(needed, math.ceil(1.5 * self.neighbors))
        advice = f"Use GeoKernel(neighbors={needed})"
        if needed > len(self.scores):
            advice += f", which takes more than the {len(self.scores)} calibration points here"
        return (
            f"{self.neighbors} neighbors are too few for {describe_level(alpha, confidence)} at "
            f"{count:,} of {rows:,} places, which fall back on a wider threshold. {advice}."
        )

    def _embedded(self, context: Context) -> tuple[Floats, Floats]:
        """Places and features, each in a space where the kernel is round."""
        if context.shape[1] != self.columns:
            raise InputError(
                f"context has shape {context.shape}, but had {self.columns} columns at "
                "calibration.",
                field="context",
            )
        places = np.ascontiguousarray(context[:, : self.coordinates])
        features = context[:, self.coordinates :] / self.feature_scale
        return on_the_globe(places) if self.options.metric == "haversine" else places, features

    def _centres(self, context: Context) -> _Centres:
        places, features = self._embedded(context)
        if self.options.bandwidth is None:
            straight = self.index.neighbour_distances(places, self.neighbors)
            bandwidths = np.sqrt(arc_squares(straight**2)) if self.arcs else straight
            bandwidths[straight == np.inf] = np.inf
        else:
            bandwidths = np.full(len(places), float(self.options.bandwidth))
        if not self.options.randomized:
            return _Centres(places, features, bandwidths, np.ones(len(places)))

        kernel, dimensions = KERNELS[self.kernel], places.shape[1]
        uniforms = row_uniforms(context, self.seed, 1 + dimensions + features.shape[1])
        direction, shift = np.hsplit(special.ndtri(uniforms[:, 1:]), [dimensions])
        radius = kernel.radius(uniforms[:, 0], dimensions)
        step = direction * (radius * bandwidths / np.linalg.norm(direction, axis=1))[:, None]
        own = kernel.weigh(kernel.factor * radius**2) * np.exp(-np.vecdot(shift, shift) / 2)
        return _Centres(places + step, features + shift, bandwidths, own)

    def _posterior(self, centres: _Centres, rows: Ints, near: Ints) -> Posterior:
        kernel, weights = KERNELS[self.kernel], np.empty((len(rows), len(near)))
        features = self.features[near]
        write = self._exponents(centres.places[rows], centres.bandwidths[rows], near, kernel.factor)

        def fill(block: slice) -> None:
            kernel.weigh(write(block, weights[block]))
            if features.shape[1]:
                apart = cdist(centres.features[rows[block]], features, "sqeuclidean")
                weights[block] *= KERNELS["gaussian"].weigh(-apart / 2)

        dropped = 0 if kernel.compact else TRUNCATION * (1 - len(near) / len(self.scores))
        return Posterior.assemble(
            SortedScores.shared(self.scores[near], len(rows)),
            Terms(self.law, "approximate"),
            RowTails(weights, fill),
            centres.test_weights[rows] + dropped,
        )

    def _exponents(
        self, places: Floats, bandwidths: Floats, near: Ints, factor: float
    ) -> Callable[[slice, Floats | None], Floats]:
        """A function that writes ``factor * (d / h)**2`` for a block of `places` into an array."""
        points = self.index.points.take(near, axis=0)
        scale = factor * np.maximum(bandwidths[:, None], 1e-150) ** -2.0

        def directly(block: slice, out: Floats | None) -> Floats:
            squares: Floats = cdist(places[block], points, "sqeuclidean", out=out)
            with np.errstate(over="ignore"):
                return np.multiply(
                    arc_squares(squares) if self.arcs else squares, scale[block], out=squares
                )

        # One matrix product, from |a - b|^2 = |a|^2 - 2ab + |b|^2, is several times faster. Around
        # the centre of a tile a few bandwidths wide, it loses only 1e-14 to cancellation.
        centre = places.mean(axis=0)
        a, b = places - centre, np.subtract(points, centre, order="F")
        compact = max(np.abs(a).max() / 3, np.abs(b).max() / 1e6) <= bandwidths.min()
        if self.arcs or self.kernel == "exponential" or not compact:
            return directly
        left = np.column_stack([np.vecdot(a, a), -2 * a, np.ones(len(a))]) * scale
        right = np.vstack([np.ones(len(b)), b.T, np.einsum("ij,ij->i", b, b)])
        return lambda block, out: np.matmul(left[block], right, out=out)

    def _largest_nearby(self, centres: _Centres, rows: Ints, near: Ints, which: Ints) -> Floats:
        places, bandwidths = centres.places[rows[which]], centres.bandwidths[rows[which]]
        inside = self._exponents(places, bandwidths, near, 1)(slice(None), None) <= 1 + 1e-12
        return np.asarray(np.where(inside, self.scores[near], -np.inf).max(axis=1))
