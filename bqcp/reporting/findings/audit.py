"""What a reviewer needs to make the same report again."""

import dataclasses
import hashlib
import platform
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import scipy

import bqcp
from bqcp.inputs.arrays import as_array
from bqcp.inputs.labels import factorize


def versions() -> dict[str, str]:
    return {
        "bqcp": bqcp.__version__,
        "NumPy": np.__version__,
        "SciPy": scipy.__version__,
        "Python": platform.python_version(),
    }


def settings(source: Any) -> dict[str, str]:
    """How a predictor or a posterior was made."""
    given = source.get_params(deep=False) if hasattr(source, "get_params") else {"law": source.law}
    shown = {name: value for name, value in given.items() if name not in ("n_jobs", "classes")}
    named = {name: _named(value) for name, value in shown.items() if value is not None}
    return {"type": type(source).__name__} | named


def model_name(model: Any) -> str | None:
    """For a scikit-learn pipeline, that of its last step."""
    return None if model is None else _named(getattr(model, "steps", [(None, model)])[-1][1])


def digest(arrays: Iterable[Any]) -> str:
    """SHA-256 of the arrays' shapes and values, whatever container or number type held them."""
    hashed = hashlib.sha256()
    for array in (np.asarray(as_array(one)) for one in arrays if one is not None):
        if array.dtype.names:
            hashed.update(digest(array[name] for name in array.dtype.names).encode())
            continue
        if array.dtype.kind not in "biuf":
            codes, labels = factorize(array.reshape(-1), "context")
            hashed.update(repr(list(map(str, labels))).encode())
            array = codes.reshape(array.shape)
        hashed.update(repr(array.shape).encode())
        hashed.update(np.ascontiguousarray(array, "<f8").data)
    return hashed.hexdigest()


def _named(value: Any) -> str:
    """A setting in a few words. A model's own text could hold data, so only its name is shown."""
    if value is None or isinstance(
        value, str | int | float | np.number | np.timedelta64 | timedelta
    ):
        return str(value)
    if isinstance(value, tuple | list):
        return ", ".join(map(_named, value))
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("bqcp."):
        given = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
        changed = [
            f"{field.name}={_named(one)}"
            for field, one in given
            if not isinstance(one, np.ndarray) and one != field.default
        ]
        return f"{type(value).__name__}({', '.join(changed)})"
    return str(getattr(value, "__name__", type(value).__name__))
