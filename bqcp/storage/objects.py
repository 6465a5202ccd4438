"""Objects as data. A file names their classes and holds their arguments, but never any code."""

import dataclasses
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np

import bqcp
from bqcp.inputs.errors import InputError
from bqcp.storage.archive import is_data


class Stored:
    """An object that its constructor can make again from `state()`.

    A file can name only a subclass that the program which loads it has already defined.
    """

    classes_by_name: ClassVar[dict[str, type["Stored"]]] = {}
    code_arguments: ClassVar[Mapping[str, str]] = MappingProxyType({})
    """Arguments that may be code while the rest is saved, each with its keyword in `load`."""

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


class Describer:
    """Turns values into plain data. Code is left out, and `needs` says what `load` must get."""

    def __init__(self) -> None:
        self.needs: dict[str, str] = {}
        self._keywords: dict[int, str] = {}

    def argument(self, value: Any, keyword: str) -> Any:
        """`value` as data or, if any part of it is code, a note that it comes back as `keyword`."""
        try:
            return self._data(value)
        except _Code:
            self.needs[keyword] = getattr(value, "__name__", type(value).__name__)
            self._keywords[id(value)] = keyword
            return self._data(value)

    def _data(self, value: Any) -> Any:
        if id(value) in self._keywords:
            return {"type": "code", "keyword": self._keywords[id(value)]}
        if value is np.asarray:
            return {"type": "identity"}
        if isinstance(value, Stored) and (state := value.state()) is not None:
            keywords = value.code_arguments
            parameters = {
                name: self.argument(one, keywords[name]) if name in keywords else self._data(one)
                for name, one in state.items()
            }
            return {"type": stored_name(type(value)), "parameters": parameters}
        if isinstance(value, dict):
            return {"type": "mapping", "items": self._data(list(value.items()))}
        if type(value) in (list, tuple):
            return type(value)(map(self._data, value))
        if is_data(value):
            return value
        raise _Code


class _Code(Exception):
    """A value is more than data."""


def rebuilt(data: Any, code: Mapping[str, Any]) -> Any:
    """What a `Describer` described, around the `code` that it needs."""
    if type(data) in (list, tuple):
        return type(data)(rebuilt(one, code) for one in data)
    if not isinstance(data, dict):
        return data
    match data["type"]:
        case "code":
            return code.get(data["keyword"])
        case "identity":
            return np.asarray
        case "mapping":
            return dict(rebuilt(data["items"], code))
    kind = stored_class(data["type"])  # first, since that imports the classes of its parts
    return kind(**{name: rebuilt(one, code) for name, one in data["parameters"].items()})
