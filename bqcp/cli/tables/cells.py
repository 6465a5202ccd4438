"""Columns of any type as text, and labels in the ways that programs spell them."""

import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bqcp.inputs.errors import warn


def as_text(column: pa.Array) -> pa.Array:
    """The cells as text, with nothing for a missing one. Lists and records become JSON."""
    if pa.types.is_dictionary(kind := column.type):
        return as_text(column.cast(kind.value_type))
    with suppress(pa.ArrowException):
        text = column.cast(pa.string())
        if pa.types.is_floating(kind) and pc.any(pc.equal(pc.floor(column), column)).as_py():
            whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
            text = pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
        elif pa.types.is_timestamp(kind):
            text = pc.replace_substring_regex(text, r"\.0+(\D|$)", r"\1")
        if not pa.types.is_duration(kind):  # which Arrow would write as a bare count
            return text.fill_null("") if text.null_count else text
    spell: Any = partial(json.dumps, ensure_ascii=False, default=str) if kind.num_fields else str
    return pa.array(["" if x is None else spell(x) for x in column.to_pylist()], pa.string())


def spelling(label: Any) -> str:
    """One text for all the ways that programs write a label.

    >>> [spelling(label) for label in (1, "1.0", " 1", True, "TRUE", "007", "A\\xa0b")]
    ['1', '1', '1', 'true', 'true', '007', 'A b']
    """
    text = unicodedata.normalize("NFC", str(label)).replace("\N{NO-BREAK SPACE}", " ").strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def warn_of_lookalikes(labels: Iterable[Any], where: str) -> None:
    by_look: dict[str, Any] = {}
    for label in labels:
        look = unicodedata.normalize("NFKC", str(label)).casefold()
        if (twin := by_look.setdefault(re.sub(r"[\s\0]|[.,;]$", "", look), label)) is not label:
            warn(f"{where}: {twin!r} and {label!r} look alike, but count as different labels.")
            return
