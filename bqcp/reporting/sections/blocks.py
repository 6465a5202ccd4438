"""What a report is made of. All text is plain: each format escapes it for itself."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Alert:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Points:
    items: list[str]


@dataclass(frozen=True)
class Table:
    """The first cell of each row names it. The other cells are figures, unless it is `prose`."""

    header: list[str]
    rows: list[list[str]]
    prose: bool = False


Block: TypeAlias = str | Alert | Points | Table


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: list[Block]
