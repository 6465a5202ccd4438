"""A picture before and after it is drawn. Only a page draws any, so only that loads matplotlib."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Sketch(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Any]
    """Draws on the axes that it is given as `ax`."""


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


def drawn(sketches: Mapping[str, Sequence[Sketch]]) -> dict[str, list[Picture]]:
    """The pictures of each section that has any."""
    from bqcp.reporting.figures.svg import as_address

    return {
        section: [Picture(title, caption, as_address(draw)) for title, caption, draw in some]
        for section, some in sketches.items()
        if some
    }
