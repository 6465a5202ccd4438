"""Predictions that wait for their labels."""

from typing import Any, Self, TypeAlias

import numpy as np

from bqcp.inputs.arrays import Bools, Ints, one_column, require
from bqcp.inputs.errors import InputError

Rows: TypeAlias = dict[str, Any]
"""Named arrays, or `Evidence`, with the same first axis."""

FREE = -1


class PendingRows:
    """Rows under consecutive tickets. Each waits until `limit` newer tickets have been issued.

    A ticket's slot is its remainder in a ring, which grows only as far as the waiting rows need.
    """

    def __init__(self, limit: int) -> None:
        self.limit, self.issued, self.waiting, self.expired = limit, 0, 0, 0
        self._tickets: Ints = np.full(1, FREE)
        self._columns: Rows = {}

    def add(self, rows: Rows) -> Ints:
        """Copy at most `limit` rows in, and return their tickets.

        After the first column, one of a single row stands for all.
        """
        tickets = self.issued + np.arange(len(next(iter(rows.values()))))
        while len(self._tickets) < self.limit and not self._has_room(tickets):
            self._resize(min(2 * len(self._tickets), self.limit))
        slots = tickets % len(self._tickets)
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = np.zeros(
                    (len(self._tickets), *values.shape[1:]), values.dtype
                )
            # A later batch may bring longer labels or finer floats.
            kind = np.promote_types(self._columns[name].dtype, values.dtype)
            self._columns[name] = self._columns[name].astype(kind, copy=False)
            self._columns[name][slots] = values
        overwritten = int(np.count_nonzero(self._tickets[slots] != FREE))
        self._tickets[slots] = tickets
        self.issued += len(tickets)
        self.waiting += len(tickets) - overwritten
        self.expired += overwritten
        return tickets

    def holds(self, tickets: Ints) -> Bools:
        return np.asarray((self._tickets[tickets % len(self._tickets)] == tickets) & (tickets >= 0))

    def look_up(self, tickets: Ints) -> Rows:
        """The rows of distinct tickets that are all waiting."""
        remedy = (
            f"It was labelled before, never issued, or over max_pending={self.limit:,} predictions "
            "ago. Select rows with is_pending(tickets)."
        )
        require(self.holds(tickets), tickets, "tickets", "has one that is not pending", remedy)
        if not (tickets[1:] > tickets[:-1]).all():
            first = np.zeros(len(tickets), bool)
            first[np.unique(tickets, return_index=True)[1]] = True
            require(first, tickets, "tickets", "has a repeat", "Give each prediction one label.")
        slots = tickets % len(self._tickets)
        return {name: values.take(slots, axis=0) for name, values in self._columns.items()}

    def release(self, tickets: Ints) -> None:
        self._tickets[tickets % len(self._tickets)] = FREE
        self.waiting -= len(tickets)

    def state(self) -> dict[str, Any]:
        """The counts, and a copy of the rows that wait."""
        slots = np.flatnonzero(self._tickets != FREE)
        counts = {"limit": self.limit, "issued": self.issued, "expired": self.expired}
        rows = select(self._columns, slots)
        return counts | {"slots": len(self._tickets), "tickets": self._tickets[slots], "rows": rows}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        pending = cls(state["limit"])
        counts = {"issued": state["issued"], "expired": state["expired"]}
        vars(pending).update(counts, waiting=len(state["tickets"]))
        vars(pending).update(_tickets=state["tickets"], _columns=state["rows"])
        pending._resize(state["slots"])
        return pending

    def _has_room(self, tickets: Ints) -> bool:
        size = len(self._tickets)
        return len(tickets) <= size and bool((self._tickets[tickets % size] == FREE).all())

    def _resize(self, size: int) -> None:
        old = np.flatnonzero(self._tickets != FREE)
        new = self._tickets[old] % size
        for name, values in self._columns.items():
            self._columns[name] = np.zeros((size, *values.shape[1:]), values.dtype)
            self._columns[name][new] = values[old]
        tickets = np.full(size, FREE)
        tickets[new] = self._tickets[old]
        self._tickets = tickets


def as_tickets(tickets: Any) -> Ints:
    """One ticket or several, (n,)."""
    array = one_column(np.atleast_1d(tickets), "tickets")
    if np.ma.is_masked(array):
        require(~np.ma.getmaskarray(array), array, "tickets", "is missing", "Remove the row.")
    if array.size == 0 or array.dtype.kind not in "iu":
        raise InputError(
            "tickets must be one or more of the whole numbers that predict returned, not "
            f"{array.dtype} of shape {array.shape}.",
            field="tickets",
        )
    return array.astype(np.intp, copy=False)


def select(rows: Rows, which: Any) -> Rows:
    """The same rows of every column."""
    return {name: values[which] for name, values in rows.items()}


def joined(parts: list[Rows]) -> Rows:
    """The rows of all `parts`, one after another."""
    parts = [part for part in parts if len(part["ticket"])] or parts[:1]
    return {
        name: getattr(first, "joined", np.concatenate)([part[name] for part in parts])
        for name, first in parts[0].items()
    }
