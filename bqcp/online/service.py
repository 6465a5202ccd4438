"""A predictor in service: it takes labels as they come, and adapts or recalibrates."""

import copy
import os
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Ints, as_count, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings, warn
from bqcp.inputs.hashing import row_uniforms
from bqcp.inputs.labels import as_labels, encode, factorize
from bqcp.online.adaptation import SeriesLevels, levels_for
from bqcp.online.arguments import has_rows, is_empty
from bqcp.online.expectation import expected_burst, expected_law
from bqcp.online.locking import Locked
from bqcp.online.monitor import CoverageMonitor
from bqcp.online.pending import PendingRows, Rows, as_tickets, select
from bqcp.online.recent import RecentRows
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.levels import as_confidence, as_fraction, describe_level
from bqcp.posterior.planning import required_calibration_size
from bqcp.predictors.base import Predictor
from bqcp.predictors.storage import SERVICE, state_of
from bqcp.storage.archive import write_archive
from bqcp.storage.objects import Describer, Stored, stored_name
from bqcp.weighting.base import Context

SAVED_AS_THEY_ARE = (
    *("alpha", "confidence", "_bound", "_step", "_schedule"),
    *("_levels", "_series", "_series_columns", "_first_current_ticket", "_warned"),
)
SAVED_BY_STATE: dict[str, Any] = {
    "_pending": PendingRows,
    "_recent": RecentRows,
    "monitor": CoverageMonitor,
}


class Issued(NamedTuple):
    """Each row's ticket, to hand back with its label, and its interval or set."""

    tickets: Ints
    predictions: NDArray[Any]


