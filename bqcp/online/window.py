"""The latest outcomes of a stream, and a record of their averages that never outgrows a plot."""

from dataclasses import dataclass, field

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints

TRACE_POINTS = 1000
POINTS_PER_WINDOW = 50


@dataclass(eq=False)
class RollingWindow:
    """The last `length` hits and sizes. A size that was not given is NaN."""

    length: int
    seen: int = 0
    hits: Bools = field(default_factory=lambda: np.zeros(0, bool))
    sizes: Floats = field(default_factory=lambda: np.zeros(0))
    trace: Floats = field(default_factory=lambda: np.zeros((0, 5)))
    """At every `stride` outcomes: their number, coverage, mean size, and the law's two shapes."""

    @property
    def stride(self) -> int:
        """The least power of two that respects both limits on points. It never falls."""
        filled = min(self.seen, self.length)
        return 1 << max(filled // POINTS_PER_WINDOW, self.seen // TRACE_POINTS).bit_length()

    @property
    def coverage(self) -> float:
        return int(np.count_nonzero(self.hits)) / len(self.hits) if self.seen else np.nan

    @property
    def mean_size(self) -> float:
        return float(self._means(self.sizes, np.array([len(self.sizes)]))[0])

    def extend(self, hits: Bools, sizes: Floats | None, a: float, b: float) -> None:
        """Take outcomes that were served under the coverage law Beta(a, b)."""
        before, old_stride, kept = self.seen, self.stride, len(self.hits)
        self.seen += len(hits)
        stride = self.stride
        if stride > old_stride:
            self.trace = self.trace[self.trace[:, 0] % stride == 0]
        sizes = np.concatenate([self.sizes, np.full(len(hits), np.nan) if sizes is None else sizes])
        hits = np.concatenate([self.hits, hits])
        if self.seen // stride > before // stride:
            counts = np.arange(before // stride + 1, self.seen // stride + 1) * stride
            means = (self._means(values, counts - before + kept) for values in (hits, sizes))
            points = np.column_stack(np.broadcast_arrays(counts, *means, a, b))
            self.trace = np.concatenate([self.trace, points])
        self.hits, self.sizes = hits[-self.length :].copy(), sizes[-self.length :].copy()

    def _means(self, values: Bools | Floats, ends: Ints) -> Floats:
        """The mean, without NaN, of the window that stops before each of `ends`.

        Each is summed afresh: running sums would round differently for each way of batching, and
        one infinite width would spoil all that follow.
        """
        edges = np.column_stack([np.maximum(ends - self.length, 0), ends]).ravel()
        padded = np.append(values, np.nan)
        missing = np.isnan(padded)
        if missing.all():
            return np.full(len(ends), np.nan)
        padded[missing] = 0
        given = np.add.reduceat(~missing, edges, dtype=np.float64)[::2]
        return np.add.reduceat(padded, edges)[::2] / np.where(given, given, np.nan)
