"""Which columns of a table hold which class's probability."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.header import Header, folded
from bqcp.inputs.arrays import Floats
from bqcp.inputs.labels import listed, sorted_codes

if TYPE_CHECKING:
    from bqcp.cli.recipe import Recipe
    from bqcp.cli.tables.table import Batch, Table

PREFIX = re.compile(r"^\.?(p|prob[a-z]*|pred)[_. ]", re.IGNORECASE)
"""What programs put before a class, to name the column of its probability."""


def in_column_order(classes: Sequence[str], columns: Sequence[str]) -> tuple[str, ...]:
    """`classes`, reordered so that a column that is named after one of them has that one.

    >>> in_column_order(["spam", "ham"], ["p_spam"])  # a single column has the second class
    ('ham', 'spam')
    """
    if len(classes) != max(2, len(columns)):
        return tuple(classes)
    named = [None] * (len(classes) - len(columns)) + _named_after(columns, classes)
    taken = {place for place in named if place is not None}
    # The columns 0,1,2 for the classes 1,2,3 are positions, not names.
    numbered = len(taken) < len(columns) and all(PREFIX.sub("", x).isdigit() for x in columns)
    if numbered or len(taken) < len(named) - named.count(None):
        return tuple(classes)
    rest = (place for place in range(len(classes)) if place not in taken)
    return tuple(classes[next(rest) if place is None else place] for place in named)


def class_columns(table: "Table", recipe: "Recipe") -> dict[str, str]:
    """The probability columns, and the class that each one's name or --classes gives it."""
    names, header = recipe.columns("probabilities"), table.header
    if len(names) == 1 and "*" in names[0] and not header.matches(names[0]):
        if recipe.classes:
            raise ValueError("A pattern names the classes itself: leave out --classes.")
        others = recipe.columns("observed", "group", "weights", "coordinates", "time")
        if header.matches("threshold_std"):  # an output of bqcp predict, read again
            others.append("p_infinite")
        taken = {header.names[column] for name in others for column in header.matches(name)}
        found = {x: label for x, label in header.expanded(names[0]).items() if x not in taken}
        if len(found) < 2:
            raise ValueError(f"{names[0]!r} must fit a column of {table.file} for every class.")
        # Sorted, so that the order of a file's columns never matters.
        return dict(sorted(found.items(), key=lambda item: _natural(item[1])))
    if recipe.classes and len(recipe.classes) != max(2, len(names)):
        raise ValueError(f"--classes has {len(recipe.classes)} labels for {len(names)} column(s).")
    return dict(zip(names, (recipe.classes or names)[-len(names) :], strict=True))


def find_classes(batch: "Batch", recipe: "Recipe") -> list[Any]:
    """The classes of a calibration table, spelt as its outcomes spell them."""
    named = list(class_columns(batch.table, recipe).values())
    codes, seen = sorted_codes(batch.labels(str(recipe.observed), {}), "--observed")
    spellings = Header(map(spelling, seen))
    if len(named) == 1:
        pair = ("false", "true") if set(spellings.names) <= {"false", "true"} else ("0", "1")
        is_named = len(seen) == 2 and _named_after(named, seen) != [None]
        if recipe.positive and not is_named:  # the column is then that of the positive class
            if spelling(recipe.positive) not in spellings.names:
                raise ValueError(
                    f"--positive {recipe.positive} is none of the classes {listed(seen)}."
                )
            is_other = np.array(spellings.names) != spelling(recipe.positive)
            if is_other.any():
                pair = seen[np.argmax(np.bincount(codes) * is_other)], recipe.positive
        named = list(recipe.classes or (seen if is_named else pair))
    classes, sharing = [], Counter(map(folded, named))
    for label in named:
        found = [seen[place] for place in spellings.matches(spelling(label))]
        # Headers may differ from labels in case, unless case is all that tells two classes apart.
        alone = sharing[folded(label)] == 1
        exact = found and spelling(found[0]) == spelling(label)
        classes.append(found[0] if exact or (alone and len(found) == 1) else label)
    return classes


def read_probabilities(
    batch: "Batch", columns: dict[str, str], classes: Sequence[Any], logits: bool
) -> Floats:
    """The (rows, classes) probabilities or logits, from the `class_columns`."""
    names = list(columns)
    if len(names) == 1 and len(classes) == 2:
        own = batch.numbers(names)[:, 0]
        if not logits and (outside := (own < 0) | (own > 1)).any():
            fault = "is no probability; those run from 0 to 1. For log-odds, give --logits."
            batch.refuse(np.argmax(outside), names[0], f"{own[np.argmax(outside)]:g} {fault}")
        both = [np.zeros_like(own) if logits else 1 - own, own]
        is_first = _named_after(list(columns.values()), classes) == [0]
        return np.column_stack(both[::-1] if is_first else both)
    labels = Header(map(spelling, columns.values()))
    found = [labels.matches(spelling(label)) for label in classes]
    if len(names) != len(classes) or any(len(places) != 1 for places in found):
        raise ValueError(
            f"{batch.table.file} has probabilities for {listed(labels.names)}, but the classes are "
            f"{listed(classes)}. Name the class of each column with --classes, or by a pattern."
        )
    return batch.numbers([names[place] for [place] in found])


def _named_after(columns: Sequence[str], classes: Sequence[Any]) -> list[int | None]:
    """For each column, the position of the class that it is named after."""
    labels = Header(map(spelling, classes))
    found = (
        labels.matches(spelling(name)) or labels.matches(spelling(PREFIX.sub("", name)))
        for name in columns
    )
    return [places[0] if len(places) == 1 else None for places in found]


def _natural(label: str) -> tuple[int, str]:
    return len(label) if label.isdigit() else 0, folded(label)
