"""Objects as data. A file names their classes and holds their arguments, but never any code."""

import dataclasses
from typing import Any, ClassVar

import bqcp
from bqcp.inputs.errors import InputError


class Stored:
    """An object that its constructor can make again from `state()`.

    A file can name only a subclass that the program which loads it has already defined.
    """

    classes_by_name: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Stored.classes_by_name[stored_name(cls)] = cls

    def state(self) -> dict[str, Any] | None:
        """The constructor's arguments: by default a dataclass's fields. None makes this code."""
        if not dataclasses.is_dataclass(self):
            return None
        return {one.name: getattr(self, one.name) for one in dataclasses.fields(self) if one.init}


def stored_name(kind: type) -> str:
    """A user's class has its module in its name, so that it cannot pass for one of ours."""
    return kind.__name__ if is_ours(kind) else f"{kind.__module__}.{kind.__qualname__}"


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("bqcp.")


def stored_class(name: str) -> Any:
    """The class that `stored_name` named."""
    if name in dir(bqcp):
        getattr(bqcp, name)  # imports it, and the classes that it is made of
    if name in Stored.classes_by_name:
        return Stored.classes_by_name[name]
    remedy = "Import or define that class first." if "." in name else "Upgrade bqcp."
    raise InputError(f"The file holds a {name}, which is not known here.", remedy, field="path")
