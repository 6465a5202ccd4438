"""Coverage in service: rolling figures, the drift alarm and the gate, in constant memory."""

import os
from collections import deque
from dataclasses import asdict, astuple
from functools import cache
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bqcp.inputs.arrays import (
    Bools,
    Floats,
    as_count,
    as_vector,
    require,
    require_same_length,
    row_blocks,
)
from bqcp.inputs.errors import InputError
from bqcp.online.alarm import DriftAlarm
from bqcp.online.gate import GateResult, as_hits, judge
from bqcp.online.window import RollingWindow
from bqcp.posterior.distributions.average import AverageLaw
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.distributions.predictive import PredictiveLaw
from bqcp.posterior.levels import as_fraction
from bqcp.storage.archive import read_archive, write_archive

if TYPE_CHECKING:
    import pandas as pd

EVENTS_KEPT = 1000


class Recalibration(NamedTuple):
    """A change of calibration set: after how many outcomes, why, and the new coverage law."""

    at: int
    reason: str
    law: CoverageLaw


class CoverageMonitor:
    """Watches whether outcomes are covered as often as a calibration set promised.

    Parameters
    ----------
    law : CoverageLaw
        ``posterior.coverage(alpha, confidence)``, at the levels that predictions use.
    window : int
        How many of the latest outcomes `coverage`, `mean_size`, `band` and `gate` describe. The
        alarm does not depend on it.
    false_alarm : float
        Without drift, `drifted` ever becomes true with at most this probability, over calibration
        sets and endless streams. It holds with tied scores; with an approximate law, approximately.

    Attributes
    ----------
    alarms : deque of int
        How many outcomes had been seen when each alarm was raised; the last 1,000.
    recalibrations : deque of `Recalibration`
        The last 1,000 calls of `restart`.

    Examples
    --------
    >>> from bqcp import Posterior
    >>> monitor = CoverageMonitor(Posterior(range(300)).coverage(0.1))
    >>> monitor.update(np.arange(700) % 10 > 0).drifted  # one miss in ten
    False
    >>> monitor.update(np.arange(300) % 4 > 0).drifted  # one in four
    True
    >>> monitor.coverage, monitor.band()
    (0.81, (0.854, 0.94))
    """

    def __init__(
        self, law: CoverageLaw | AverageLaw, window: int = 500, false_alarm: float = 0.01
    ) -> None:
        self._window = RollingWindow(as_count(window, "window"))
        self._watch(law, as_fraction(false_alarm, "false_alarm"))
        self.alarms: deque[int] = deque(maxlen=EVENTS_KEPT)
        self.recalibrations: deque[Recalibration] = deque(maxlen=EVENTS_KEPT)

    def update(self, hits: Any, sizes: Any = None) -> Self:
        """Take one outcome or a batch, oldest first: whether it was covered, and its size or width.

        How outcomes are cut into batches changes nothing.
        """
        if is_empty(hits):
            return self
        hits, sizes = as_outcomes(hits, sizes)
        for rows in row_blocks(len(hits), cells=max(2**17, self.window)):
            self.record(hits[rows], None if sizes is None else sizes[rows])
        return self

    def restart(self, law: CoverageLaw | AverageLaw, reason: str = "manual") -> Self:
        """Record a recalibration, and start a new alarm against its `law`. The window rolls on."""
        self._watch(law, self.false_alarm)
        self.recalibrations.append(Recalibration(self.seen, str(reason), self.law))
        return self

    # The alarm

    @property
    def drifted(self) -> bool:
        """Whether coverage has fallen. Once true, it stays so until `restart`."""
        return self._alarm.raised

    @property
    def evidence(self) -> float:
        """How near the alarm is: it is raised when this reaches 1."""
        return self._alarm.evidence

    @property
    def false_alarm(self) -> float:
        return self._alarm.false_alarm

    # The window

    @property
    def window(self) -> int:
        return self._window.length

    @property
    def seen(self) -> int:
        """The number of outcomes so far."""
        return self._window.seen

    @property
    def coverage(self) -> float:
        """The covered share of the window; NaN before the first outcome."""
        return self._window.coverage

    @property
    def mean_size(self) -> float:
        """The mean of the sizes given for the window; NaN if none were."""
        return self._window.mean_size

    def band(self, prob: float = 0.95) -> tuple[float, float]:
        """The central Beta-binomial range in which `coverage` lies with probability `prob`.

        It holds for each look by itself, so a long stream leaves it now and then without drift.
        """
        return self._band(self.law.a, self.law.b, min(max(self.seen, 1), self.window), prob)

    def gate(self, minimum: float = 0.88, confidence: float = 0.95) -> GateResult:
        """`coverage_gate` on the window. It holds for one look; for repeated ones use `drifted`."""
        return judge(self._window.hits, minimum, confidence)

    def history(self, prob: float = 0.95) -> "pd.DataFrame":
        """Rolling coverage, its band and the mean size, by the number of outcomes seen.

        However long the stream, it has at most 1,000 rows: evenly spaced, then the present.
        """
        import pandas as pd

        rows, band = self._window.trace.tolist(), cache(self._band)
        if self.seen % self._window.stride:
            rows.append([self.seen, self.coverage, self.mean_size, self.law.a, self.law.b])
        table = [
            (coverage, *band(a, b, min(int(seen), self.window), prob), size)
            for seen, coverage, size, a, b in rows
        ]
        index = pd.Index([int(row[0]) for row in rows], dtype=np.int64, name="outcomes")
        return pd.DataFrame(table, index, ["coverage", "lower", "upper", "mean_size"], np.float64)

    # Saving

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state, atomically and without pickle."""
        write_archive(path, "coverage monitor", self._state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A monitor that goes on exactly as the saved one would have."""
        return cls._from_state(read_archive(path, "coverage monitor"))

    def __repr__(self) -> str:
        return (
            f"CoverageMonitor(seen={self.seen:_}, coverage={self.coverage:.3f}, "
            f"drifted={self.drifted})"
        )

    def _watch(self, law: CoverageLaw | AverageLaw, false_alarm: float) -> None:
        beta = as_beta(law)
        if np.size(beta.a) != 1:
            raise InputError(
                f"law must be one coverage law, not a batch of shape {np.shape(beta.a)}.",
                "Pass one alpha; for groups or classes, use GroupMonitor.",
                field="law",
            )
        self.law = CoverageLaw(float(np.sum(beta.a)), float(np.sum(beta.b)), beta.kind)
        self._alarm = DriftAlarm(self.law.a, self.law.b, false_alarm)

    def record(self, hits: Bools, sizes: Floats | None, current: Bools | None = None) -> None:
        """`current` marks the outcomes served under this calibration, which alone may accuse it."""
        position = self._alarm.update(hits if current is None else hits[current])
        if position is not None:
            position = position if current is None else int(np.flatnonzero(current)[position])
            self.alarms.append(self.seen + position + 1)
        self._window.extend(hits, sizes, self.law.a, self.law.b)

    @staticmethod
    def _band(a: float, b: float, outcomes: int, prob: float) -> tuple[float, float]:
        tail = (1 - as_fraction(prob, "prob")) / 2
        lower, upper = PredictiveLaw(CoverageLaw(a, b), outcomes).ppf([tail, 1 - tail])
        return float(lower), float(upper)

    def _state(self) -> dict[str, Any]:
        return {
            "kind": self.law.kind,
            "alarm": asdict(self._alarm),
            "window": asdict(self._window),
            "alarms": list(self.alarms),
            "recalibrations": [[at, why, *astuple(law)] for at, why, law in self.recalibrations],
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        alarm = DriftAlarm(**state["alarm"])
        monitor = cls(CoverageLaw(alarm.a, alarm.b, state["kind"]))
        monitor._alarm, monitor._window = alarm, RollingWindow(**state["window"])
        monitor.alarms.extend(state["alarms"])
        for at, reason, *law in state["recalibrations"]:
            monitor.recalibrations.append(Recalibration(at, reason, CoverageLaw(*law)))
        return monitor


def as_beta(law: Any) -> CoverageLaw:
    """A Beta coverage law. The scaled law gives way to the Beta with its mean and variance."""
    if isinstance(law, AverageLaw):
        if law.quantity == "risk":
            raise InputError(
                "law is that of a risk.",
                "A monitor watches coverage: hits and misses.",
                field="law",
            )
        mean, variance = law.mean(), law.std() ** 2
        total = np.where(variance > 0, mean * (1 - mean) / np.where(variance, variance, 1) - 1, 1)
        return CoverageLaw(total * mean, total * (1 - mean), "approximate")
    if not isinstance(law, CoverageLaw):
        raise InputError(
            f"law must be a coverage law, not a {type(law).__name__}.",
            "Pass posterior.coverage(alpha), or predictor.posterior().coverage(alpha).",
            field="law",
        )
    if not np.all(
        (np.minimum(law.a, law.b) >= 0) & np.isfinite(law.a + law.b) & (law.a + law.b > 0)
    ):
        raise InputError(
            f"law must have finite shapes of at least 0, and not both 0: {law}.", field="law"
        )
    return law


def is_empty(*batch: Any) -> bool:
    """Whether no part of a batch has rows, as is ordinary in a stream."""
    return all(length_hint(part, 1) == 0 and np.ndim(part) > 0 for part in batch)


def as_outcomes(hits: Any, sizes: Any) -> tuple[Bools, Floats | None]:
    """Checked hits and sizes, each (n,)."""
    hits = as_hits(hits)
    if sizes is None:
        return hits, None
    sizes = as_vector(sizes if np.ndim(sizes) else [sizes], "sizes", allow_infinite=True)
    require(sizes >= 0, sizes, "sizes", "is negative", "Pass each set's size or interval's width.")
    require_same_length(hits=hits, sizes=sizes)
    return hits, sizes
