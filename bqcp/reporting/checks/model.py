"""Whether the model knows anything. If not, coverage still holds, but the sets are useless."""

import numpy as np
import pandas as pd

from bqcp.calibration.kept import KeptRows
from bqcp.inputs.arrays import Floats
from bqcp.reporting.checks.check import NO_PREDICTIONS, Check
from bqcp.reporting.checks.samples import Sample

BEYOND_CHANCE = 2.33
"""In standard errors: guesses get this far once in 100 times."""
USEFUL = 0.3
"""A model fails only if the rows suffice to rule out this correlation with the outcomes."""
RULED_OUT = 2.9


def better_than_chance(sample: Sample) -> Check:
    name, kept = "model", sample.kept
    if kept.predicted is None or kept.observed is None:
        return Check.not_run(name, NO_PREDICTIONS)
    if not kept.predicted.any():
        return Check.not_run(name, "every prediction is 0, as when errors are passed for y")
    if (kept.observed == kept.observed[0]).all():
        return Check.not_run(name, "every outcome is the same")
    products, informative = _of_classes(kept) if kept.classes else _of_numbers(kept)
    effect, spread = sample.rows.effect(products), np.sqrt(products @ products)
    errors = products.sum() / spread / np.sqrt(effect) if spread > 1e-9 else 0.0
    if errors > BEYOND_CHANCE:
        return Check.passed(name, "its predictions are better than chance")
    if max(errors, 0) + RULED_OUT > USEFUL * np.sqrt(informative / effect):
        return Check.not_run(name, "there are too few rows to tell it from chance")
    return Check.failed(
        name,
        "The model is no better than chance, so its predictions are covered only by being wide",
        "make sure that the predictions and the outcomes belong to the same rows"
        + " and classes" * bool(kept.classes),
    )


def _of_numbers(kept: KeptRows) -> tuple[Floats, float]:
    """Each row's term in the covariance of ranks, and how many rows are informative."""
    ranks = [pd.Series(one).rank(pct=True).to_numpy() for one in (kept.predicted, kept.observed)]
    commonest = pd.Series(kept.observed).value_counts().iloc[0]
    products = (ranks[0] - ranks[0].mean()) * (ranks[1] - ranks[1].mean())
    return products, _informative(len(products), commonest)


def _of_classes(kept: KeptRows) -> tuple[Floats, float]:
    """The same for the covariance of each class's indicator with the top probability it got.

    Accuracy would not do: where one class is rare, a good model seldom beats naming the other.
    """
    top, likeliest, true = kept.predicted, kept.likeliest, kept.observed
    assert top is not None
    assert likeliest is not None
    assert true is not None
    count = len(kept.classes)
    shares = np.bincount(true, minlength=count) / len(true)
    means = np.bincount(likeliest, top, count) / len(true)
    products = top * ((likeliest == true) - shares[likeliest]) - (means[true] - shares @ means)
    return products, _informative(len(true), shares.max() * len(true))


def _informative(rows: int, commonest: float) -> float:
    return min(rows, 2 * (rows - commonest))
