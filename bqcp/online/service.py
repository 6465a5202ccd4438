"""A predictor in service: it takes labels as they come, and adapts or recalibrates."""

import copy
from contextlib import nullcontext
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Ints, as_count, require_same_length
from bqcp.inputs.errors import InputError, collected_warnings, warn
from bqcp.inputs.hashing import row_uniforms
from bqcp.online.adaptation import AdaptiveLevel
from bqcp.online.monitor import CoverageMonitor, is_empty
from bqcp.online.pending import PendingRows, Rows, as_tickets, select
from bqcp.online.recent import RecentRows
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.levels import as_confidence, as_fraction, describe_level
from bqcp.posterior.planning import required_calibration_size
from bqcp.predictors.base import Predictor
from bqcp.weighting.base import Context


class Issued(NamedTuple):
    """Each row's ticket, to hand back with its label, and its interval or set."""

    tickets: Ints
    predictions: NDArray[Any]


class OnlineConformal:
    """Serves a calibrated predictor's sets or intervals, and learns from labels as they arrive.

    Labels may be late and out of order: each is judged by the prediction that was issued.

    Parameters
    ----------
    predictor : Predictor
        It is not changed. The attribute `predictor` is the calibration now in force. If it controls
        a risk, a row counts as a miss with the probability of its loss over the loss's bound.
    alpha, confidence
        As for the predictor.
    step : float
        Above 0, adaptive conformal inference: each miss lowers `level` and each hit raises it, so
        that the long-run miss rate is held to `alpha` on any stream. Try 0.005.
    recalibrate : int, "alarm" or None
        A number recalibrates on the latest labelled rows after every so many labels. "alarm" waits
        for the monitor's alarm, and recalibrates once `calibration_size` later rows are labelled.
    calibration_size : int, optional
        The rows in a new calibration set; by default as many as in the first.
    max_pending : int
        A prediction stops waiting for its label when this many newer ones have been made.
    window, false_alarm
        For `monitor`, the `CoverageMonitor` that sees every outcome and records recalibrations.

    Examples
    --------
    >>> from bqcp import ConformalRegressor
    >>> reg = ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201))
    >>> online = OnlineConformal(reg, alpha=0.1, step=0.01)
    >>> tickets, intervals = online.predict([0, 0])
    >>> intervals[0], online.observe(tickets, [150, 195])
    (array([-181.,  181.]), array([ True, False]))
    >>> online.predict([0]).predictions
    array([[-183.,  183.]])
    """

    def __init__(
        self,
        predictor: Predictor,
        alpha: float = 0.1,
        confidence: float | None = None,
        *,
        step: float = 0.0,
        recalibrate: int | Literal["alarm"] | None = None,
        calibration_size: int | None = None,
        max_pending: int = 100_000,
        window: int = 500,
        false_alarm: float = 0.01,
    ) -> None:
        if not hasattr(predictor, "require_calibrated"):
            raise InputError(
                f"predictor must be a calibrated predictor, not a {type(predictor).__name__}.",
                field="predictor",
            )
        calibration = predictor.calibration
        self.predictor, self._bound = copy.copy(predictor), calibration.evidence.bound
        self.alpha = as_fraction(alpha, "alpha", self._bound)
        self.confidence = as_confidence(confidence)
        adapts = not (isinstance(step, Real) and step == 0)
        self._level = AdaptiveLevel(self._share, as_fraction(step, "step") if adapts else 0.0)
        self._level.limit_to(predictor.scores_)
        self._pending = PendingRows(as_count(max_pending, "max_pending"))
        self._schedule = recalibrate
        n = len(predictor.scores_)
        size = n if calibration_size is None else as_count(calibration_size, "calibration_size")
        self._check_settings(size)

        self._recent = RecentRows(size)
        steps = np.arange(n) if calibration.steps is None else calibration.steps
        first: Rows = {"ticket": steps - n, "evidence": calibration.evidence}
        if calibration.context is not None:
            first["context"] = calibration.context
        self._recent.add(first)
        self._first_current_ticket = 0
        self._warned: set[str] = set()
        self.monitor = CoverageMonitor(self._law(), window, false_alarm)

    @property
    def level(self) -> float:
        """The alpha of the next prediction. At 0 or below, predictions cover everything."""
        return self._level.value * self._bound

    @property
    def pending(self) -> int:
        """How many predictions wait for their labels."""
        return self._pending.waiting

    @property
    def expired(self) -> int:
        """How many predictions have stopped waiting, for `max_pending`."""
        return self._pending.expired

    def is_pending(self, tickets: Any) -> Bools:
        """Which of these tickets `observe` would accept."""
        return self._pending.holds(as_tickets(tickets))

    def predict(self, X: Any, context: Any = None) -> Issued:
        """Tickets, and intervals or sets. The model is called once, here; X is not kept."""
        outputs = self.predictor.outputs(X)
        if len(outputs) > self._pending.limit:
            raise InputError(
                f"X has {len(outputs):,} rows, but only max_pending={self._pending.limit:,} can "
                "wait for labels.",
                "Raise it, or predict fewer rows at a time.",
                field="X",
            )
        predictor = self.predictor.numbered(self._pending.issued + np.arange(len(outputs)))
        read = self._context(X, len(outputs), context)
        rows = {"output": outputs} | ({} if read is None else {"context": read})
        rows["issued"] = predictor.nested_sets(outputs, self._thresholds(predictor, read))[..., 0]
        rows["seen"] = np.full(len(outputs), self.monitor.seen)
        tickets = self._pending.add(rows)
        if self.expired:
            self._warn_once(
                "expiry",
                f"Predictions over max_pending={self._pending.limit:,} ago no longer wait for "
                "their labels; `expired` counts them. Raise max_pending if labels come that late.",
            )
        return Issued(tickets, rows["issued"])

    def observe(self, tickets: Any, y: Any) -> NDArray[Any]:
        """Take the labels of one ticket or several. Returns whether each was covered, or its loss.

        A batch has the same effect as its rows one by one.
        """
        if is_empty(tickets, y):
            return np.zeros(0, dtype=bool)
        tickets, y = as_tickets(tickets), y if np.ndim(y) else [y]
        require_same_length(tickets=tickets, y=y)
        rows = self._pending.look_up(tickets)
        outputs, issued = rows.pop("output"), rows.pop("issued")
        lag = int((self.monitor.seen + np.arange(len(tickets)) - rows.pop("seen")).max())
        predictor = self.predictor.numbered(tickets)
        rows |= {"ticket": tickets, "evidence": predictor.evidence(outputs, y)}
        if predictor.calibration.weighting.by_label:
            rows["context"] = predictor.label_codes(y)[0]
        results = predictor.evaluate(issued, y)
        hits = self._hits(results, tickets)
        sizes = None if predictor.most_measured else predictor.sizes(issued)

        self._pending.release(tickets)
        done = 0
        while done < len(hits):
            part = slice(done, done + self._labels_until_due())
            self._learn(select(rows, part), hits[part], None if sizes is None else sizes[part])
            done = part.stop
        if lag * self._level.step > 1:
            self._warn_once(
                "lag",
                f"{lag:,} labels moved the level between a prediction and its own label, so it "
                f"may swing widely. Use a step below {0.5 / lag:.2g}, or smaller batches.",
            )
        return results

    def recalibrate(self) -> Self:
        """Recalibrate now, on the latest `calibration_size` labelled rows."""
        self._require_recalibration(len(self._recent))
        self._recalibrate("manual")
        return self

    def __repr__(self) -> str:
        return f"OnlineConformal(level={self.level:.4g}, pending={self.pending:_}, {self.monitor})"

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    # Prediction

    def _context(self, X: Any, count: int, context: Any) -> Context | None:
        calibration = self.predictor.calibration
        read = calibration.read(context, X, count)
        if (read is None) != (calibration.context is None) and not calibration.weighting.by_label:
            raise InputError("Give context= here and in calibrate, or in neither.", field="context")
        return read

    def _thresholds(self, predictor: Predictor, context: Context | None) -> Floats:
        if self.level <= 0:
            return np.full((1, 1), np.inf)
        # Below alpha, infinite thresholds are how adaptation catches up, and no cause to warn.
        with collected_warnings() if self.level < self.alpha else nullcontext():
            question = predictor.question(self.level, self.confidence)
            return predictor.answers(question, context)["threshold"]

    # Learning

    @property
    def _share(self) -> float:
        """The share of rows that may count as misses."""
        return self.alpha / self._bound

    def _hits(self, results: NDArray[Any], tickets: Ints) -> Bools:
        """A loss is a miss by a draw that belongs to its ticket, so that the mean is the risk."""
        if results.dtype == bool:
            return results
        draws = row_uniforms(tickets[:, None], self.predictor.seed_, numbers=tickets)[:, 0]
        return np.asarray(draws >= results / self._bound)

    def _labels_until_due(self) -> int:
        """So many labels can be taken before a recalibration could be due."""
        if self._schedule is None:
            return self._pending.limit
        if self._schedule == "alarm":
            return self._recent.size - (len(self._recent) if self.monitor.drifted else 0)
        return self._schedule - self.monitor.seen % self._schedule

    def _learn(self, rows: Rows, hits: Bools, sizes: Floats | None) -> None:
        monitor = self.monitor
        seen, drifted = monitor.seen, monitor.drifted
        monitor.record(hits, sizes, rows["ticket"] >= self._first_current_ticket)
        self._level.update(hits)
        if self._schedule == "alarm" and monitor.drifted and not drifted:
            # Earlier rows may precede the change, and are not a fair sample: they raised the alarm.
            taken = monitor.alarms[-1] - seen
            self._recent.restart(after=int(rows["ticket"][taken - 1]))
            rows = select(rows, slice(taken, None))
        self._recent.add(rows)
        if self._schedule == "alarm":
            if monitor.drifted and len(self._recent) == self._recent.size:
                self._recalibrate("alarm")
        elif self._schedule is not None and monitor.seen % self._schedule == 0:
            self._recalibrate("schedule")

    def _recalibrate(self, reason: str) -> None:
        rows, fresh = self._recent.rows(), copy.copy(self.predictor)
        fresh.calibration = fresh.calibration.renewed(rows["evidence"], rows.get("context"))
        self.predictor, self._first_current_ticket = fresh, self._pending.issued
        self._level.limit_to(fresh.scores_)
        self.monitor.restart(self._law(), reason)

    def _law(self) -> CoverageLaw | AverageLaw:
        """The law of coverage over all rows. Only one fixed threshold has an exact one."""
        calibration, share = self.predictor.calibration, self._share
        fixed = calibration.weighting.entries == "all" and not self._level.step
        if fixed and calibration.evidence.quantity.name == "coverage":
            return calibration.posterior().law_under(self.alpha, self.confidence)
        size = calibration.weigher.effective_size
        return CoverageLaw(size * (1 - share), size * share, "approximate")

    # Settings

    def _check_settings(self, size: int) -> None:
        if self._level.step and self.confidence is not None:
            raise InputError(
                "step steers coverage to 1 - alpha, which undoes the margin that confidence adds.",
                "Pass one of them.",
                field="step",
            )
        if self._schedule is None:
            return
        if self._schedule != "alarm":
            as_count(self._schedule, "recalibrate, unless it is 'alarm' or None,")
        elif self._level.step:
            raise InputError(
                "step hides drift from the alarm, so recalibrate='alarm' would wait in vain.",
                "Pass step=0, or a number of labels as recalibrate.",
                field="step",
            )
        self._require_recalibration(size)

    def _require_recalibration(self, size: int) -> None:
        self.predictor.calibration.weighting.require_renewable()
        if size < (needed := required_calibration_size(self._share, self.confidence)):
            raise InputError(
                f"{describe_level(self.alpha, self.confidence)} needs {needed} calibration rows, "
                f"and a new calibration would have {size}.",
                "Raise calibration_size, or wait for more labels.",
            )
