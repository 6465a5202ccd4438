"""Which columns of a table hold which class's probability."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bqcp.cli.recipe import Recipe
from bqcp.cli.tables.header import expanded, folded, matches
from bqcp.cli.tables.table import Table, spelling
from bqcp.inputs.arrays import Floats
from bqcp.inputs.labels import listed, sorted_codes


def class_columns(table: Table, recipe: Recipe) -> dict[str, str]:
    """The probability columns, and the class that each one's name or --classes gives it."""
    names = recipe.columns("probabilities")
    if len(names) == 1 and "*" in names[0] and not matches(table.header, names[0]):
        if recipe.classes:
            raise ValueError("A pattern names the classes itself: leave out --classes.")
        others = recipe.columns("observed", "group", "weights", "coordinates", "time")
        if matches(table.header, "threshold_std"):  # an output of bqcp predict, read again
            others.append("p_infinite")
        taken = {table.header[column] for name in others for column in matches(table.header, name)}
        found = expanded([name for name in table.header if name not in taken], names[0])
        if len(found) < 2:
            raise ValueError(f"{names[0]!r} must fit a column of {table.path} for every class.")
        # Sorted, so that the order of a file's columns never matters.
        return dict(sorted(found.items(), key=lambda item: _natural(item[1])))
    if recipe.classes and len(recipe.classes) != max(2, len(names)):
        raise ValueError(f"--classes has {len(recipe.classes)} labels for {len(names)} column(s).")
    return dict(zip(names, (recipe.classes or names)[-len(names) :], strict=True))


def find_classes(table: Table, recipe: Recipe) -> list[Any]:
    """The classes of a calibration table, spelt as its outcomes spell them."""
    named = list(class_columns(table, recipe).values())
    seen = sorted_codes(table.labels(str(recipe.observed)), "--observed")[1]
    if len(named) == 1:
        boolean = set(map(spelling, seen)) <= {"false", "true"}
        named = list(recipe.classes or (("false", "true") if boolean else ("0", "1")))
    spellings = [spelling(label) for label in seen]
    classes, sharing = [], Counter(map(folded, named))
    for label in named:
        found = [seen[place] for place in matches(spellings, spelling(label))]
        # Headers may differ from labels in case, unless case is all that tells two classes apart.
        alone = sharing[folded(label)] == 1
        exact = found and spelling(found[0]) == spelling(label)
        classes.append(found[0] if exact or (alone and len(found) == 1) else label)
    return classes


def read_probabilities(table: Table, recipe: Recipe, classes: Sequence[Any]) -> Floats:
    """The (rows, classes) probabilities."""
    columns = class_columns(table, recipe)
    names, labels = list(columns), [spelling(label) for label in columns.values()]
    if len(names) == 1 and len(classes) == 2:
        second = table.numbers(names)[:, 0]
        if (outside := (second < 0) | (second > 1)).any():
            row = np.argmax(outside)
            table.refuse(
                row, names[0], f"{second[row]:g} is no probability; those run from 0 to 1."
            )
        return np.column_stack([1 - second, second])
    found = [matches(labels, spelling(label)) for label in classes]
    if len(names) != len(classes) or any(len(places) != 1 for places in found):
        raise ValueError(
            f"{table.path} has probabilities for {listed(labels)}, but the classes are "
            f"{listed(classes)}. Name the class of each column with --classes, or by a pattern."
        )
    return table.numbers([names[place] for [place] in found])


def _natural(label: str) -> tuple[int, str]:
    return len(label) if label.isdigit() else 0, folded(label)
