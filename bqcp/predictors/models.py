"""Calling the user's model."""

from typing import Any

from bqcp.inputs.errors import InputError


def predictions_of(model: Any, method: str, X: Any) -> Any:
    """What `model` says about X, which reaches it untouched. Without a model, X is the answer."""
    if model is None:
        return X
    predict = getattr(model, method, model)
    if not callable(predict):
        raise InputError(
            f"model must be a function or a fitted object with {method}; {type(model).__name__} "
            "is neither.",
            field="model",
        )
    return predict(X)


def class_outputs(model: Any, logits: bool, X: Any) -> Any:
    """A classifier's probabilities, or its logits."""
    return predictions_of(model, "decision_function" if logits else "predict_proba", X)
