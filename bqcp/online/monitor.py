"""Coverage in service: rolling figures, the drift alarm and the gate, in constant memory."""

import os
from collections import deque
from dataclasses import asdict, astuple
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from bqcp.inputs.arrays import (
    Bools,
    Floats,
    as_count,
    row_blocks,
)
from bqcp.inputs.columns import require_aligned
from bqcp.online.alarm import DriftAlarm
from bqcp.online.arguments import as_one_beta, as_outcomes, is_empty
from bqcp.online.bursts import USUAL_BURST, BlockCutter
from bqcp.online.gate import GateResult, judge
from bqcp.online.locking import Locked
from bqcp.online.window import RollingWindow
from bqcp.posterior.dependence.serial import Serial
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


class CoverageMonitor(Locked):
    """Watches whether outcomes are covered as often as a calibration set promised.

    Several threads may use one monitor.

    Parameters
    ----------
    law : CoverageLaw
        ``posterior.coverage(alpha, confidence)``, at the levels that predictions use.
    window : int
        How many of the latest outcomes `coverage`, `mean_size`, `band` and `gate` describe. The
        alarm does not depend on it.
    false_alarm : float
        Without drift, `drifted` ever becomes true with at most this probability, over calibration
        sets and endless streams. That is proved for an exact law, ties included, and ``burst=1``.
    burst : int
        How many outcomes in a row may hang together. The alarm judges blocks of so many, and
        lengthens them if it sees longer bursts of misses. For a panel, pass the rows of one time.
        With 1, outcomes are taken as independent, and a sharp fall is caught much sooner.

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
        self,
        law: CoverageLaw | AverageLaw,
        window: int = 500,
        false_alarm: float = 0.01,
        *,
        burst: int = USUAL_BURST,
    ) -> None:
        self._window, self.law = RollingWindow(as_count(window, "window")), as_one_beta(law)
        cutter = None if (width := as_count(burst, "burst")) == 1 else BlockCutter(width)
        share = as_fraction(false_alarm, "false_alarm")
        self._alarm = DriftAlarm(self.law.a, self.law.b, share, cutter)
        self.alarms: deque[int] = deque(maxlen=EVENTS_KEPT)
        self.recalibrations: deque[Recalibration] = deque(maxlen=EVENTS_KEPT)

    def update(self, hits: Any, sizes: Any = None) -> Self:
        """Take one outcome or a batch, oldest first: whether it was covered, and its size or width.

        How outcomes are cut into batches changes nothing.
        """
        if is_empty(hits):
            return self
        require_aligned(hits=hits, sizes=sizes)
        hits, sizes = as_outcomes(hits, sizes)
        with self._lock:
            for rows in row_blocks(len(hits), cells=max(2**17, self.window)):
                self.record(hits[rows], None if sizes is None else sizes[rows])
        return self

    def record(self, hits: Bools, sizes: Floats | None, current: Bools | None = None) -> None:
        """`update` for arrays that need no checks.

        `current` marks the outcomes served under this calibration, which alone may accuse it.
        """
        with self._lock:
            position = self._alarm.update(hits if current is None else hits[current])
            if position is not None:
                position = position if current is None else int(np.flatnonzero(current)[position])
                self.alarms.append(self.seen + position + 1)
            self._window.extend(hits, sizes, self.law.a, self.law.b)

    def restart(self, law: CoverageLaw | AverageLaw, reason: str = "manual") -> Self:
        """Record a recalibration, and start a new alarm against its `law`. The window rolls on."""
        with self._lock:
            self.law = as_one_beta(law)
            self._alarm = self._alarm.restarted(self.law.a, self.law.b)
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

    @property
    def burst(self) -> int:
        """How many outcomes the alarm now judges as one block."""
        cutter = self._alarm.cutter
        return 1 if cutter is None else cutter.width * cutter.block_bins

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
        with self._lock:
            return self._window.coverage

    @property
    def mean_size(self) -> float:
        """The mean of the sizes given for the window; NaN if none were."""
        with self._lock:
            return self._window.mean_size

    def band(self, prob: float = 0.95) -> tuple[float, float]:
        """The central Beta-binomial range in which `coverage` lies with probability `prob`.

        It holds for each look by itself, so a long stream leaves it now and then without drift. It
        is wider once misses are seen to come in bursts.
        """
        with self._lock:
            outcomes = min(max(self.seen, 1), self.window)
            return _band(self.law.a, self.law.b, round(outcomes / self._alarm.design_effect), prob)

    def gate(self, minimum: float = 0.88, confidence: float = 0.95) -> GateResult:
        """`coverage_gate` on the window. It holds for one look; for repeated ones use `drifted`."""
        units = Serial() if self._alarm.design_effect > 1 else None
        return judge(
            self._window.hits, minimum, confidence, "independent" if self.burst == 1 else units
        )

    def history(self, prob: float = 0.95) -> "pd.DataFrame":
        """Rolling coverage, its band and the mean size, by the number of outcomes seen.

        However long the stream, it has at most 1,000 rows: evenly spaced, then the present.
        """
        import pandas as pd

        with self._lock:
            rows, effect = self._window.trace.tolist(), self._alarm.design_effect
            if self.seen % self._window.stride:
                rows.append([self.seen, self.coverage, self.mean_size, self.law.a, self.law.b])
        band = cache(_band)
        table = [
            (coverage, *band(a, b, round(min(seen, self.window) / effect), prob), size)
            for seen, coverage, size, a, b in rows
        ]
        index = pd.Index([int(row[0]) for row in rows], dtype=np.int64, name="outcomes")
        return pd.DataFrame(table, index, ["coverage", "lower", "upper", "mean_size"], np.float64)

    # Saving

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state, atomically and without pickle."""
        write_archive(path, "coverage monitor", self.state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A monitor that goes on exactly as the saved one would have."""
        return cls.from_state(read_archive(path, "coverage monitor"))

    def state(self) -> dict[str, Any]:
        """A copy of all that it holds, as plain data."""
        with self._lock:
            return {
                "kind": self.law.kind,
                "alarm": asdict(self._alarm),
                "window": asdict(self._window),
                "alarms": list(self.alarms),
                "recalibrations": [
                    [at, why, *astuple(law)] for at, why, law in self.recalibrations
                ],
            }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        alarm = DriftAlarm.from_state(state["alarm"])
        monitor = cls(CoverageLaw(alarm.a, alarm.b, state["kind"]))
        vars(monitor).update(_alarm=alarm, _window=RollingWindow(**state["window"]))
        monitor.alarms.extend(state["alarms"])
        for at, reason, *law in state["recalibrations"]:
            monitor.recalibrations.append(Recalibration(at, reason, CoverageLaw(*law)))
        return monitor

    def __repr__(self) -> str:
        return (
            f"CoverageMonitor(seen={self.seen:_}, coverage={self.coverage:.3f}, "
            f"drifted={self.drifted})"
        )


def _band(a: float, b: float, outcomes: int, prob: float) -> tuple[float, float]:
    tail = (1 - as_fraction(prob, "prob")) / 2
    lower, upper = PredictiveLaw(CoverageLaw(a, b), max(outcomes, 1)).ppf([tail, 1 - tail])
    return float(lower), float(upper)
