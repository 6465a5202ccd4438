"""Flags for the rows of a table that stand out, with few false discoveries among them."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bqcp.calibration.question import KINDS
from bqcp.inputs.arrays import Bools, Floats, Seed, as_floats, as_vector, require_same_length
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.labels import listed
from bqcp.inputs.sampling import spaced_rows
from bqcp.posterior.dependence.design_effect import effect_of_tail
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.levels import SLACK, as_confidence, as_fraction
from bqcp.predictors.calibrated import Calibrated, Learnt
from bqcp.predictors.frames import frame_like
from bqcp.predictors.p_values import p_values_at
from bqcp.scores.detectors import as_outliers, detector_scores, warn_if_reversed
from bqcp.weighting.base import Context

if TYPE_CHECKING:
    import pandas as pd

    from bqcp.reporting.report import Report

TAIL_ROWS = 30
"""The design effect is that of the highest hundredth of the scores, or of this many."""


class ConformalOutliers(Calibrated):
    """P-values for being a normal row, and flags whose false discovery rate is controlled.

    Parameters
    ----------
    model : fitted detector, function, or None
        Higher scores are stranger. scikit-learn's `score_samples` runs the other way, and is
        negated. PyOD's `decision_function`, a function's result and a classifier's score for 1
        against 0 are taken as they are. With None, X is the scores.
    cut : float, optional
        Flag the rows whose outcome y will be above it, and not outliers (Jin & Candès). The model
        then predicts y.
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
        Under any but `Groups`, the false discovery rate is approximate.
    random_state
        For a randomized weighting.

    Examples
    --------
    >>> normal = np.random.default_rng(0).normal(size=1000)
    >>> outliers = ConformalOutliers().calibrate(normal)
    >>> outliers.p_values([0.0, 2.0, 5.0]).round(3)
    array([0.467, 0.018, 0.001])
    >>> outliers.flag([0.0, 1.0, 5.0], fdr=0.1)
    array([False, False,  True])
    """

    def __init__(
        self,
        model: Any = None,
        cut: float | None = None,
        weighting: Any = None,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(model, weighting, random_state=random_state)
        self.cut = cut

    def calibrate(self, X: Any, y: Any = None, context: Any = None, units: Any = None) -> Self:
        """Score normal rows that the model was not fitted on. `units` is as for any predictor.

        If `y` marks some as outliers, they are left out. With a `cut`, `y` is the outcome.
        """
        return super().calibrate(X, y, context, units)

    def p_values(self, X: Any, confidence: float | None = None, context: Any = None) -> Floats:
        """For each row, the probability that a normal row scores at least as high.

        They are valid on average over calibration sets or, with `confidence`, all of them for this
        one, with that probability.
        """
        return self.tested(X, confidence, context)[1]

    def flag(
        self, X: Any, fdr: float = 0.1, confidence: float | None = None, context: Any = None
    ) -> Bools:
        """Which rows stand out. On average, at most the share `fdr` of the flags are false.

        That average is over tables like X, and over calibration sets unless there is a
        `confidence`. A row's flag depends on the others, so pass the whole table at once.
        """
        return self._flagged(*self.tested(X, confidence, context), fdr)

    def flag_frame(
        self, X: Any, fdr: float = 0.1, confidence: float | None = None, context: Any = None
    ) -> "pd.DataFrame":
        """The columns flagged, p_value, score, fdr, confidence and kind."""
        return self.frame_of(X, *self.tested(X, confidence, context), fdr, confidence)

    def tested(self, X: Any, confidence: float | None, context: Any) -> tuple[Floats, Floats]:
        """The scores and p-values of a table, or of one part of it."""
        calibration = self.calibration
        require_aligned(X=X, context=context)
        scores = self.outputs(X)
        read = calibration.read(context, X, len(scores))
        p_values = self._p_values(scores, confidence, read)
        if calibration.weighting.entries == "group" and read is not None:
            self._warn_of_new_groups(read[p_values == 1])
        return scores, p_values

    def frame_of(
        self, X: Any, scores: Floats, p_values: Floats, fdr: float, confidence: float | None
    ) -> "pd.DataFrame":
        """`flag_frame`, from what `tested` gave for all the parts. X lends only its index."""
        flagged = self._flagged(scores, p_values, fdr)
        columns = {"flagged": flagged, "p_value": p_values, "score": scores, "fdr": fdr}
        columns |= {"confidence": confidence or np.nan, "kind": KINDS.index(self.kind)}
        return frame_like(X, len(scores), columns)

    @property
    def kind(self) -> Kind:
        """The false discovery rate is "at least" as safe as stated, or "approximate"."""
        proved = self.calibration.weighting.entries in ("all", "group")
        return "at least" if proved and self.calibration.units is None else "approximate"

    def smallest_p_value(self, confidence: float | None = None) -> float:
        """That of a row above all calibration rows; under a weighting, where it is lowest."""
        read = self.calibration.context
        read = None if read is None else read[spaced_rows(len(read), 200)]
        highest = np.full(1 if read is None else len(read), np.inf)
        return float(self._p_values(highest, confidence, read).min())

    def is_sought(self, y: Any) -> Bools:
        """Whether a flag would be right for each `y`: an outlier, or an outcome above the cut."""
        if self.cut is None:
            return as_outliers(y)
        if y is None:
            raise InputError("cut needs the outcomes.", "Pass y to calibrate.", field="y")
        if (cut := as_floats(self.cut, "cut")).ndim:
            raise InputError(f"cut must be one number, not {self.cut!r}.", field="cut")
        return as_vector(y, "y") > cut

    def report(
        self,
        X: Any = None,
        y: Any = None,
        fdr: float = 0.1,
        confidence: float | None = None,
        context: Any = None,
        *,
        units: Any = None,
    ) -> "Report":
        """What this calibration set can find; what it flags in `X`; and, with `y`, how rightly."""
        from bqcp.reporting.report import report_on_outliers

        return report_on_outliers(self, X, y, fdr, confidence, context, units)

    # The protocol

    def outputs(self, X: Any) -> Floats:
        return detector_scores(self.model, X, predicts=self.cut is not None)

    def scores(self, outputs: Floats, y: Any) -> Floats:
        # A row that passes the cut can be no false discovery, but it counts among the rows.
        return outputs.copy() if self.cut is None else np.where(self.is_sought(y), -np.inf, outputs)

    def point_predictions(self, outputs: Floats) -> Floats | None:
        return None if self.cut is None else outputs

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        outputs, rows = self.outputs(X), None
        if y is not None or self.cut is not None:
            require_same_length(X=outputs, y=(sought := self.is_sought(y)))
            name = "outliers" if self.cut is None else "rows above the cut"
            warn_if_reversed(outputs, sought, name, "Negate the scores, or check y.")
            if self.cut is None and not len(rows := np.flatnonzero(~sought)):
                remedy = "If all of them are normal, leave y out."
                raise InputError("y marks every row as an outlier.", remedy, field="y")
        return Learnt(outputs, self.evidence(outputs, y), rows)

    def _p_values(self, scores: Floats, confidence: float | None, read: Context | None) -> Floats:
        calibration, confidence = self.calibration, as_confidence(confidence)
        if confidence is not None and (groups := calibration.weigher.groups) is not None:
            confidence = 1 - (1 - confidence) / (int(groups.max()) + 1)  # for all groups at once
        p_values = p_values_at(calibration, scores, read, confidence, self.row_numbers)
        if confidence is not None or calibration.units is None:
            return p_values
        # A new unit can lie beyond all old ones with all its rows, so the last gap weighs more.
        gap = p_values_at(calibration, np.full(len(scores), np.inf), read, None, self.row_numbers)
        top = max(TAIL_ROWS, len(calibration) // 100)
        level = max(1 - top / len(calibration), 0.5)
        extra = gap * (effect_of_tail(calibration.units, self.scores_, level) - 1)
        return (p_values + extra) / (1 + extra)

    def _warn_of_new_groups(self, groups: Context) -> None:
        if not len(groups) or not (new := self.calibration.posterior(groups).n == 0).any():
            return
        names = listed(list(dict.fromkeys(groups[new].tolist())))
        warn(f"Nothing can be flagged for {names}: no calibration row is of that group.")

    def _flagged(self, scores: Floats, p_values: Floats, fdr: float) -> Bools:
        fdr = as_fraction(fdr, "fdr")
        flagged = p_values <= largest_discovery(p_values, fdr)
        if not flagged.any() and (beyond := scores > self.scores_.max()).any():
            warn(_too_few(int(beyond.sum()), float(p_values.min()), len(scores), fdr))
        return flagged


def largest_discovery(p_values: Floats, fdr: float) -> float:
    """Benjamini and Hochberg's cutoff: the largest k-th p-value within fdr * k / m; else 0."""
    step = fdr * (1 + SLACK) / len(p_values)
    small = np.sort(p_values[p_values <= step * len(p_values)])
    return float(small[small <= step * np.arange(1, len(small) + 1)].max(initial=0))


def fewest_flags(smallest: float, rows: int, fdr: float) -> int:
    """How many of `rows` must have the `smallest` p-value for any to be flagged."""
    return math.ceil(smallest * rows / fdr * (1 - SLACK))


def _too_few(beyond: int, smallest: float, rows: int, fdr: float) -> CalibrationWarning:
    needed = fewest_flags(smallest, rows, fdr)
    why = f"{needed:,} would have to stand out together" if needed <= rows else "that is too high"
    return CalibrationWarning(
        f"Nothing is flagged, although {beyond:,} of {rows:,} rows score above every calibration "
        f"row. The smallest p-value is {smallest:.2g}, and at fdr={fdr:g} {why}.",
        "To find fewer, use more calibration rows or a larger fdr.",
    )
