"""State that several threads may update."""

import copy
from threading import RLock
from typing import Any, Self


class Locked:
    """An object with a `_lock`. A copy or a pickle is taken between updates, and has its own."""

    _lock: RLock

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        made._lock = RLock()
        return made

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {name: one for name, one in vars(self).items() if name != "_lock"}
            return copy.deepcopy(state, {id(one): one for one in self._never_changed()})

    def _never_changed(self) -> list[Any]:
        """The parts that no thread changes, and so need no copy."""
        return []
