"""The container for saved state: a ZIP file of one JSON document and NumPy arrays, with no pickle.

docs/file-formats.md describes it.
"""

import datetime as dt
import io
import json
import math
import os
import zipfile
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from bqcp import __version__
from bqcp.inputs.arrays import as_records
from bqcp.inputs.errors import InputError
from bqcp.storage.files import replacing

FORMAT = 2
HEADER = "bqcp.json"

_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
}


def write_archive(path: str | os.PathLike[str], kind: str, state: dict[str, Any]) -> None:
    """Save `state` atomically. `kind` says what it is the state of.

    It may hold numbers, text, dates, arrays, and lists, tuples and text-keyed dicts of those.
    Every value keeps its type, and equal states give equal bytes.

    >>> write_archive("n.bqcp", "counter", {"seen": np.arange(3), "since": dt.date(2025, 1, 31)})
    >>> read_archive("n.bqcp", "counter")
    {'seen': array([0, 1, 2]), 'since': datetime.date(2025, 1, 31)}
    """
    arrays: list[NDArray[Any]] = []
    header = {"format": FORMAT, "kind": kind, "bqcp": __version__, "state": _encode(state, arrays)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: str | os.PathLike[str], kind: str, *others: str) -> dict[str, Any]:
    """The state that `write_archive` saved. A damaged, newer or foreign file is a ValueError."""
    if not is_archive(path):
        raise InputError(
            f"{path} is not a file that bqcp saved, or its start is damaged.", field="path"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(HEADER))
            if header["format"] > FORMAT:
                fault = (
                    f"is in format {header['format']}, from bqcp {header['bqcp']}; bqcp "
                    f"{__version__} reads up to format {FORMAT}. Upgrade bqcp"
                )
            elif header["kind"] not in (kind, *others):
                fault = f"holds a {header['kind']}, not a {kind}"
            else:
                return dict(_decode(header["state"], archive))
    except MemoryError:
        raise
    except Exception as error:  # zipfile raises a dozen kinds, depending on which byte is wrong
        raise InputError(
            f"{path} is damaged ({error}).", "Restore it, or save it again.", field="path"
        ) from error
    raise InputError(f"{path} {fault}.", field="path")


def is_archive(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as `write_archive` starts it, even if the rest is damaged."""
    with open(path, "rb") as file:
        return file.read(2) == b"PK" and file.read(28 + len(HEADER)).endswith(HEADER.encode())


def is_data(value: Any) -> bool:
    """Whether `write_archive` can hold `value`. The cells of an array are checked on writing."""
    try:
        isinstance(value, np.ndarray) or _encode(value, [])
    except InputError:
        return False
    return True


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """`value` as JSON. What JSON lacks becomes an object with one key, which names the type."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [_encode(item, arrays) for item in value]
    if kind is dict and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    for tag, (known, to_text, _) in _AS_TEXT.items():
        if kind is known:
            return {tag: to_text(value)}
    tag, parts = _taken_apart(value)
    return {tag: _encode(parts, arrays)}


def _taken_apart(value: Any) -> tuple[str, list[Any]]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        return "records", [{name: value[name] for name in value.dtype.names}]
    if isinstance(value, np.ndarray):
        seen: dict[Any, int] = {}
        codes = [seen.setdefault((type(one), one), len(seen)) for one in value.ravel().tolist()]
        packed = np.array(codes, np.min_scalar_type(len(seen))).reshape(value.shape)
        return "objects", [[one for _, one in seen], packed]
    if isinstance(value, np.generic):
        return "scalar", [np.asarray(value)]
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, dt.timedelta):
        return "timedelta", [value.days, value.seconds, value.microseconds]

    import pandas as pd

    if isinstance(value, pd.Timestamp):
        return "timestamp", [value.isoformat()]
    if isinstance(value, pd.Period):
        return "period", [value.ordinal, value.freqstr]
    if isinstance(value, pd.Interval):
        return "interval", [value.left, value.right, value.closed]
    raise InputError(
        f"{value!r} cannot be saved: a {type(value).__name__} is more than data.",
        "Use text, numbers or dates.",
    )


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag == "dict":
        return {key: _decode(item, archive) for key, item in content.items()}
    if tag == "array":
        # Reading the whole member checks its CRC before NumPy believes its shape.
        return np.load(io.BytesIO(archive.read(content)), allow_pickle=False)
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](content)
    return _put_together(tag, _decode(content, archive))


def _put_together(tag: str, parts: list[Any]) -> Any:
    if tag == "records":
        return as_records(parts[0])
    if tag == "objects":
        return np.fromiter(parts[0], object)[parts[1]]
    if tag == "scalar":
        return parts[0][()]
    if tag == "tuple":
        return tuple(parts)
    if tag == "timedelta":
        return dt.timedelta(*parts)

    import pandas as pd

    if tag == "period":
        return pd.Period(ordinal=parts[0], freq=parts[1])
    return {"timestamp": pd.Timestamp, "interval": pd.Interval}[tag](*parts)
