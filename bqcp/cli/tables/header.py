"""Finding the columns that the options name, and the row that holds those names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed

TOP_ROWS = 101
"""The header is among this many rows."""


def folded(name: str) -> str:
    """`name` without the differences that a reader does not see or mean."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip().casefold()


class Header:
    """Names in a row, and the line that they end on."""

    def __init__(self, names: Iterable[str], line: int = 0) -> None:
        self.names, self.line = list(names), line
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self._places.setdefault(folded(name), []).append(place)

    def matches(self, name: str) -> list[int]:
        """The places called `name`: exactly so if there are any, or else in another letter case."""
        alike = self._places.get(folded(name), [])
        return [place for place in alike if self.names[place] == name] or alike

    def expanded(self, pattern: str) -> dict[str, str]:
        """The names that fit a pattern with one *, and what the * stands for in each."""
        before, _, after = map(re.escape, pattern.partition("*"))
        fits = re.compile(f"{before}(.+){after}", re.I | re.S).fullmatch
        return {name: fit[1] for name in self.names if (fit := fits(name.strip()))}

    def absent(self, wanted: Sequence[str]) -> list[str]:
        """The `wanted` names and patterns that no column answers to."""
        return [x for x in wanted if not self.matches(x) and not ("*" in x and self.expanded(x))]

    def shortfall(self, wanted: Sequence[str]) -> tuple[int, int]:
        """Lowest for the header that lacks the fewest wanted columns, and has the most others."""
        return len(self.absent(wanted)), -sum(map(bool, self.names))

    def require(self, wanted: Sequence[str], where: object) -> None:
        if missing := self.absent(wanted):
            has = f"Its columns are {listed([name[:60] for name in self.names], 20)}."
            hint = "If that is several columns, give --delimiter." * (len(self.names) == 1)
            problem = f"has no column {listed(missing)}. {has}" if self.names else "is empty."
            raise InputError(f"{where} {problem}", hint)


def find_header(rows: Iterable[tuple[int, list[str]]], wanted: Sequence[str]) -> Header:
    """The first of the numbered `rows` that has the wanted columns, or else the likeliest."""
    best = Header([])
    for header in (Header(cells, line) for line, cells in islice(rows, TOP_ROWS)):
        if not header.absent(wanted):
            return header
        best = min(best, header, key=lambda one: one.shortfall(wanted))
    return best