class OnlineConformal(Locked, Stored):
    """Serves a calibrated predictor's sets or intervals, and learns from labels as they arrive.

    Labels may be late and out of order: each is judged by the prediction that was issued. Several
    threads may use one service.

    Parameters
    ----------
    predictor : Predictor
        It is not changed. The attribute `predictor` is the calibration now in force. If it controls
        a risk, a row counts as a miss with the probability of its loss over the loss's bound.
    alpha, confidence
        As for the predictor.
    step : "auto", float or None
        Adaptive conformal inference: each miss lowers `level` and each hit raises it, so that the
        long-run miss rate is held to `alpha`. "auto" needs no tuning, and keeps thresholds finite.
        A number is the fixed step of the textbook, and 0 holds the level still. The default is 0,
        and becomes "auto" when `predict` is given `series`.
    recalibrate : int, "alarm" or None
        A number recalibrates on the latest labelled rows after every so many labels. "alarm" waits
        for the monitor's alarm, and recalibrates once `calibration_size` later rows are labelled.
    calibration_size : int, optional
        The rows in a new calibration set; by default as many as in the first.
    max_pending : int
        A prediction stops waiting for its label when this many newer ones have been made.
    window, false_alarm, burst
        For `monitor`, the `CoverageMonitor` that sees every outcome and records recalibrations.
        By default `burst` follows the dependence among the calibration rows.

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
        step: float | Literal["auto"] | None = None,
        recalibrate: int | Literal["alarm"] | None = None,
        calibration_size: int | None = None,
        max_pending: int = 100_000,
        window: int = 500,
        false_alarm: float = 0.01,
        burst: int | None = None,
    ) -> None:
        if not hasattr(predictor, "predict_set"):
            raise InputError(
                f"predictor must be a calibrated predictor, not a {type(predictor).__name__}.",
                field="predictor",
            )
        calibration = predictor.calibration
        self.predictor, self._bound = copy.copy(predictor), calibration.evidence.bound
        self.alpha = as_fraction(alpha, "alpha", self._bound)
        self.confidence = as_confidence(confidence)
        self._pending = PendingRows(as_count(max_pending, "max_pending"))
        self._schedule = recalibrate
        n = len(predictor.scores_)
        size = n if calibration_size is None else as_count(calibration_size, "calibration_size")
        self._check_schedule(size)
        self._levels, self._step = self._new_levels(step), step
        self._series: dict[Any, int] = {None: 0}
        self._series_columns: list[str] | None = None

        self._recent = RecentRows(size)
        steps = np.arange(n) if calibration.steps is None else calibration.steps
        # Below every ticket to come, also where only some rows of a longer table calibrated.
        first: Rows = {"ticket": steps - (steps.max() + 1), "evidence": calibration.evidence}
        if calibration.context is not None:
            first["context"] = calibration.context
        self._recent.add(first)
        self._first_current_ticket = 0
        self._warned: list[str] = []
        burst = expected_burst(calibration, self.alpha) if burst is None else burst
        self.monitor = CoverageMonitor(self._law(), window, false_alarm, burst=burst)

    @property
    def level(self) -> float:
        """The alpha of the next prediction without `series`. At 0 or below, it covers all."""
        return self._levels.level(0) * self._bound

    @property
    def levels(self) -> dict[Any, float]:
        """The `level` of each series."""
        with self._lock:
            named = (item for item in self._series.items() if item[0] is not None)
            return {label: self._levels.level(code) * self._bound for label, code in named}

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
        with self._lock:
            return self._pending.holds(as_tickets(tickets))

    def predict(self, X: Any, context: Any = None, *, series: Any = None) -> Issued:
        """Tickets, and intervals or sets. The model is called once, here; X is not kept.

        `series` is a label for each row, or several columns of them, or one label for all rows.
        Each series has a level of its own, which starts at alpha.
        """
        require_aligned(X=X, context=context, series=series)
        outputs = self.predictor.outputs(X)
        if len(outputs) > self._pending.limit:
            raise InputError(
                f"X has {len(outputs):,} rows, but only max_pending={self._pending.limit:,} can "
                "wait for labels.",
                "Raise it, or predict fewer rows at a time.",
                field="X",
            )
        with self._lock:
            tickets, sets = self._issue(outputs, self._context(X, len(outputs), context), series)
        if self.expired:
            self._warn_once(
                "expiry",
                f"Predictions over max_pending={self._pending.limit:,} ago no longer wait for "
                "their labels; `expired` counts them. Raise max_pending if labels come that late.",
            )
        return Issued(tickets, sets)

    def observe(self, tickets: Any, y: Any) -> NDArray[Any]:
        """Take the labels of one ticket or several. Returns whether each was covered, or its loss.

        A batch has the same effect as its rows one by one.
        """
        if is_empty(tickets, y):
            return np.zeros(0, dtype=bool)
        require_aligned(tickets=tickets, y=y)
        several = has_rows(y) and (np.ndim(tickets) or len(y) == 1)
        tickets, y = as_tickets(tickets), y if several else [y]
        require_same_length(tickets=tickets, y=y)
        with self._lock:
            results = self._judge(tickets, y)
        if advice := self._levels.advice():
            self._warn_once("lag", advice)
        return results

    def recalibrate(self) -> Self:
        """Recalibrate now, on the latest `calibration_size` labelled rows."""
        with self._lock:
            self._require_recalibration(len(self._recent))
            self._recalibrate("manual")
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state, without the model or any other code, for `bqcp.load`.

        The loaded service goes on exactly as this one would, and takes its tickets.
        """
        with self._lock:
            plain = {name.lstrip("_"): getattr(self, name) for name in SAVED_AS_THEY_ARE}
            parts = {name.lstrip("_"): getattr(self, name).state() for name in SAVED_BY_STATE}
            describer = Describer()
            own = {
                "around": stored_name(type(self)),
                "service": describer.argument(plain | parts, ""),
            }
            state = state_of(self.predictor) | own
        if describer.needs:
            remedy = "Use text, numbers or dates."
            raise InputError("The labels of the series are more than data.", remedy, field="series")
        write_archive(path, SERVICE, state)

    @classmethod
    def resumed(cls, predictor: Predictor, state: dict[str, Any]) -> Self:
        """The service that `save` described, around its loaded predictor."""
        service = cls.__new__(cls)
        service.predictor = predictor
        for name in SAVED_AS_THEY_ARE:
            setattr(service, name, state[name.lstrip("_")])
        for name, kind in SAVED_BY_STATE.items():
            setattr(service, name, kind.from_state(state[name.lstrip("_")]))
        return service

    def _never_changed(self) -> list[Any]:
        # Not the whole predictor: its calibration remembers answers as they are asked for.
        return [self.predictor.model]

    def __repr__(self) -> str:
        return f"OnlineConformal(level={self.level:.4g}, pending={self.pending:_}, {self.monitor})"

    def _warn_once(self, topic: str, message: str | CalibrationWarning) -> None:
        if topic not in self._warned:
            self._warned.append(topic)
            warn(message)

    # Prediction

    def _context(self, X: Any, count: int, context: Any) -> Context | None:
        calibration = self.predictor.calibration
        read = calibration.read(context, X, count)
        if (read is None) != (calibration.context is None) and not calibration.weighting.by_label:
            raise InputError("Give context= here and in calibrate, or in neither.", field="context")
        return read

    def _issue(self, outputs: NDArray[Any], context: Context | None, series: Any) -> Issued:
        count, codes = len(outputs), self._series_codes(series, outputs)
        predictor = self.predictor.numbered(self._pending.issued + np.arange(count))

        def ask(levels: Any, rows: Any) -> Floats:
            question = predictor.question(levels * self._bound, self.confidence)
            if context is None:
                return predictor.answers(question, None)["threshold"]
            numbers = self._pending.issued + np.arange(count)[rows]
            return predictor.numbered(numbers).answers(question, context[rows])["threshold"]

        thresholds = self._levels.thresholds(ask, codes)
        sets = predictor.nested_sets(outputs, thresholds[..., None])[..., 0]
        rows = {"output": outputs, "threshold": thresholds, "series": codes}
        rows["labelled"] = self._levels.issue(codes, count)
        return Issued(
            self._pending.add(rows | ({} if context is None else {"context": context})), sets
        )

    def _series_codes(self, series: Any, outputs: NDArray[Any]) -> Ints:
        """A code for each row, or one for all. Rows without a series have the code 0."""
        if series is None:
            return np.zeros(1, np.intp)
        names, series = column_names(series), in_known_order(series, self._series_columns, "series")
        labels = as_labels(series if has_rows(series) else [series], "series")
        if has_rows(series):
            require_same_length(X=outputs, series=labels)
        codes = encode(labels, self._series, "series")
        if self._step is None:
            self._levels, self._step = self._new_levels("auto"), "auto"
            self.monitor.restart(self._law(), "adaptation")
        if not self._step:
            remedy = 'Leave out step, or pass step="auto".'
            raise InputError(
                "With step=0, no series gets a level of its own.", remedy, field="series"
            )
        self._series_columns = self._series_columns or names
        if (unseen := codes < 0).any():
            positions, new = factorize(labels[unseen], "series")
            codes[unseen] = len(self._series) + positions
            self._series |= {label: code for code, label in enumerate(new, len(self._series))}
            self._levels.add_series(len(new))
        return codes

    # Learning

    def _judge(self, tickets: Ints, y: Any) -> NDArray[Any]:
        rows = self._pending.look_up(tickets)
        predictor, outputs = self.predictor.numbered(tickets), rows.pop("output")
        # Sets can be large, or hold code, so they are made again from what was kept.
        issued = predictor.nested_sets(outputs, rows.pop("threshold")[..., None])[..., 0]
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
        return results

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
        self._levels.update(hits, rows.pop("series"), rows.pop("labelled"))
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
        self._levels.limit_to(fresh.scores_)
        with collected_warnings() as dependence:
            self.monitor.restart(self._law(), reason)
        if dependence and self.confidence is not None:  # only then do the predictions change
            self._warn_once("dependence", dependence[0])

    def _law(self) -> CoverageLaw | AverageLaw:
        calibration, adapts = self.predictor.calibration, bool(self._step)
        return expected_law(calibration, self.alpha, self.confidence, adapts)

    # Settings

    def _new_levels(self, step: Any) -> SeriesLevels:
        levels = levels_for(step, self._share)
        if step and self.confidence is not None:
            raise InputError(
                "A step steers coverage to 1 - alpha, which undoes the margin of confidence.",
                "Pass one of them: confidence, or else step and series.",
                field="step",
            )
        if step and self._schedule == "alarm":
            raise InputError(
                "A step hides drift from the alarm, so recalibrate='alarm' would wait in vain.",
                "Leave out step and series, or pass a number of labels as recalibrate.",
                field="step",
            )
        levels.add_series(1)
        levels.limit_to(self.predictor.scores_)
        return levels

    def _check_schedule(self, size: int) -> None:
        if self._schedule is None:
            return
        if self._schedule != "alarm":
            as_count(self._schedule, "recalibrate, unless it is 'alarm' or None,")
        self._require_recalibration(size)

    def _require_recalibration(self, size: int) -> None:
        self.predictor.calibration.weighting.require_renewable()
        if size < (needed := required_calibration_size(self._share, self.confidence)):
            raise InputError(
                f"{describe_level(self.alpha, self.confidence)} needs {needed} calibration rows, "
                f"and a new calibration would have {size}.",
                "Raise calibration_size, or wait for more labels.",
            )
