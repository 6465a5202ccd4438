"""The posteriors at a sample of places, a few at a time."""

import numpy as np
import pandas as pd

from bqcp.calibration.question import Question
from bqcp.evaluation.breakdown import PREFIXES
from bqcp.evaluation.rules import Levels
from bqcp.inputs.arrays import Floats
from bqcp.predictors.base import Predictor
from bqcp.weighting.base import Context

MOST_PLACES = 2000
MOST_SLOW_PLACES = 300
"""For risk and for the scaled law, where each place takes quadratures."""
ANSWERS = ("threshold", "threshold_std", "mean", "bound", "fallback")


def place_columns(predictor: Predictor, places: Context, levels: Levels) -> pd.DataFrame:
    """What `predict_frame` says at each place, under both rules."""
    columns = {}
    for prefix, confidence in zip(PREFIXES, levels.rules, strict=True):
        question = Question(np.array([levels.alpha]), confidence, True, levels.confidence)
        answers = predictor.answers(question, places)
        columns["n_eff"] = answers["n_eff"][:, 0]
        columns |= {prefix + name: answers[name][:, 0] for name in ANSWERS if name in answers}
    return pd.DataFrame(columns)


def coarse(places: Floats) -> Floats:
    """Places rounded to a grid of 40 to 100 steps across, so that a page gives away no address."""
    extent = np.ptp(places, axis=0).max() or np.abs(places).max() or 1.0
    exponent = int(np.floor(np.log10(extent / 100)))
    steps = np.array([1, 2, 5, 10]) * 10.0**exponent
    step = steps[np.searchsorted(steps, extent / 100).clip(max=3)]
    return np.asarray(np.round(np.rint(places / step) * step, -exponent) + 0.0)
