"""Files that bqcp 0.1 saved give the results that they gave then.

`write` made the files and their results, running under that version.
"""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bqcp

FOLDER = Path(__file__).parent / "format-1"
N = 150
STEP = np.arange(N)
A, B, C = (STEP**2 * one % 1 for one in (0.6180339887, 0.4142135623, 0.7320508075))
Y, DAYS = (A - 0.5) * (1 + B), np.datetime64("2025-01-01") + STEP
P = pd.DataFrame(np.column_stack([A, B, C]) + 0.01, columns=["cat", "dog", "fox"])
P = P.div(P.sum(axis=1), axis=0)
LABELS = P.columns[(P + np.column_stack([C, A, B]) / 2).to_numpy().argmax(axis=1)].to_numpy(str)
PLACES = pd.DataFrame({"east": B, "north": C})


def window(x, calibration_x):
    return abs(x[:, None] - calibration_x) < 0.3, 1.0


def cases():
    """For each file: the predictor, X, y, the context, and the code that `load` needs."""
    reg, clf, tags = bqcp.ConformalRegressor, bqcp.ConformalClassifier, bqcp.ConformalMultilabel
    quantiles, true = pd.DataFrame({"lo": -B, "hi": C}), P.to_numpy() > C[:, None] / 2
    return {
        "model": (reg(np.sin), C, Y, None, {"model": np.sin}),
        "quantiles": (reg(score="cqr"), quantiles, Y, None, {}),
        "ratio": (reg(weighting=bqcp.DensityRatio(np.exp)), C, Y, B, {"ratio": np.exp}),
        "weights": (reg(weighting=bqcp.DensityRatio(np.asarray, 2), law="scaled"), C, Y, 1 + B, {}),
        "fitted-ratio": (reg(weighting=bqcp.DensityRatio.fit(A, A**0.8)), C, Y, B, {}),
        "dates": (reg(weighting=bqcp.Decay(timedelta(days=200))), C, Y, DAYS, {}),
        "map": (reg(weighting=bqcp.GeoKernel(0.5), law="kish"), C, Y, PLACES, {}),
        "function": (reg(weighting=window), C, Y, B, {"weighting": window}),
        "by-class": (clf(score=bqcp.RAPS(0.1, 1), weighting=bqcp.ByClass()), P, LABELS, None, {}),
        "classes": (clf(score="lac", allow_empty=True), P, LABELS, None, {}),
        "multilabel": (tags(), P, true, None, {}),
        "multilabel-groups": (tags(loss="count", weighting=bqcp.Groups()), P, true, B > 0.5, {}),
    }


def results(predictor, X, context):
    predict = getattr(predictor, "predict_interval", None) or predictor.predict_set
    context = None if context is None else context[-8:]
    return [predict(X[-8:], 0.2, one, context).astype(float).tolist() for one in (None, 0.8)]


def write():
    expected = {}
    for name, (predictor, X, y, context, _) in cases().items():
        predictor.calibrate(X, y, context).save(FOLDER / f"{name}.bqcp")
        expected[name] = results(predictor, X, context)
    (FOLDER / "results.json").write_text(json.dumps(expected))


@pytest.mark.parametrize("name", list(cases()))
def test_an_old_file_gives_its_old_results_and_can_be_saved_again(name, tmp_path):
    _, X, y, context, code = cases()[name]
    loaded = bqcp.load(FOLDER / f"{name}.bqcp", **code)
    loaded.save(tmp_path / "again.bqcp")
    expected = json.loads((FOLDER / "results.json").read_text())[name]
    for predictor in (loaded, bqcp.load(tmp_path / "again.bqcp", **code)):
        np.testing.assert_allclose(results(predictor, X, context), expected, rtol=1e-12)
    assert loaded.report(X, y, 0.2, 0.8, context).to_dict()["n"] == N


def test_labels_keep_their_types():
    # Errors of 1 to 200 in the group "north", and of ten times that in the group 7.
    loaded = bqcp.load(FOLDER / "typed-groups.bqcp")
    intervals = loaded.predict_interval([0, 0], 0.1, 0.95, context=["north", 7])
    assert intervals.tolist() == [[-188, 188], [-1880, 1880]]


def test_a_new_process_knows_the_classes_inside_a_weighting():
    program = "import sys, bqcp; bqcp.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, FOLDER / "fitted-ratio.bqcp"], check=True)
