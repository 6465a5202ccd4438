"""Users' text and levels, made ready to show."""

from typing import Any


def label(value: Any, longest: int = 48) -> str:
    """A user's label on one line, with nothing in it that a terminal would obey."""
    if isinstance(value, tuple):
        parts = (f"{one:.12g}" if isinstance(one, float) else label(one) for one in value)
        return f"({', '.join(parts)})"
    text = printable(str(value))
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def printable(text: str) -> str:
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def percent(share: float, digits: int = 6) -> str:
    """A share as a percentage of at most so many significant digits."""
    return f"{100 * share:.{digits}g}%"
