"""Saving a calibration, and loading it again. The file holds data; code is passed to `load`."""

import dataclasses
import os
from typing import Any

import numpy as np

from bqcp.inputs.errors import InputError
from bqcp.predictors.base import ConformalPredictor
from bqcp.predictors.classifier import ConformalClassifier
from bqcp.predictors.multilabel import ConformalMultilabel
from bqcp.predictors.regressor import ConformalRegressor
from bqcp.predictors.weighted_losses import WeightedLosses
from bqcp.scores.classification import RAPS
from bqcp.scores.losses import StepLosses
from bqcp.storage.archive import read_archive, write_archive
from bqcp.weighting.decay import Decay
from bqcp.weighting.density_ratio import DensityRatio, LogisticOdds
from bqcp.weighting.geo import GeoKernel
from bqcp.weighting.groups import ByClass, Groups

KIND = "calibration"
PREDICTORS = {
    kind.__name__: kind for kind in (ConformalRegressor, ConformalClassifier, ConformalMultilabel)
}
PLAIN_DATA = {
    kind.__name__: kind
    for kind in (RAPS, Groups, ByClass, Decay, GeoKernel, DensityRatio, LogisticOdds)
}
ARGUMENTS = {"model": "model", "score": "score", "weighting": "weighting", "f": "ratio"}
"""The parameters that can hold code, and the argument of `load` that supplies each."""


def load(
    path: str | os.PathLike[str],
    model: Any = None,
    *,
    score: Any = None,
    ratio: Any = None,
    weighting: Any = None,
) -> Any:
    """The calibrated predictor that `save` wrote. It gives the same results, to the last bit.

    The file holds no code, and reading it runs none. Pass again whatever code the predictor had;
    an error names what is missing. The guarantee needs the very same model and functions, which
    cannot be checked here.

    Parameters
    ----------
    model
        The fitted model. A calibration made on bare predictions may take the model behind them.
    score, weighting
        A score or a weighting function of your own.
    ratio
        The function of a `DensityRatio`, or the `DensityRatio` itself. The default
        `DensityRatio.fit` is plain numbers, which the file holds.

    Examples
    --------
    >>> ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201)).save("errors.bqcp")
    >>> load("errors.bqcp").predict_interval([1000.0]).tolist()
    [[819.0, 1181.0]]
    """
    ratio = ratio.f if isinstance(ratio, DensityRatio) else ratio
    code = {"model": model, "score": score, "ratio": ratio, "weighting": weighting}
    state = read_archive(path, KIND)
    needed = state["needs"]
    if missing := [name for name in needed if code[name] is None]:
        arguments = " and ".join(f"{name}= (it was {needed[name]})" for name in missing)
        raise ValueError(f"{path} holds the calibration but no code. Pass {arguments} to load.")
    for name, given in code.items():
        if given is not None and name not in (*needed, "model"):
            raise InputError(
                f"{path} was not calibrated with your own {name}.",
                f"Leave out {name}=.",
                field="path",
            )
    return restore(state, code)


def save(predictor: ConformalPredictor | ConformalMultilabel, path: str | os.PathLike[str]) -> None:
    """What the predictors' `save` does."""
    write_archive(path, KIND, state_of(predictor))


def state_of(predictor: ConformalPredictor | ConformalMultilabel) -> dict[str, Any]:
    """All that a calibration is, as plain data."""
    name = type(predictor).__name__
    if PREDICTORS.get(name) is not type(predictor):
        raise InputError(
            f"A {name} cannot be saved: the file holds no code, so it can only rebuild "
            f"{', '.join(PREDICTORS)}.",
            "Use pickle, and load only files that you trust.",
            field=name,
        )
    rows = predictor._calibrated().rows if isinstance(predictor, ConformalMultilabel) else predictor
    rows._require_calibrated()
    needs: dict[str, str] = {}
    parameters = predictor.get_params()
    if not isinstance(parameters["random_state"], int | np.integer | None):
        parameters["random_state"] = rows.seed_  # a generator's draw is all that was used
    if parameters.get("classes") is not None:
        parameters["classes"] = vars(predictor)["classes_"]
    learnt: dict[str, Any] = {
        "scores_": rows.scores_,
        "context_": rows.context_,
        "seed_": rows.seed_,
    }
    if hasattr(predictor, "classes_"):
        learnt["classes_"] = predictor.classes_
    if rows._columns is not None:
        learnt["columns"] = rows._columns
    if isinstance(predictor, ConformalMultilabel):
        learnt["losses_"] = vars(predictor.losses_)
    return {
        "predictor": name,
        "parameters": _described(parameters, needs),
        "needs": needs,
        "learnt": learnt,
        "layout": rows._layout,
    }


def restore(state: dict[str, Any], code: dict[str, Any]) -> Any:
    """The predictor that `state_of` described, around the `code` that it needs."""
    parameters = _rebuilt(state["parameters"], code) | {"model": code["model"]}
    predictor = rows = _known(PREDICTORS, state["predictor"])(**parameters)
    learnt = state["learnt"]
    if "classes_" in learnt:
        predictor.classes_ = learnt["classes_"]
    if isinstance(predictor, ConformalMultilabel):
        predictor.losses_ = StepLosses(**learnt["losses_"])
        predictor._weighted = WeightedLosses(
            predictor.losses_, predictor.weighting, predictor.law, predictor.random_state
        )
        rows = predictor._weighted.rows
    rows._bind(learnt["scores_"], learnt["context_"], learnt["seed_"])
    rows._layout, rows._columns = state["layout"], learnt.get("columns")
    return predictor


def _described(parameters: dict[str, Any], needs: dict[str, str]) -> dict[str, Any]:
    """`parameters` as data. Code is left out, and noted in `needs`."""
    described = {}
    for name, value in parameters.items():
        kind = type(value).__name__
        if PLAIN_DATA.get(kind) is type(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            value = {"type": kind, "parameters": _described(fields, needs)}
        elif name == "f" and value is np.asarray:
            value = {"type": "identity"}
        elif name in ARGUMENTS and not isinstance(value, str | None):
            needs[ARGUMENTS[name]] = getattr(value, "__name__", kind)
            value = {"type": "code"}
        described[name] = value
    return described


def _rebuilt(described: dict[str, Any], code: dict[str, Any]) -> dict[str, Any]:
    parameters = {}
    for name, value in described.items():
        if isinstance(value, dict):
            if value["type"] == "code":
                value = code[ARGUMENTS[name]]
            elif value["type"] == "identity":
                value = np.asarray
            else:
                value = _known(PLAIN_DATA, value["type"])(**_rebuilt(value["parameters"], code))
        parameters[name] = value
    return parameters


def _known(kinds: dict[str, Any], name: str) -> Any:
    if name not in kinds:
        raise InputError(
            f"The file holds a {name}, which this bqcp does not have.", "Upgrade bqcp.", field=name
        )
    return kinds[name]
