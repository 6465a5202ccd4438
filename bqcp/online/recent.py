"""The labelled rows from which the next calibration is made."""

from typing import Any, Self

import numpy as np

from bqcp.online.pending import Rows, joined, select

MOST_PARTS = 64


class RecentRows:
    """The `size` rows with the highest "ticket", in whatever order their labels came."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.restart(after=np.iinfo(np.intp).min)

    def restart(self, after: int) -> None:
        """Forget all rows, and from now on take only those with a ticket above `after`."""
        self._after, self._count = after, 0
        self._parts: list[Rows] = []

    def add(self, rows: Rows) -> None:
        part = select(rows, rows["ticket"] > self._after)
        self._parts.append(part)
        self._count += len(part["ticket"])
        if self._count > 2 * self.size or len(self._parts) > MOST_PARTS:
            self.rows()

    def rows(self) -> Rows:
        """The rows, oldest first."""
        merged = joined(self._parts)
        newest = select(merged, np.argsort(merged["ticket"], kind="stable")[-self.size :])
        self._parts, self._count = [newest], len(self)
        return newest

    def state(self) -> dict[str, Any]:
        return {"size": self.size, "after": self._after, "rows": self.rows()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        recent = cls(state["size"])
        recent.restart(state["after"])
        recent.add(state["rows"])
        return recent

    def __len__(self) -> int:
        return min(self._count, self.size)
