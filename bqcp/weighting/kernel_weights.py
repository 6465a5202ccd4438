"""The weights of a `GeoKernel`, computed a tile of places at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from bqcp.inputs.arrays import Bools, Floats, Ints, require_fits
from bqcp.inputs.errors import CalibrationWarning, InputError
from bqcp.inputs.hashing import row_uniforms
from bqcp.posterior.masses.tails import RowTails
from bqcp.posterior.planning import required_calibration_size
from bqcp.weighting.base import JOB_ROWS, CalibrationRows, Context, Weigher, required
from bqcp.weighting.coordinates import (
    arc_squares,
    latitude_first,
    on_the_globe,
    require_degrees,
)
from bqcp.weighting.kernels import KERNELS
from bqcp.weighting.layout import Layout
from bqcp.weighting.tiles import SpatialIndex, compact_pieces
from bqcp.weighting.weights import Batch, RowWeights, Weights

if TYPE_CHECKING:
    from bqcp.weighting.geo import GeoKernel

TRUNCATION = 1e-13
"""The most weight that a place's far points can have in all. It goes to the infinite gap."""


@dataclass(frozen=True)
class _Centres:
    """Where each test row's kernel stands, how wide it is, and the row's own weight in it."""

    places: Floats
    features: Floats
    bandwidths: Floats
    test_weights: Floats


class KernelWeigher(Weigher):
    spatial = True

    def __init__(self, options: "GeoKernel", rows: CalibrationRows, metric: str) -> None:
        super().__init__(options, rows)
        self.options, self.metric, self.kernel = options, metric, options.kernel_name
        self.falls_back, self.raises_level = options.bandwidth is None, not options.randomized
        self.neighbors = min(options.neighbor_count or 0, len(rows.scores))
        # A random centre is drawn in space, off the globe, so its distances stay straight.
        self.arcs = metric == "haversine" and not options.randomized
        self.latitude_first = bool(latitude_first(rows.layout))
        self.columns = rows.context.shape[1]
        self._check(rows.context)

        # In score order, any selection of the points is sorted already.
        self.order = rows.ascending(rows.context)
        context = rows.context[self.order]
        self.coordinates = self.columns if options.feature_bandwidth is None else 2
        spread = context[:, self.coordinates :].std(axis=0)
        self.feature_scale = np.where(spread > 0, spread, np.inf) * (options.feature_bandwidth or 1)
        places, self.features = self._embedded(context)
        self.index = SpatialIndex(places)

    def read(self, context: Any, X: Any) -> Context:
        context = self.rows.layout.match(context)
        table = self.options.read(context, X)
        named = latitude_first(Layout.of(context))
        known = self.metric == "haversine" or latitude_first(self.rows.layout) is not None
        return self._check(
            _swapped(table) if known and named is (not self.latitude_first) else table
        )

    def places(self, context: Context) -> Floats:
        return _swapped(context[:, :2]) if self.latitude_first else context[:, :2]

    def drawn(self, context: Context, numbers: Ints | None = None) -> Context:
        if not self.options.randomized:
            return context
        count = 1 + self.index.points.shape[1] + self.features.shape[1]
        return np.hstack([context, row_uniforms(context, self.rows.seed, count, numbers)])

    def weights(self, context: Context | None, confident: bool) -> Weights:
        centres = self._centres(required(context, "GeoKernel", "the places to give posteriors at"))
        rows, size = len(centres.places), len(self.order)
        require_fits(8 * rows * size, "The weights", "For a large map, use predict_frame.")
        return self._weights(centres, np.arange(rows), np.arange(size))

    def jobs(self, context: Context) -> list[Ints | slice]:
        if len(context) <= JOB_ROWS:
            return [slice(None)]
        return list(compact_pieces(self._embedded(context)[0], JOB_ROWS))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        centres = self._centres(context)
        reach = centres.bandwidths * KERNELS[self.kernel].reach(TRUNCATION / len(self.order))
        for rows, near in self.index.tiles(centres.places, lambda rows, *_: reach[rows].max()):
            weights, nearby = (
                self._weights(centres, rows, near),
                partial(self._nearby, centres, rows, near),
            )
            yield Batch(rows, weights, None, centres.bandwidths[rows], nearby)

    def fallback_advice(
        self, count: int, rows: int, share: float, level: str, confidence: float | None
    ) -> CalibrationWarning | None:
        weight = 1.5 * required_calibration_size(share, confidence)
        needed = math.ceil(weight / KERNELS[self.kernel].mass)
        if count <= rows / 20 or (count < 10 and needed <= self.neighbors):
            return None
        needed = max(needed, math.ceil(1.5 * self.neighbors))
        advice = f"Use GeoKernel(neighbors={needed})"
        if needed > len(self.order):
            advice += f", which takes more than the {len(self.order)} calibration points here"
        return CalibrationWarning(
            f"{self.neighbors} neighbors are too few for {level} at {count:,} of {rows:,} places, "
            "which fall back on a wider threshold.",
            f"{advice}.",
            fault=f"falls back on a wider threshold at {level}",
            settings={"neighbors": needed},
        )

    def _check(self, context: Context) -> Context:
        if context.shape[1] != self.columns:
            raise InputError(
                f"context has shape {context.shape}, but had {self.columns} columns at "
                "calibration.",
                field="context",
            )
        if self.metric == "haversine":
            require_degrees(self.places(context))
        return context

    def _embedded(self, context: Context) -> tuple[Floats, Floats]:
        """Places and features, each in a space where the kernel is round."""
        features = context[:, self.coordinates : self.columns] / self.feature_scale
        if self.metric == "haversine":
            return on_the_globe(self.places(context)), features
        return np.ascontiguousarray(context[:, : self.coordinates]), features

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
        uniforms = context[:, self.columns :]
        direction, shift = np.hsplit(special.ndtri(uniforms[:, 1:]), [dimensions])
        radius = kernel.radius(uniforms[:, 0], dimensions)
        step = direction * (radius * bandwidths / np.linalg.norm(direction, axis=1))[:, None]
        own = kernel.weigh(kernel.factor * radius**2) * np.exp(-np.vecdot(shift, shift) / 2)
        return _Centres(places + step, features + shift, bandwidths, own)

    def _weights(self, centres: _Centres, rows: Ints, near: Ints) -> RowWeights:
        kernel, weights = KERNELS[self.kernel], np.empty((len(rows), len(near)))
        features = self.features[near]
        write = self._exponents(centres.places[rows], centres.bandwidths[rows], near, kernel.factor)

        def fill(block: slice) -> None:
            kernel.weigh(write(block, weights[block]))
            if features.shape[1]:
                apart = cdist(centres.features[rows[block]], features, "sqeuclidean")
                weights[block] *= KERNELS["gaussian"].weigh(-apart / 2)

        dropped = 0 if kernel.compact else TRUNCATION * (1 - len(near) / len(self.order))
        test = centres.test_weights[rows] + dropped
        return RowWeights(self.order[near], RowTails(weights, fill), test, "approximate")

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

    def _nearby(self, centres: _Centres, rows: Ints, near: Ints, which: Ints) -> tuple[Ints, Bools]:
        places, bandwidths = centres.places[rows[which]], centres.bandwidths[rows[which]]
        inside = self._exponents(places, bandwidths, near, 1)(slice(None), None) <= 1 + 1e-12
        return self.order[near], inside


def _swapped(context: Context) -> Context:
    return context[:, [1, 0, *range(2, context.shape[1])]]
