"""Which class each column of probabilities stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Ints, require
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels, encode, factorize, listed
from bqcp.scores.probabilities import as_probability_table


def infer_classes(given: Any, model: Any, probabilities: Any, y: Any) -> NDArray[Any]:
    """Those given; or the model's; or a data frame's columns, if they name y; or 0 to K - 1."""
    columns = _column_names(probabilities)
    if given is None:
        given = getattr(model, "classes_", None)
    if given is None and columns is not None:
        seen = factorize(y, "y")[1]
        # A CSV header turns the labels 0 and True into text.
        spelt = {str(label): label for label in seen}
        if set(spelt) <= set(map(str, columns)):
            given = [spelt.get(str(name), name) for name in columns]
            if set(given) == set(range(len(given))):
                given = sorted(given)  # so that column k of a set is class k, as for an array
    if given is None:
        return np.arange(as_probability_table(probabilities).shape[1])
    classes = as_labels(given, "classes").copy()
    if len(factorize(classes, "classes")[1]) < len(classes):
        raise InputError(
            f"classes must be distinct, not {listed(classes.tolist())}.", field="classes"
        )
    return classes


def in_class_order(probabilities: Any, classes: NDArray[Any], model: Any) -> NDArray[Any]:
    """The table with one column for each class, matched by name wherever columns have names."""
    table = as_probability_table(probabilities)
    if table.shape[1] != len(classes):
        raise InputError(
            f"probabilities has shape {table.shape}, but there are {len(classes)} classes: "
            f"{listed(classes.tolist())}.",
            field="probabilities",
        )
    names = _column_names(probabilities)
    if names is None and hasattr(model, "classes_"):
        names = list(model.classes_)
    if names is None:
        return table
    positions = {str(name): column for column, name in enumerate(names)}
    order = [positions.get(str(label), -1) for label in classes]
    if -1 not in order:
        return table if order == sorted(order) else table[:, order]
    misplaced = any(column not in (-1, place) for place, column in enumerate(order))
    if misplaced and names != list(range(len(names))):
        raise InputError(
            f"The columns {listed(names)} name only some of the classes "
            f"{listed(classes.tolist())}.",
            "Rename them, or pass an array in the classes' order.",
        )
    return table


def class_codes(y: Any, classes: NDArray[Any]) -> Ints:
    """The column of each row's label."""
    labels = as_labels(y, "y")
    codes = encode(labels, {label: code for code, label in enumerate(classes.tolist())}, "y")
    remedy = f"The classes are {listed(classes.tolist())}; pass classes= to name the columns."
    require(codes >= 0, labels, "y", "has an unknown class", remedy)
    return codes


def _column_names(probabilities: Any) -> list[Any] | None:
    return list(probabilities.columns) if hasattr(probabilities, "columns") else None
