"""Which class each column of probabilities stands for."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bqcp.inputs.arrays import Ints, require
from bqcp.inputs.columns import column_order, meaning
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.frames import as_frame
from bqcp.inputs.labels import as_labels, encode, factorize, listed
from bqcp.scores.probabilities import as_probability_table

NAME_THEM = {"classes": None}


def as_classes(given: Any) -> NDArray[Any]:
    """Distinct labels, from a sequence, or a dict from position to label or label to position."""
    if isinstance(given, Mapping):
        for pairs in (given.items(), zip(given.values(), given, strict=True)):
            by_position = {meaning(position): label for position, label in pairs}
            if set(by_position) == set(range(len(given))):
                return as_classes([by_position[position] for position in range(len(given))])
        raise InputError(
            f"A dict of classes needs the positions 0 to {len(given) - 1} as its keys, not "
            f"{listed(list(given))}.",
            field="classes",
        )
    classes = as_labels(given, "classes").copy()
    if len(factorize(classes, "classes")[1]) < len(classes):
        raise InputError(
            f"classes must be distinct, not {listed(classes.tolist())}.", field="classes"
        )
    return classes


def infer_classes(given: Any, model: Any, probabilities: Any, y: Any) -> NDArray[Any]:
    """Those given; or the model's; or a data frame's columns, if they name y; or 0 to K - 1."""
    if given is None:
        given = getattr(model, "classes_", None)
    if given is None and (frame := as_frame(probabilities)) is not None:
        given = _named_by(frame.columns, factorize(y, "y")[1])
    if given is None:
        return np.arange(as_probability_table(probabilities).shape[1])
    return as_classes(given)


def in_class_order(probabilities: Any, classes: NDArray[Any], model: Any) -> NDArray[Any]:
    """The table with one column for each class, matched by name wherever columns have names."""
    table = as_probability_table(probabilities)
    if table.shape[1] != len(classes):
        raise InputError(
            f"probabilities has shape {table.shape}, but there are {len(classes)} classes: "
            f"{listed(classes.tolist())}.",
            field="probabilities",
        )
    frame = as_frame(probabilities)
    names = getattr(model, "classes_", None) if frame is None else frame.columns
    if names is None:
        return table
    order = column_order(list(names), classes.tolist(), "probabilities", "classes")
    return table if order is None else table[:, order]


def class_codes(y: Any, classes: NDArray[Any]) -> Ints:
    """The column of each row's label."""
    if isinstance(y, np.ndarray) and _are_positions(y, classes):
        return np.asarray(y, dtype=np.intp)
    names = classes.tolist() if classes.dtype.kind not in "mM" else list(classes)
    codes = encode(y, {label: code for code, label in enumerate(names)}, "y")
    if codes.min() < 0:
        labels = as_labels(y, "y")
        remedy = f"The classes are {listed(names)}; pass classes= to name the columns."
        if isinstance(labels[0], tuple) and not isinstance(names[0], tuple):
            remedy = "Pass one label for each row, and not a column for each class."
        require(codes >= 0, labels, "y", "has an unknown class", remedy, settings=NAME_THEM)
    return codes


def by_class(given: Any, classes: Sequence[Any], name: str) -> list[Any]:
    """One value for each class, from a mapping, or from a sequence in the order of the classes."""
    if not isinstance(given, Mapping):
        if len(given) != len(classes):
            raise InputError(
                f"{name} has {len(given)} values, but the classes are {listed(classes)}.",
                "Give one for each.",
                field=name,
            )
        return list(given)
    unknown = [label for label in given if label not in classes]
    if wrong := unknown or [label for label in classes if label not in given]:
        raise InputError(
            f"{name} {'has the unknown' if unknown else 'lacks the'} class {listed(wrong)}.",
            f"Give a value for each of {listed(classes)}.",
            field=name,
        )
    return [given[label] for label in classes]


def warn_if_misordered(predicted: Ints, true: Ints, classes: NDArray[Any], field: str) -> None:
    """Warn where predicted classes are far worse than chance, as columns in another order are.

    Either all rows together are right much less often than guesses would be, or rows of one class
    are mostly taken for another, much more often than either of the two is recognised.
    """
    count, hits = len(classes), predicted == true
    right, rows = int(hits.sum()), len(hits)
    if right == rows:
        return
    pairs, mistakes = np.unique((true * count + predicted)[~hits], return_counts=True)
    actual, taken_for = np.divmod(pairs, count)
    recognised = np.bincount(true[hits], minlength=count)
    rival = np.maximum(recognised[actual], recognised[taken_for])
    evidence = (mistakes > 3 * rival) * (mistakes - rival) / np.sqrt(mistakes + rival)
    below_chance = right < 2 / 3 * rows / count and special.bdtr(right, rows, 1 / count) < 1e-3
    if below_chance or evidence.max() > 4:
        worst, names = np.lexsort((mistakes, evidence))[-1], classes.tolist()
        warn(
            CalibrationWarning(
                f"The {field} do far worse than chance: {mistakes[worst]:,} of the "
                f"{np.sum(true == actual[worst]):,} rows of {names[actual[worst]]!r} are taken for "
                f"{names[taken_for[worst]]!r}. The columns were read as {listed(names)}.",
                "If they are in another order, pass it as classes=.",
                field=field,
                settings=NAME_THEM,
            )
        )


def _are_positions(y: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether the classes are 0 to K - 1 and y is a plain vector of them, which needs no lookup."""
    is_plain = y.ndim == 1 and len(y) > 0 and not np.ma.is_masked(y)
    if not (is_plain and y.dtype.kind in "iu" and classes.dtype.kind in "iu"):
        return False
    in_range = bool(y.min() >= 0 and y.max() < len(classes))
    return in_range and np.array_equal(classes, np.arange(len(classes)))


def _named_by(columns: list[Any], seen: list[Any]) -> list[Any] | None:
    """The classes that `columns` name, if those include every label `seen`."""
    # A CSV header turns the labels 0 and True into text.
    if all(isinstance(label, Number) for label in seen):
        classes = [meaning(name) for name in columns]
    else:
        spelt = {str(label): label for label in seen}
        classes = [spelt.get(str(name), name) for name in columns]
    if not set(seen) <= set(classes):
        return None
    as_seen = dict(zip(seen, seen, strict=True))
    classes = [as_seen.get(label, label) for label in classes]
    # In order, column k of a set is class k, as it is for an array.
    return sorted(classes) if set(classes) == set(range(len(classes))) else classes
