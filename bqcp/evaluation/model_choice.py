"""Which of two predictors gives smaller sets, judged from one calibration set."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import InputError, require_able
from bqcp.posterior.distributions.paired import likely_ranks, probability_lower
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.base import Predictor

MOST_MEASURED = 200


def probability_smaller(
    first: Predictor, second: Predictor, X: Any, y: Any, alpha: float = 0.1
) -> float:
    """The posterior probability that `first` gives smaller sets than `second`, at equal coverage.

    `X` and `y` are independent rows that neither model was trained on, such as those that
    calibrated both. Each predictor is taken at its ideal threshold, where its true coverage just
    reaches 1 - alpha, and size is the mean over `X`. Equal sizes count for neither. These rows
    choose the winner, so its own guarantee needs a calibration on others.

    >>> from bqcp import ConformalRegressor
    >>> rng = np.random.default_rng(0)
    >>> size = rng.uniform(1, 5, 300)
    >>> y = rng.normal(size, size / 10)
    >>> relative = ConformalRegressor(lambda x: np.c_[x, x], "normalized").calibrate(size, y)
    >>> absolute = ConformalRegressor().calibrate(size, y)
    >>> print(f"{probability_smaller(relative, absolute, size, y):.0%}")
    86%
    """
    alpha, both = as_fraction(alpha, "alpha"), (first, second)
    _require_comparable(first, "first")
    _require_comparable(second, "second")
    scores = [np.asarray(one.conformity_scores(X, y), dtype=np.float64) for one in both]
    rows = _unspent(first, scores[0]) & _unspent(second, scores[1])
    one, other = (_sizes_needed(*pair, rows, X, alpha) for pair in zip(both, scores, strict=True))
    return probability_lower(one, other, alpha)


def _require_comparable(predictor: Predictor, name: str) -> None:
    require_able(predictor, "predict_set", name, "a predictor of sets or intervals")
    calibration = predictor.calibration
    if calibration.evidence.quantity.name != "coverage":
        raise InputError(f"{name} controls a risk, and has no coverage to hold equal.", field=name)
    if predictor.weighting is not None:
        raise InputError(
            f"{name} has a weighting, and so no single threshold.",
            f"Compare {name}.with_weighting(None), or use bqcp.compare.",
            field=name,
        )
    if calibration.units is not None:
        raise InputError(
            f"The rows of {name} are not independent, since {calibration.units}.",
            "Calibrate and compare on one row of each unit, or on rows far apart in time.",
            field=name,
        )


def _unspent(predictor: Predictor, scores: Floats) -> Bools:
    """The rows that calibrated, if they are among these. It may have learnt from the others."""
    calibrated = np.isin(scores, predictor.scores_)
    among = calibrated.sum() == len(predictor.scores_) == len(np.unique(scores[calibrated]))
    return np.asarray(calibrated | (not among))


def _sizes_needed(
    predictor: Predictor, scores: Floats, rows: Bools, X: Any, alpha: float
) -> Floats:
    """For each of `rows`, the mean size at the threshold that just covers it.

    Scores that cannot be the ideal threshold take the size of the nearest that can. Of more than
    `MOST_MEASURED` that can, some have their sizes interpolated.
    """
    scores, outputs = scores[rows], predictor.outputs(X)
    thresholds = np.unique(np.sort(scores)[likely_ranks(len(scores), alpha) - 1])
    spread = np.linspace(1, len(thresholds) - 2, MOST_MEASURED).astype(np.intp)
    thresholds = np.unique(thresholds.take([0, *spread, len(thresholds) - 1], mode="clip"))
    means = np.empty(len(thresholds))
    for place, threshold in enumerate(thresholds[:, None]):
        sizes = predictor.sizes(predictor.sets(outputs, threshold))
        if sizes is None:
            raise InputError(f"The sets of this {type(predictor).__name__} have no size.")
        means[place] = np.mean(sizes)
    return np.asarray(np.interp(scores, thresholds, means))
