import numpy as np
import pytest

import bqcp

HOSTILE = ["<script>alert(1)</script>", "$5 to $10", r"$\frac{$", '"quoted" & <b>', "=SUM(A1)"]


@pytest.fixture(scope="session")
def hostile():
    """Labels that markup, mathtext or a spreadsheet would take for code."""
    return HOSTILE


@pytest.fixture(scope="session")
def reports():
    """One report of each layout."""
    rng = np.random.default_rng(7)
    y, new = rng.normal(size=(2, 600))
    zeros, places = np.zeros(600), rng.random((600, 2))
    groups = rng.choice([*HOSTILE, "東京", "small"], 600, p=[0.165] * 6 + [0.01])
    p = rng.dirichlet([0.4] * 4, 1200)
    labels, tags = (p.cumsum(axis=1) < rng.random((1200, 1))).sum(axis=1), rng.random(p.shape) < p

    def intervals(weighting, context):
        predictor = bqcp.ConformalRegressor(weighting=weighting).calibrate(zeros, y, context)
        return predictor.report(zeros, new, context=context)

    prices, rooms = (
        rng.lognormal(13, 1, 600),
        {"number_of_bedrooms_in_all": rng.integers(9, size=600)},
    )
    houses = bqcp.ConformalRegressor().calibrate(prices, prices * (1 + y / 10))
    sets = bqcp.ConformalClassifier().calibrate(p[:600], labels[:600])
    tagger = bqcp.ConformalMultilabel().calibrate(p[:600], tags[:600])
    return {
        "intervals": intervals(None, None),
        "groups": intervals(bqcp.Groups(), groups),
        "map": intervals(bqcp.GeoKernel(), places),
        "slices": houses.report(calibration_slices=rooms),
        "sets": sets.report(p[600:], labels[600:]),
        "risk": tagger.report(p[600:], tags[600:]),
    }
