"""Posterior draws in the form that ArviZ reads."""

import math
from typing import Any

import numpy as np
import xarray

import bqcp
from bqcp.inputs.arrays import Seed, as_count, require_fits
from bqcp.inputs.errors import InputError
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.levels import as_alphas, as_confidence

CHAINS = 4
"""The draws are independent. Chains exist because ArviZ's diagnostics need several."""


def as_dataset(
    posterior: BasePosterior,
    alpha: Any,
    confidence: float | None,
    draws: int,
    labels: Any,
    rng: Seed,
    thresholds: bool = False,
) -> xarray.Dataset:
    """A plain Dataset, since ArviZ 0.23 rejects a DataTree and 1.x has no InferenceData."""
    alphas, confidence = as_alphas(alpha, posterior.bound), as_confidence(confidence)
    size, generator = (CHAINS, as_count(draws, "draws")), np.random.default_rng(rng)
    shape = size + posterior.shape + alphas.shape
    require_fits(math.prod(shape), "The draws", "Ask for fewer.")
    coords: dict[str, Any] = {"chain": np.arange(CHAINS), "draw": np.arange(draws)}
    coords |= _batch_axis(posterior, labels) | ({"alpha": alphas} if alphas.ndim else {})
    posterior.threshold(alphas, confidence)  # warns where it is infinite

    each = [posterior.law_under(one, confidence).rvs(size, generator) for one in alphas.flat]
    variables: dict[str, Any] = {
        posterior.quantity.name: np.moveaxis(np.stack(each, -1), (-3, -2), (0, 1)).reshape(shape)
    }
    if thresholds:
        ideal = posterior.threshold_distribution(alphas)
        variables["threshold"] = ideal.ppf(generator.random(shape))

    levels = {} if alphas.ndim else {"alpha": float(alphas)}
    levels |= {} if confidence is None else {"confidence": confidence}
    about = {"kind": posterior.kind, "law": str(posterior.law), "inference_library": "bqcp"}
    attrs = {**levels, **about, "inference_library_version": bqcp.__version__}
    dims = list(coords)
    return xarray.Dataset({name: (dims, one) for name, one in variables.items()}, coords, attrs)


def _batch_axis(posterior: BasePosterior, labels: Any) -> dict[str, Any]:
    """A batch's dimension and its labels, which ArviZ needs to be distinct and of one type."""
    if not posterior.shape:
        if labels is not None:
            raise InputError(
                "labels name the entries of a batch, but this is one posterior.", field="labels"
            )
        return {}
    groups, rows = posterior.labels, posterior.shape[0]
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
