"""Which class is the positive one, and a single column of probabilities as a table of two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, as_numbers, as_vector, require
from bqcp.inputs.columns import column_names
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed, sorted_codes
from bqcp.scores.classes import as_classes, in_class_order
from bqcp.scores.probabilities import AS_LOGITS, probability_blocks, softmax

USUAL_PAIRS = ({0, 1}, {-1, 1})
"""Where 1, or True, is the positive class."""
NAME_IT = {"positive": None}


def is_one_column(raw: Any) -> bool:
    shape = raw.shape if hasattr(raw, "shape") else as_numbers(raw, "probabilities").shape
    return tuple(shape[1:]) in ((), (1,))


def two_classes(given: Any, model: Any, y: Any, positive: Any) -> NDArray[Any]:
    """Those given; or the model's; or the labels in y, with the positive one second."""
    given = getattr(model, "classes_", None) if given is None else given
    if given is not None:
        return as_classes(given)
    seen = sorted_codes(y, "y")[1]
    if positive is None and any(set(seen) <= pair for pair in USUAL_PAIRS):
        positive = type(seen[0])(1)
    if positive is None:
        raise InputError(
            f"A single column could be the probability of any of {listed(seen)}.",
            "Name its class with positive=.",
            field="positive",
            settings=NAME_IT,
        )
    others = [label for label in seen if label != positive]
    if not others and positive == 1:
        others = [type(positive)(0)]
    if len(others) != 1:
        raise InputError(
            f"A single column is for {positive!r} and one other class, but y has {listed(seen)}.",
            "Check the labels. For more classes, pass a column for each.",
            field="y",
        )
    return as_classes([*others, next((label for label in seen if label == positive), positive)])


def positive_column(classes: NDArray[Any], positive: Any) -> int:
    labels = classes.tolist()
    if positive is None and set(labels) in USUAL_PAIRS:
        positive = 1
    if positive not in labels:
        which = "is not known" if positive is None else f"{positive!r} is not"
        raise InputError(
            f"The positive class {which} among {listed(labels)}.",
            "Name it with positive=.",
            field="positive",
            settings=NAME_IT,
        )
    return int(labels.index(positive))


def class_of_column(raw: Any, classes: NDArray[Any], positive: int | None) -> int:
    """Whose a single column is: the class it is named after, the `positive` one, or the second."""
    name = names[0] if (names := column_names(raw)) else getattr(raw, "name", None)
    if isinstance(name, str) and name in (labels := classes.tolist()):
        return int(labels.index(name))
    return 1 if positive is None else positive


def as_class_table(raw: Any, classes: NDArray[Any], model: Any, logits: bool) -> Floats:
    """Checked probabilities, (m, K). A single column of `logits` keeps its scale."""
    if not is_one_column(raw):
        table = in_class_order(raw, classes, model)
        if logits and len(classes) == 2:
            return _both_ways(as_vector(np.diff(table.astype(np.float64)), "logits"))
        return softmax(table) if logits else np.vstack([p for _, p in probability_blocks(table)])
    if len(classes) != 2:
        problem = f"A single column is for two classes, not for {listed(classes.tolist())}."
        raise InputError(problem, "Pass a column for each.", field="probabilities")
    p = as_vector(raw, "probabilities")
    if logits:
        return _both_ways(p)
    remedy = "Divide percentages by 100. For logits or other scores, pass logits=True."
    require(
        (p >= 0) & (p <= 1), p, "probabilities", "is not from 0 to 1", remedy, settings=AS_LOGITS
    )
    return np.column_stack([1 - p, p])


def _both_ways(log_odds: Floats) -> Floats:
    return np.column_stack([-log_odds, log_odds])
