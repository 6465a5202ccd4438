"""Posterior draws in the form that ArviZ reads."""

from typing import Any

import numpy as np
import xarray

import bqcp
from bqcp.inputs.arrays import Seed, as_count
from bqcp.inputs.errors import InputError
from bqcp.posterior.levels import as_alphas, as_confidence
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.risk.posterior import RiskPosterior

CHAINS = 4
"""The draws are independent. Chains exist because ArviZ's diagnostics need several."""


def as_dataset(
    posterior: Any,
    alpha: Any,
    confidence: float | None,
    draws: int,
    labels: Any,
    rng: Seed,
    thresholds: bool = False,
) -> xarray.Dataset:
    """A plain Dataset, since ArviZ 0.23 rejects a DataTree and 1.x has no InferenceData."""
    alphas, confidence = (
        as_alphas(alpha, getattr(posterior, "bound", 1.0)),
        as_confidence(confidence),
    )
    size, generator = (CHAINS, as_count(draws, "draws")), np.random.default_rng(rng)
    coords: dict[str, Any] = {"chain": np.arange(CHAINS), "draw": np.arange(draws)}
    coords |= _batch_axis(posterior, labels) | ({"alpha": alphas} if alphas.ndim else {})
    chosen = posterior.threshold(alphas, confidence)  # warns where it is infinite

    if isinstance(posterior, RiskPosterior):
        each = zip(
            np.moveaxis(np.reshape(chosen, (*posterior.shape, -1)), -1, 0), alphas.flat, strict=True
        )
        risks = np.stack([posterior.risk(*one).rvs(size, generator) for one in each], axis=-3)
        variables = {"risk": _draws_first(risks.reshape(*np.shape(chosen), *size))}
    else:
        variables = {
            "coverage": _draws_first(posterior.coverage(alphas, confidence).rvs(size, generator))
        }
        if thresholds:
            uniforms = generator.random(variables["coverage"].shape)
            variables["threshold"] = posterior.threshold_distribution(alphas).ppf(uniforms)

    levels = {} if alphas.ndim else {"alpha": float(alphas)}
    levels |= {} if confidence is None else {"confidence": confidence}
    about = {"kind": posterior.kind, "law": posterior.law, "inference_library": "bqcp"}
    attrs = {**levels, **about, "inference_library_version": bqcp.__version__}
    dims = list(coords)
    return xarray.Dataset({name: (dims, one) for name, one in variables.items()}, coords, attrs)


def _draws_first(values: Any) -> Any:
    return np.moveaxis(values, (-2, -1), (0, 1))


def _batch_axis(posterior: Posterior | RiskPosterior, labels: Any) -> dict[str, Any]:
    """A batch's dimension and its labels, which ArviZ needs to be distinct and of one type."""
    if not posterior.shape:
        if labels is not None:
            raise InputError(
                "labels name the entries of a batch, but this is one posterior.", field="labels"
            )
        return {}
    groups, rows = getattr(posterior, "labels", None), posterior.shape[0]
    given = groups if labels is None else labels
    table = np.arange(rows) if given is None else np.asarray(given, dtype=object)
    if table.shape[:1] != (rows,):
        raise InputError(
            f"labels has shape {table.shape}, but the batch has {rows} entries.", field="labels"
        )
    names: list[Any] = table.tolist()
    if table.ndim > 1:
        names = [f"({', '.join(map(str, place))})" for place in names]
    elif not all(isinstance(name, int) for name in names):
        names = list(map(str, names))
    if len(set(names)) < rows:
        names = [f"{row}: {name}" for row, name in enumerate(names)]
    return {"location" if groups is None else "group": names}
