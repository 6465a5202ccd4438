"""State that several threads may update."""

import copy
from threading import RLock
from typing import Any, ClassVar, Self


class Locked:
    """An object with a `_lock`. A copy or a pickle is taken between updates, and has its own."""

    _lock: RLock
    _never_changed: ClassVar[tuple[str, ...]] = ()
    """The attributes that are only ever replaced, and so need no copy."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        made._lock = RLock()
        return made

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {name: one for name, one in vars(self).items() if name != "_lock"}
            shared = {id(state[name]): state[name] for name in self._never_changed}
            return copy.deepcopy(state, shared)
