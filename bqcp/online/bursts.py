"""Cutting a stream into blocks that are long enough to be nearly independent of each other."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, Ints

USUAL_BURST = 16
SPANS = 2 ** np.arange(8)[:, None]
"""The lengths, in bins, at which neighbouring stretches are compared."""
BINS_KEPT = 2 * int(SPANS.max())
NOISE, SKEW = 1.5, 20.0
"""A design effect that is measured on k stretches is lowered by NOISE / sqrt(k) + SKEW / k."""
CLEARLY_BUNCHED = 1.5


def block_length(design_effect: Any) -> Any:
    """How many outcomes a block needs, if `design_effect` of them count as one.

    The constants come from simulation. Weak dependence can reach far, so the length starts steeply.
    """
    return 28 * np.sqrt(np.maximum(design_effect - 1.1, 0))


class Blocks(NamedTuple):
    """For each block that a batch completes: how far into the batch, its size and its misses."""

    ends: Ints
    sizes: Ints
    misses: Ints


@dataclass(eq=False)
class BlockCutter:
    """Counts misses in bins of `width` outcomes, and joins more bins the more the misses bunch.

    Bunching is measured only where a stretch has more misses than the next. A burst ends, so it
    shows there; a lasting fall in coverage does not, and so cannot pass for bursts and hide itself.
    """

    width: int
    seen: int = 0
    misses: int = 0
    totals: Ints = field(default_factory=lambda: np.zeros(BINS_KEPT, np.intp))
    """The misses so far, at the end of each of the latest bins."""
    squared_drops: Floats = field(default_factory=lambda: np.zeros(len(SPANS)))
    """For each span, the sum of squares of the drops in misses from a stretch to the next."""
    opened_at: int = 0
    misses_at_opening: int = 0
    block_bins: int = 1
    """The length of the open block, which was chosen when it began."""
    design_effect: float = 1.0
    """How many outcomes count as one, if that is clearly more than 1."""

    def cut(self, missed: Bools, usual_rate: float) -> Blocks | None:
        """Take outcomes in order. No result depends on where a batch ends."""
        seen, misses, width = self.seen, self.misses, self.width
        self.seen += len(missed)
        self.misses += int(np.count_nonzero(missed))
        bins = np.arange(seen // width + 1, self.seen // width + 1)
        if not len(bins):
            return None
        totals = misses + missed.cumsum()[bins * width - seen - 1]
        effects = self._design_effects(bins, totals, usual_rate)
        self.design_effect = float(effects[-1]) if effects[-1] > CLEARLY_BUNCHED else 1.0
        lengths = np.maximum(np.rint(block_length(effects) / width), 1).astype(int).tolist()

        closing, next_end = [], self.opened_at // width + self.block_bins - int(bins[0])
        while next_end < len(lengths):
            closing.append(next_end)
            self.block_bins = lengths[next_end]
            next_end += self.block_bins
        if not closing:
            return None
        edges = np.concatenate([[self.opened_at], bins[closing] * width])
        counts = np.concatenate([[self.misses_at_opening], totals[closing]])
        self.opened_at, self.misses_at_opening = int(edges[-1]), int(counts[-1])
        return Blocks(edges[1:] - seen, edges[1:] - edges[:-1], counts[1:] - counts[:-1])

    def drop_open_block(self) -> None:
        """Let the next outcome begin a block."""
        self.seen = self.opened_at = self.seen - self.seen % self.width
        self.misses = self.misses_at_opening = int(self.totals[-1])

    def _design_effects(self, bins: Ints, totals: Ints, usual_rate: float) -> Floats:
        """After each bin: the variance of a stretch over the binomial one, at the worst span."""
        known, now = np.concatenate([self.totals, totals]), BINS_KEPT + np.arange(len(bins))
        drops = np.maximum(2 * known[now - SPANS] - known[now - 2 * SPANS] - totals, 0)
        pairs = np.maximum(bins - 2 * SPANS + 1, 0)
        squares = np.column_stack([self.squared_drops, (drops * (pairs > 0)) ** 2]).cumsum(axis=1)
        self.totals, self.squared_drops = known[-BINS_KEPT:].copy(), squares[:, -1].copy()
        rate = np.minimum(np.maximum(totals / (bins * self.width), usual_rate), 0.5)
        # Two spans' worth of pairs with no drop keep the first few, noisy pairs from counting much.
        variances = squares[:, 1:] / ((pairs + 2 * SPANS) * SPANS)
        effects = variances / (self.width * rate * (1 - rate))
        stretches = 1 + bins / SPANS
        return np.asarray((effects - NOISE / np.sqrt(stretches) - SKEW / stretches).max(axis=0))
