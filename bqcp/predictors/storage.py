"""Saving a calibration, and loading it again. The file holds data; code is passed to `load`."""

import os
from typing import Any

import numpy as np

from bqcp.calibration.calibration import Calibration
from bqcp.inputs.errors import InputError
from bqcp.predictors.calibrated import Calibrated
from bqcp.storage.archive import read_archive, write_archive
from bqcp.storage.objects import Describer, rebuilt, stored_class, stored_name
from bqcp.weighting.choice import as_weighting

KIND, SERVICE = "calibration", "service"


def load(path: str | os.PathLike[str], model: Any = None, **code: Any) -> Any:
    """The predictor or `OnlineConformal` that `save` wrote, with the same results to the last bit.

    The file holds no code, and reading it runs none. Pass again whatever code the predictor had;
    an error names what is missing. The guarantee needs the very same model and functions, which
    cannot be checked here.

    Parameters
    ----------
    model
        The fitted model. A calibration made on bare predictions may take the model behind them.
    score, weighting, space
        A score, a weighting or a distance of your own. The same goes for any other argument of a
        predictor of your own, whose class must be defined or imported first.
    responses
        The training objects of a `MetricConformal`, if they are more than data.
    ratio
        The function of a `DensityRatio`, or the `DensityRatio` itself. The default
        `DensityRatio.fit` is plain numbers, which the file holds.

    Examples
    --------
    >>> from bqcp import ConformalRegressor
    >>> ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201)).save("errors.bqcp")
    >>> load("errors.bqcp").predict_interval([1000.0]).tolist()
    [[819.0, 1181.0]]
    """
    state = read_archive(path, KIND, SERVICE)
    predictor = restore(state, required_code(state, path, model=model, **code))
    if "service" not in state:
        return predictor
    return stored_class(state["around"]).resumed(predictor, rebuilt(state["service"], {}))


def save(predictor: Calibrated, path: str | os.PathLike[str]) -> None:
    """What the predictors' `save` does."""
    write_archive(path, KIND, state_of(predictor))


def state_of(predictor: Calibrated) -> dict[str, Any]:
    """All that a calibrated predictor is, as plain data."""
    calibration, describer = predictor.calibration.state(), Describer()
    learnt = {name: one for name, one in vars(predictor).items() if name.endswith("_")}

    def described(values: dict[str, Any]) -> dict[str, Any]:
        return {name: describer.argument(one, name) for name, one in values.items()}

    return {
        "predictor": stored_name(type(predictor)),
        "parameters": described(predictor.state()),
        "learnt": described(learnt),
        "calibration": described(calibration),
        "needs": describer.needs,
    }


def required_code(state: dict[str, Any], path: object, **given: Any) -> dict[str, Any]:
    """The code that the user passed to load `state`, if it is just what that needs."""
    needs, code = state["needs"], {name: one for name, one in given.items() if one is not None}
    if missing := [f"{name}= (it was {was})" for name, was in needs.items() if name not in code]:
        arguments = " and ".join(missing)
        raise ValueError(f"{path} holds the calibration but no code. Pass {arguments} to load.")
    for name in code.keys() - {*needs, "model"}:
        saved = state["parameters"].get(name)
        if not (isinstance(saved, dict) and "." in saved["type"]):  # a user's class, saved as data
            raise InputError(
                f"{path} was not calibrated with your own {name}.",
                f"Leave out {name}=.",
                field=name,
            )
    if "ratio" in code:
        code["ratio"] = getattr(code["ratio"], "f", code["ratio"])
    return code


def restore(state: dict[str, Any], code: dict[str, Any]) -> Any:
    """The predictor that `state_of` described, around the `code` that it needs."""
    state = state if "calibration" in state else _from_format_1(state)
    kind = stored_class(state["predictor"])
    parameters, learnt, calibration = (
        {name: code[name] if name in code else rebuilt(one, code) for name, one in part.items()}
        for part in (state["parameters"], state["learnt"], state["calibration"])
    )
    predictor = kind(**parameters)
    vars(predictor).update(learnt)
    weighting = as_weighting(predictor.weighting)
    predictor.calibration = Calibration.from_state(calibration, weighting, predictor.law)
    return predictor


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    parameters, old = state["parameters"], state["learnt"]
    for name, value in parameters.items():
        if isinstance(value, dict):
            value["keyword"] = name
            if "f" in value.get("parameters", ()):
                value["parameters"]["f"]["keyword"] = "ratio"
                # It was calibrated without clipping, and has no target rows to clip by.
                value["parameters"]["bound"] = value["parameters"]["bound"] or np.inf

    learnt = {"classes_": old["classes_"]} if "classes_" in old else {}
    if "losses_" in old:
        steps = old["losses_"]
        parts = {name: steps[name] for name in ("counts", "drops", "divisors")}
        parts |= {"at": steps["points"], "most": steps["bound"]}
        evidence = {"type": "Losses", "parameters": parts}
    else:
        learnt["columns_"] = old.get("columns")
        # Every built-in score but "cqr" is at least 0.
        signed = parameters["score"] == "cqr" or "score" in state["needs"]
        parts = {"values": old["scores_"], "floor": -np.inf if signed else 0.0}
        evidence = {"type": "Scores", "parameters": parts}
    if parameters.get("randomized"):
        learnt["share_seed_"] = old["seed_"]
    classes = old.get("classes_")
    calibration = {
        "evidence": evidence,
        "context": old["context_"],
        "seed": old["seed_"],
        "classes": () if classes is None else tuple(classes.tolist()),
        "layout": state["layout"],
    }
    return state | {"learnt": learnt, "calibration": calibration}
