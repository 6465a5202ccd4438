"""What the classes that select rows share with every predictor, under every weighting."""

import json
import pickle
from functools import partial
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone

import bqcp
from tests.contract.methods import CODE, WEIGHTINGS

SELECTORS = {
    "outliers": bqcp.ConformalOutliers,
    "cut": partial(bqcp.ConformalOutliers, cut=0.5),
    **{
        control: partial(bqcp.ConformalDecision, control=control)
        for control in ("precision", "recall", "false_positive_rate", "accuracy")
    },
}


def is_refused(name, weighting):
    chosen = WEIGHTINGS[weighting][0]
    if name in ("precision", "accuracy"):
        return weighting not in ("none", "groups")
    return getattr(chosen, "by_label", False) or (
        name in list(SELECTORS)[2:] and weighting == "ratio"
    )


def rows(rng, weighting, n):
    p = rng.beta(0.3, 0.3, n)
    return p, rng.random(n) < p, WEIGHTINGS[weighting][1](rng.random(n))


def selected(selector, X, context):
    return (selector.flag if hasattr(selector, "flag") else selector.select)(X, 0.4, 0.8, context)


@pytest.mark.parametrize(("name", "weighting"), list(product(SELECTORS, WEIGHTINGS)))
def test_copies_and_reports_select_alike(name, weighting, rng, tmp_path):
    selector = SELECTORS[name](weighting=WEIGHTINGS[weighting][0])
    if is_refused(name, weighting):
        with pytest.raises(bqcp.InputError) as refusal:
            selector.calibrate(*rows(rng, weighting, 600))
        assert refusal.value.field == "weighting"
        return
    selector.calibrate(*rows(rng, weighting, 600))
    X, y, context = rows(rng, weighting, 60)
    expected = selected(selector, X, context)
    assert 0 < expected.sum() < 60 or name == "accuracy"
    selector.save(tmp_path / "saved.bqcp")
    for other in (
        bqcp.load(tmp_path / "saved.bqcp", **CODE.get(weighting, {})),
        pickle.loads(pickle.dumps(selector)),
        selector.with_weighting(selector.weighting),
    ):
        np.testing.assert_array_equal(selected(other, X, context), expected)
    with pytest.raises(ValueError, match="not calibrated"):
        selected(clone(selector), X, context)

    report = selector.report(X, y, 0.4, 0.8, context)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    record = json.loads(report.to_json())
    counted = (
        record["flags"]["flagged"] if "flags" in record else record["outcomes"]["test"]["selected"]
    )
    assert (counted, record["verdict"]) == (expected.sum(), "supported")
    assert selector.calibration.weighting.assumes in " ".join(str(report).split())
