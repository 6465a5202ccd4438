"""Predictions, and what the posterior says of them, as a data frame."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.question import KINDS, Columns, Question
from bqcp.posterior.quantity import Quantity

if TYPE_CHECKING:
    import pandas as pd

POSTERIOR_COLUMNS = (
    "threshold",
    "n_eff",
    "bandwidth",
    "threshold_std",
    "p_infinite",
    "mean",
    "bound",
    "fallback",
    "kind",
)


def prediction_frame(
    X: Any, own: list[Columns], answers: Columns, question: Question, calibration: Calibration
) -> "pd.DataFrame":
    """One row for each row of X and each alpha. `own` has the leading columns for each alpha."""
    import pandas as pd

    quantity, rows = calibration.evidence.quantity, len(next(iter(own[0].values())))
    if calibration.weighting.by_label:
        answers = _worst_class(answers, quantity)
    side = "lower" if quantity.higher_is_safer else "upper"
    names = {"mean": f"{quantity.name}_mean", "bound": f"{quantity.name}_{side}"}
    alphas = question.alphas if question.asked is None else question.alphas[-1:]
    shared = {"alpha": alphas, "confidence": np.array(question.confidence or np.nan)}
    shared |= {names.get(one, one): answers[one] for one in POSTERIOR_COLUMNS if one in answers}

    flat: dict[str, Any] = {
        name: np.stack([level[name] for level in own], axis=1).reshape(-1) for name in own[0]
    }
    flat |= {name: np.broadcast_to(one, (rows, len(own))).flatten() for name, one in shared.items()}
    flat[f"{quantity.name}_of"] = pd.Categorical.from_codes(
        np.zeros(rows * len(own), np.int8), [calibration.weighting.averages_over]
    )
    return _frame(X, rows, flat, len(own))


def frame_like(X: Any, rows: int, columns: dict[str, Any]) -> "pd.DataFrame":
    """A row for each of X, with its index. A column may be one value, and kind is a position."""
    flat = {name: np.broadcast_to(one, rows).copy() for name, one in columns.items()}
    return _frame(X, rows, flat)


def as_objects(rows: NDArray[Any] | Iterable[Any]) -> NDArray[Any]:
    """A column with a cell for each of `rows`, whatever those are."""
    if isinstance(rows, np.ndarray) and rows.ndim == 1:
        return rows
    return np.fromiter(rows, object)


def _frame(X: Any, rows: int, flat: dict[str, Any], levels: int = 1) -> "pd.DataFrame":
    import pandas as pd

    flat["kind"] = pd.Categorical.from_codes(flat["kind"], KINDS)
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(rows)
    return pd.DataFrame(flat, index=index.repeat(levels) if levels > 1 else index, copy=False)


def _worst_class(answers: Columns, quantity: Quantity) -> Columns:
    lower_is_worse = ("n_eff", "mean", "bound") if quantity.higher_is_safer else ("n_eff",)
    return {
        name: (np.min if name in lower_is_worse else np.max)(values, axis=1)
        for name, values in answers.items()
    }
