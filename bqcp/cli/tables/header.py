"""Finding the columns that the options name."""

import re
import unicodedata
from collections.abc import Sequence

from bqcp.inputs.labels import listed


def folded(name: str) -> str:
    """`name` without the differences that a reader does not see or mean."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def matches(header: Sequence[str], name: str) -> list[int]:
    """The columns called `name`: exactly so if there are any, or else in another letter case."""
    exact = [column for column, cell in enumerate(header) if cell == name]
    return exact or [column for column, cell in enumerate(header) if folded(cell) == folded(name)]


def expanded(header: Sequence[str], pattern: str) -> dict[str, str]:
    """The names that fit a pattern with one *, and what the * stands for in each."""
    before, _, after = map(re.escape, pattern.partition("*"))
    fits = (re.fullmatch(f"{before}(.+){after}", cell.strip(), re.I | re.S) for cell in header)
    return {cell: fit[1] for cell, fit in zip(header, fits, strict=True) if fit}


def absent(header: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The `wanted` names and patterns that no column answers to."""
    return [
        name
        for name in wanted
        if not matches(header, name) and not ("*" in name and expanded(header, name))
    ]


def require_columns(where: object, header: Sequence[str], wanted: Sequence[str], hint: str) -> None:
    """Raise unless `header` has every wanted column."""
    if missing := absent(header, wanted):
        raise ValueError(
            f"{where} has no column {listed(missing)}. Its columns are {listed(header, 20)}.{hint}"
        )
