"""A coverage monitor for each group or class."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import require, require_same_length
from bqcp.inputs.codes import rows_alike
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import HOLDS_TIME, as_labels, encode, listed
from bqcp.online.arguments import as_beta, as_outcomes, is_empty
from bqcp.online.bursts import USUAL_BURST
from bqcp.online.locking import Locked
from bqcp.online.monitor import CoverageMonitor
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.posterior import Posterior
from bqcp.storage.archive import read_archive, write_archive


class GroupMonitor(Locked, Mapping[Any, CoverageMonitor]):
    """Maps each label of a posterior by group or class to a `CoverageMonitor` of its own.

    `false_alarm` bounds the probability that any group raises a false alarm: the groups share it
    equally. `alpha` and `confidence` are the levels that predictions use. `window` and `burst`
    count one group's outcomes.

    >>> post = Posterior.by_group(range(600), ["north", "south"] * 300)
    >>> monitors = GroupMonitor(post, alpha=0.1)
    >>> monitors.update([True, False] * 200, ["north", "south"] * 200).drifted_groups
    ['south']
    >>> monitors["north"].coverage
    1.0
    """

    def __init__(
        self,
        posterior: Posterior,
        alpha: float = 0.1,
        confidence: float | None = None,
        window: int = 500,
        false_alarm: float = 0.01,
        *,
        burst: int = USUAL_BURST,
    ) -> None:
        if getattr(posterior, "labels", None) is None or not hasattr(posterior, "coverage"):
            raise InputError(
                "posterior must have one law for each label.",
                "Pass Posterior.by_group(...), or the posterior() of a predictor with Groups() or "
                "ByClass().",
                field="posterior",
            )
        laws = as_beta(posterior.coverage(as_fraction(alpha, "alpha"), confidence))
        shapes = dict(zip(posterior.labels or (), zip(laws.a, laws.b, strict=True), strict=True))
        share = as_fraction(false_alarm, "false_alarm") / len(shapes)
        self._hold(
            {
                label: CoverageMonitor(CoverageLaw(a, b, laws.kind), window, share, burst=burst)
                for label, (a, b) in shapes.items()
            }
        )

    def update(self, hits: Any, groups: Any, sizes: Any = None) -> Self:
        """Take one outcome or a batch, each with its group. With `ByClass`, that is its label."""
        if is_empty(hits, groups):
            return self
        require_aligned(hits=hits, groups=groups, sizes=sizes)
        one = np.ndim(groups) == 0 or (np.ndim(hits) == 0 and isinstance(groups, tuple))
        labels = as_labels([groups] if one else groups, "groups")
        hits, sizes = as_outcomes(hits, sizes)
        require_same_length(hits=hits, groups=labels)
        codes = encode(labels, self._positions, "groups")
        if codes.min() < 0:
            remedy = f"Leave it out, or calibrate with it. The groups are {listed(list(self))}."
            require(codes >= 0, labels, "groups", "has an unknown group", remedy)
        with self._lock:
            for rows in rows_alike(codes):
                monitor = self._monitors[codes[rows[0]]]
                monitor.record(hits[rows], None if sizes is None else sizes[rows])
        return self

    @property
    def drifted(self) -> bool:
        """Whether coverage has fallen in any group."""
        return bool(self.drifted_groups)

    @property
    def drifted_groups(self) -> list[Any]:
        return [label for label, monitor in self.items() if monitor.drifted]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every group's state to one file, atomically and without pickle."""
        with self._lock:
            states = [monitor.state() for monitor in self._monitors]
        write_archive(path, "group monitor", {"labels": list(self), "monitors": states})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Monitors that go on exactly as the saved ones would have."""
        state, loaded = read_archive(path, "group monitor"), cls.__new__(cls)
        monitors = map(CoverageMonitor.from_state, state["monitors"])
        cls._hold(loaded, dict(zip(state["labels"], monitors, strict=True)))
        return loaded

    def __getitem__(self, label: Any) -> CoverageMonitor:
        if label in self._positions:
            return self._monitors[self._positions[label]]
        # A date may come in another library's type.
        if (
            isinstance(label, HOLDS_TIME)
            and (code := encode([label], self._positions, "label")[0]) >= 0
        ):
            return self._monitors[int(code)]
        raise KeyError(label)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._monitors)

    def __repr__(self) -> str:
        return f"GroupMonitor(groups={len(self)}, drifted_groups={self.drifted_groups})"

    def _hold(self, monitors: dict[Any, CoverageMonitor]) -> None:
        self._positions = {label: position for position, label in enumerate(monitors)}
        self._monitors = list(monitors.values())
