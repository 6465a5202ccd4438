"""Conformal predictive distributions: each row's y, as its calibration scores would place it.

A score is signed by the side of its interval on which y fell. Through a test row's interval, each
signed score is then one value of y, an atom, and the atoms rise with the scores. So questions about
y are questions to the posterior of the signed scores, and no row's atoms need be listed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Question
from bqcp.inputs.arrays import (
    Floats,
    Ints,
    Seed,
    as_vector,
    require_fits,
    require_same_length,
    row_blocks,
)
from bqcp.inputs.codes import rows_alike
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError, warn
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.masses.order import as_threshold_columns
from bqcp.posterior.masses.tails import weight_below
from bqcp.posterior.numerics.search import count_leading
from bqcp.posterior.posterior import Posterior
from bqcp.predictors.crps import crps_of_atoms, crps_of_ramp
from bqcp.weighting.base import Context


class DistributionBand(NamedTuple):
    """Two functions of y, between which the true distribution function lies at every y at once."""

    lower: Callable[[Any], Floats]
    upper: Callable[[Any], Floats]

    def at(self, y: Any) -> tuple[Floats, Floats]:
        return self.lower(y), self.upper(y)


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveDistribution:
    """What `predict_distribution` returns: a distribution of y for each of m rows.

    `y` may be one number, one for each row (m,), or several for each row (m, T) or (1, T). Like
    coverage, its probabilities are averages over the predictor's `coverage_of`.

    >>> from bqcp import ConformalRegressor
    >>> reg = ConformalRegressor().calibrate(np.zeros(99), np.arange(-49, 50))
    >>> forecast = reg.predict_distribution([100, 200])
    >>> forecast.ppf([0.05, 0.95])
    array([[ 55., 145.],
           [155., 245.]])
    >>> forecast.cdf(140).round(2), forecast.crps([100, 100]).round(1)
    (array([0.91, 0.  ]), array([ 8.2, 83.5]))
    """

    intervals: Callable[[NDArray[Any], Floats], Floats]
    outputs: NDArray[Any]
    calibration: Calibration
    """Of the signed scores."""
    context: Context | None
    origin: float
    """The score whose signed score is 0."""
    labels: Any = None
    """The index of a pandas X."""

    def __len__(self) -> int:
        return len(self.outputs)

    def __repr__(self) -> str:
        return f"PredictiveDistribution(rows={len(self)}, n={len(self.calibration)})"

    def cdf(self, y: Any) -> Floats:
        """The weighted share of the atoms that are at most `y`."""

        def share(posterior: Posterior, entries: Ints, rank: Ints) -> Floats:
            total = posterior.weighted.tails.total[entries]
            below = weight_below(posterior.weighted.tails, entries, rank)
            shares: Floats = np.full(rank.shape, 0.5)
            np.divide(below, total, out=shares, where=total > 0)
            return shares

        return self._at(y, share)

    def ppf(self, q: Any) -> Floats:
        """Quantiles, (m,) or (m, Q), rounded outwards as conformal thresholds are.

        So on average y is at most ``ppf(0.95)`` with probability at least 0.95, and at least
        ``ppf(0.05)`` with the same. Past what the calibration rows support, they are infinite.
        """
        require_fits(len(self) * np.size(q), "The quantiles", "Ask for fewer at a time.")
        levels = np.array([as_fraction(one, "q") for one in np.asarray(q).flat])
        signed = np.empty((len(self), len(levels)))
        for side, calibration in ((1, self.calibration), (-1, self._mirrored)):
            if (asked := (levels >= 0.5) == (side > 0)).any():
                tails = np.minimum(levels, (1 - levels).round(12))[asked]
                answers = calibration.thresholds(Question(tails, None), self.context)
                signed[:, asked] = side * answers["threshold"]
        return self._atoms(np.arange(len(self)), signed).reshape(len(self), *np.shape(q))

    def pit(self, y: Any, rng: Seed = None) -> Floats:
        """The probability integral transform: `cdf`, with ties and the row's own weight drawn.

        On new rows it is uniform, exactly so without weights or within groups.
        """

        def share(own: int, posterior: Posterior, entries: Ints, rank: Ints) -> Floats:
            test = posterior.weighted.test_weight[entries]
            below = weight_below(posterior.weighted.tails, entries, rank) + own * test
            return np.asarray(below / (posterior.weighted.tails.total[entries] + test))

        lowest, highest = self._at(y, partial(share, 0), np.less), self._at(y, partial(share, 1))
        return np.asarray(np.random.default_rng(rng).uniform(lowest, highest))

    def band(self, confidence: float = 0.95) -> DistributionBand:
        """Bounds on the distribution function, which hold for this calibration set."""
        confidence = as_fraction(confidence, "confidence")
        lower, upper = partial(_lower_end, confidence), partial(_upper_end, confidence)
        return DistributionBand(
            partial(self._at, value=lower, confident=True),
            partial(self._at, value=upper, confident=True),
        )

    def crps(self, y: Any) -> Floats:
        """Each row's continuous ranked probability score: the integral of (`cdf` - step at y)^2."""
        require_aligned(X=self.labels, y=y)
        observed = as_vector(np.full(len(self), y) if np.isscalar(y) else y, "y")
        require_same_length(X=self.outputs, y=observed)
        scores = np.full(len(self), np.inf)
        for rows, posterior, entries in self._parts(False):
            candidates, tails = posterior.candidates, posterior.weighted.tails
            rows, entries = (one[tails.total[entries] > 0] for one in (rows, entries))
            if tails.weighted and not tails.shared:
                for some in row_blocks(len(rows), int(candidates.sizes[0])):
                    atoms, weights = (
                        self._atoms(rows[some], candidates.of(0)),
                        tails.dense(entries[some]),
                    )
                    scores[rows[some]] = crps_of_atoms(atoms, weights, observed[rows[some]])
                continue
            for alike in rows_alike(candidates.starts[entries]):
                entry, which = entries[alike[0]], rows[alike]
                told = candidates.of(entry), tails.of(entry), observed[which]
                scores[which] = self._crps_of_shared(which, *told)
        return scores

    def _crps_of_shared(self, rows: Ints, signed: Floats, weights: Floats, y: Floats) -> Floats:
        """From running sums where, on each side, atoms are in line with their scores."""
        shares = weights / weights.sum()
        middles, scores = np.cumsum(shares) - shares / 2, np.zeros(len(rows))
        for side in np.split(np.arange(len(signed)), [np.searchsorted(signed, 0, "right")]):
            if not len(side):
                continue
            own, parts = signed[side], (shares[side], middles[side])
            probes = np.array([own[0], own[0] / 2 + own[-1] / 2, own[-1]])
            first, middle, last = self._atoms(rows, probes).T
            with np.errstate(invalid="ignore"):
                rounding = 4 * np.spacing(np.maximum(abs(first), abs(last)))
                straight = abs(first / 2 + last / 2 - middle) <= rounding
            along = (own - own[0]) / (own[-1] - own[0] or 1)
            scores[straight] += crps_of_ramp(
                first[straight], last[straight], along, *parts, y[straight]
            )
            bent = np.flatnonzero(~straight)
            for block in row_blocks(len(bent), len(side)):
                some = bent[block]
                scores[some] += crps_of_atoms(
                    self._atoms(rows[some], own), parts[0], y[some], parts[1]
                )
        return scores

    def _at(
        self,
        y: Any,
        value: Callable[[Posterior, Ints, Ints], Floats],
        precedes: np.ufunc = np.less_equal,
        confident: bool = False,
    ) -> Floats:
        """`value` of how many of each row's atoms precede each y."""
        require_aligned(X=self.labels, y=y)
        columns, last = as_threshold_columns(y, (len(self),), "y")
        require_fits(columns.size, "The probabilities", "Ask for fewer at a time.")
        values = np.empty(columns.shape)
        for rows, posterior, entries in self._parts(confident):
            for block in row_blocks(len(rows), columns.shape[1]):
                some, own = rows[block], entries[block, None]
                rank = self._atoms_before(columns[some], some, posterior, own, precedes)
                values[some] = value(posterior, own, rank)
        return values.reshape(len(self), *last)

    def _atoms_before(
        self, y: Floats, rows: Ints, posterior: Posterior, entries: Ints, precedes: np.ufunc
    ) -> Ints:
        signed = posterior.candidates
        return count_leading(
            lambda rank: precedes(self._atoms(rows, signed.at(entries, rank)), y),
            signed.sizes[entries],
            y.shape,
        )

    def _parts(self, confident: bool) -> Iterator[tuple[Ints, Posterior, Ints]]:
        alone = 0
        for rows, posterior, entries in self.calibration.parts(self.context, len(self), confident):
            alone += int(np.count_nonzero(posterior.weighted.tails.total[entries] == 0))
            yield rows, posterior, entries
        if alone:
            warn(
                f"No calibration row has weight for {alone:,} of {len(self):,} rows, so nothing is "
                "known of their y. Calibrate on rows like them, or use flatter weights."
            )

    def _atoms(self, rows: Ints, signed: Floats) -> Floats:
        """The y, (m, T), that has each signed score in each of these rows."""
        signed = np.broadcast_to(signed, (len(rows), signed.shape[-1]))
        outputs = self.outputs[rows.repeat(signed.shape[1])]
        lower, upper = self.intervals(outputs, np.abs(signed).reshape(-1) + self.origin).T
        return np.asarray(np.where(signed.reshape(-1) > 0, upper, lower)).reshape(signed.shape)

    @cached_property
    def _mirrored(self) -> Calibration:
        signed = self.calibration.evidence
        return replace(self.calibration, evidence=Scores(-signed.points, kind=signed.kind))


def signed_calibration(calibration: Calibration) -> tuple[Calibration, float]:
    """The calibration of the signed scores, and the score that they are measured from."""
    evidence = cast("Scores", calibration.evidence)
    if (above := evidence.above) is None:
        raise InputError(
            "A distribution needs to know on which side of its prediction each calibration row "
            "fell, and this calibration does not.",
            "Calibrate one output with side='both'. A file of format 1 must be calibrated again.",
            field="side",
        )
    finite = evidence.values[np.isfinite(evidence.values)]
    # At a score of 0 the two ends meet. Where scores can be lower, the origin is below them all.
    origin = 0.0 if evidence.floor == 0 or not len(finite) else finite.min() - (np.ptp(finite) or 1)
    signed = np.where(above, evidence.values - origin, origin - evidence.values)
    return replace(calibration, evidence=Scores(signed, kind=evidence.kind)), float(origin)


def _lower_end(confidence: float, posterior: Posterior, entries: Ints, rank: Ints) -> Floats:
    return posterior.band(confidence).lower_at_rank(entries, rank)


def _upper_end(confidence: float, posterior: Posterior, entries: Ints, rank: Ints) -> Floats:
    return posterior.band(confidence).upper_at_rank(entries, rank)
