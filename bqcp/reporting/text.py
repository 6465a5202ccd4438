"""A report for the terminal."""

import textwrap
import unicodedata

from bqcp.inputs.text import printable
from bqcp.reporting.contents import Contents
from bqcp.reporting.sections.blocks import Alert, Block, Table
from bqcp.reporting.sections.opening import facts, verdict_in_words

WIDTH = 88
MOST_ROWS = 10


def as_text(found: Contents) -> str:
    title = printable(found.about.title)
    verdict = _filled(f"Verdict: {found.verdict}. {verdict_in_words(found)}")
    reasons = [_filled(reason, "! ") for reason in found.reasons]
    opening = [found.headline, *found.caveats, Table([], facts(found), prose=True)]
    parts = [f"{title}\n{'=' * _cells(title)}", "\n".join([verdict, *reasons])]
    parts += map(_block, opening)
    for section in found.sections(MOST_ROWS):
        body = "\n\n".join(map(_block, section.blocks))
        parts.append(f"{section.title}\n{'-' * len(section.title)}\n{body}")
    return "\n\n".join(parts)


def _block(block: Block) -> str:
    match block:
        case Alert(text):
            return _filled(text, "! ")
        case Table(rows=rows, prose=True):
            width = max(len(name) for name, _ in rows) + 2
            return "\n".join(_filled(text, name.ljust(width)) for name, text in rows)
        case Table(header, rows, marked=marked):
            return _aligned([header, *rows], {row + 1 for row in marked})
        case _:
            return _filled(block)


def _filled(text: str, lead: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _aligned(rows: list[list[str]], marked: set[int]) -> str:
    """Names to the left, figures to the right."""
    first, *widths = (max(map(_cells, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        ("! " if at in marked else "  ")
        + "  ".join([name + " " * (first - _cells(name)), *map(str.rjust, figures, widths)])
        for at, (name, *figures) in enumerate(rows)
    )


def _cells(text: str) -> int:
    """How many terminal cells `text` takes: two for a wide character, none for an accent."""
    return sum(
        1 + (unicodedata.east_asian_width(one) in "WF") - bool(unicodedata.combining(one))
        for one in text
    )
