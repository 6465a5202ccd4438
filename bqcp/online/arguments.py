"""The outcomes and the laws that users give to a monitor or a gate, checked."""

from operator import length_hint
from typing import Any

import numpy as np

from bqcp.inputs.arrays import (
    Bools,
    Floats,
    as_vector,
    require,
    require_same_length,
)
from bqcp.inputs.errors import InputError
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.numerics.beta import beta_with_moments


def as_hits(hits: Any) -> Bools:
    """One outcome or several as booleans, (n,). The numbers 0 and 1 will do."""
    if isinstance(hits, bool | np.bool_):
        return np.array([hits])
    if type(hits) is np.ndarray and hits.dtype == bool and hits.ndim == 1 and hits.size:
        return hits
    values = as_vector(hits if np.ndim(hits) else [hits], "hits")
    remedy = "Pass whether each row was covered, as bqcp.covered returns it."
    require((values == 0) | (values == 1), values, "hits", "is neither true nor false", remedy)
    return values.astype(bool)


def as_outcomes(hits: Any, sizes: Any) -> tuple[Bools, Floats | None]:
    """Checked hits and sizes, each (n,)."""
    hits = as_hits(hits)
    if sizes is None:
        return hits, None
    sizes = as_vector(sizes if np.ndim(sizes) else [sizes], "sizes", allow_infinite=True)
    require(sizes >= 0, sizes, "sizes", "is negative", "Pass each set's size or interval's width.")
    require_same_length(hits=hits, sizes=sizes)
    return hits, sizes


def is_empty(*batch: Any) -> bool:
    """Whether no part of a batch has rows, as is ordinary in a stream."""
    return all(length_hint(part, 1) == 0 and np.ndim(part) > 0 for part in batch)


def has_rows(values: Any) -> bool:
    """Whether `values` is a collection, and not one label or number."""
    sized = hasattr(values, "__len__") and not isinstance(values, str | bytes)
    return sized and getattr(values, "ndim", 1) > 0


def as_beta(law: Any) -> CoverageLaw:
    """A Beta coverage law. One without shapes gives way to the Beta with its mean and variance."""
    if not hasattr(law, "hdi"):
        raise InputError(
            f"law must be a coverage law, not a {type(law).__name__}.",
            "Pass posterior.coverage(alpha), or predictor.posterior().coverage(alpha).",
            field="law",
        )
    if getattr(law, "quantity", None) == "risk":
        remedy = "A monitor watches coverage: hits and misses."
        raise InputError("law is that of a risk.", remedy, field="law")
    if not hasattr(law, "a"):
        return CoverageLaw(*beta_with_moments(law.mean(), law.std() ** 2), "approximate")
    total = law.a + law.b
    if not np.all((np.minimum(law.a, law.b) >= 0) & np.isfinite(total) & (total > 0)):
        raise InputError(
            f"law must have finite shapes of at least 0, and not both 0: {law}.", field="law"
        )
    return CoverageLaw(law.a, law.b, law.kind)


def as_one_beta(law: Any) -> CoverageLaw:
    beta = as_beta(law)
    if np.size(beta.a) != 1:
        raise InputError(
            f"law must be one coverage law, not a batch of shape {np.shape(beta.a)}.",
            "Pass one alpha; for groups or classes, use GroupMonitor.",
            field="law",
        )
    return CoverageLaw(float(np.sum(beta.a)), float(np.sum(beta.b)), beta.kind)
