"""Numeric responses and their predictions, for one output or several."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, as_array, as_floats, as_matrix, require
from bqcp.inputs.columns import in_known_order
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_frame
from bqcp.predictors.models import predictions_of


def as_targets(y: Any, names: list[str] | None = None, outputs: int | None = None) -> Floats:
    """`y` as (n, outputs). Where a masked array of several outputs has a gap, it is NaN."""
    y = in_known_order(y, names, "y")
    if np.ma.is_masked(y) and y.ndim == 2 and y.shape[1] > 1:
        targets = np.where(y.mask, np.nan, as_matrix(y.filled(0), "y"))
        empty = y.mask.all(axis=1)
        require(~empty, targets[:, 0], "y", "is masked in every output", "Remove the row.")
    else:
        targets = _without_gaps(y)
    if outputs not in (None, targets.shape[1]):
        expected = "(n,) or (n, 1)" if outputs == 1 else f"(n, {outputs})"
        raise InputError(f"y must have shape {expected}, not {targets.shape}.", field="y")
    return targets


def in_boxes(targets: Floats, boxes: Floats) -> Bools:
    """Whether no output of a row lies outside its box, (m, d, 2) or (m, d, 2, alphas)."""
    if boxes.shape[:3] != (*targets.shape, 2):
        raise InputError(
            f"y has shape {targets.shape}, so its boxes must have {(*targets.shape, 2)}, not "
            f"{boxes.shape}.",
            field="y",
        )
    observed = targets if boxes.ndim == 3 else targets[..., None]
    return np.asarray(~((observed < boxes[:, :, 0]) | (boxes[:, :, 1] < observed)).any(axis=1))


def box_sizes(boxes: Floats) -> Floats:
    """The geometric mean of each box's widths."""
    widths = np.maximum(boxes[:, :, 1] - boxes[:, :, 0], np.finfo(np.float64).tiny)
    return np.asarray(np.exp(np.log(widths).mean(axis=1)))


def each_output(predictions: Any, outputs: int) -> list[Any]:
    """What a model says of each output, from (n, outputs) or (n, outputs, columns)."""
    if outputs == 1:
        return [predictions]
    table = as_floats(predictions, "predictions")
    if table.shape[1:2] != (outputs,):
        raise InputError(
            f"y has shape (n, {outputs}), so predictions must begin with that shape too; they "
            f"have {table.shape}.",
            field="predictions",
        )
    return list(table.swapaxes(0, 1))


def leading_columns(table: Any, count: int) -> Any:
    """The predictions in a table whose other columns are features, of any type."""
    if (frame := as_frame(table)) is not None:
        return frame[:, :count].to_native()
    array = np.array(table, dtype=object) if isinstance(table, list | tuple) else as_array(table)
    return array[:, :count] if array.ndim == 2 else array


def model_outputs(model: Any, X: Any) -> Any:
    """One model's predictions as they are, or those of several along a new last axis."""
    if not isinstance(model, tuple | list):
        return predictions_of(model, "predict", X)
    tables = [as_matrix(predictions_of(one, "predict", X), "predictions") for one in model]
    if len(shapes := {table.shape for table in tables}) > 1:
        raise InputError(f"The models' predictions differ in shape: {shapes}.", field="predictions")
    stack = np.stack(tables, axis=-1)
    return stack[:, 0] if stack.shape[1] == 1 else stack


def _without_gaps(y: Any) -> Floats:
    try:
        return as_matrix(y, "y")
    except InputError as error:
        if error.fault != "is missing" or np.shape(y)[1:] in ((), (1,)):
            raise
        remedy = "Fill it in or, if it was not observed, pass np.ma.masked_invalid(y)."
        raise InputError(
            error.problem, remedy, field="y", row=error.row, fault=error.fault
        ) from None
