import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from bqcp import (
    ByClass,
    CalibrationWarning,
    ConformalMultilabel,
    ConformalRegressor,
    Decay,
    DensityRatio,
    GeoKernel,
    Groups,
    RiskPosterior,
    false_negative_loss,
)


def tagged(rng, *shape):
    p = rng.beta(0.4, 1.2, shape)
    return p, rng.random(shape) < p


def missed(sets, true):
    return (true & ~sets).reshape(len(true), -1).sum(axis=1)


@pytest.mark.parametrize(
    ("loss", "alpha", "bound"),
    [("false_negative_rate", 0.1, 1), ("count", 1.5, 12), ("miscoverage", 0.2, 1)],
)
@pytest.mark.parametrize("shape", [(12,), (3, 4)])
def test_sets_are_the_smallest_that_pass_on_the_calibration_rows(loss, alpha, bound, shape, rng):
    p, true = tagged(rng, 150, *shape)
    p, true[:10] = p.astype(np.float32), False
    tagger = ConformalMultilabel(loss=loss).calibrate(p, true)

    def risk(sets):
        counts, total = missed(sets, true), missed(true & False, true)
        losses = {"count": counts, "miscoverage": counts > 0}.get(loss, counts / total.clip(1))
        return (losses.sum() + bound) / 151

    sets = tagger.predict_set(p, alpha)
    assert sets.shape == p.shape
    assert risk(sets) <= alpha < risk(p > p[sets].min())


def test_the_false_negative_rate_holds_on_new_rows(rng):
    tagger = ConformalMultilabel().calibrate(*tagged(rng, 2000, 8))
    p, true = tagged(rng, 50_000, 8)
    rates = missed(tagger.predict_set(p, 0.1, 0.99), true) / true.sum(axis=1).clip(1)
    error = rates.std() / 2000**0.5
    assert 0.1 - 6 * error < rates.mean() < 0.1 + error  # the rule aims 2.3 errors low


def test_several_alphas_and_single_rows_equal_the_single_calls(rng):
    p, true = tagged(rng, 200, 5)
    tagger = ConformalMultilabel(classes=list("abcde")).calibrate(p, true.astype(int).tolist())
    sets = tagger.predict_set(p, [0.05, 0.3], 0.9)
    np.testing.assert_array_equal(sets[..., 1], tagger.predict_set(p, 0.3, 0.9))
    np.testing.assert_array_equal(sets[7:8, :, 0], tagger.predict_set(p[7:8], 0.05, 0.9))
    assert (sets[..., 0] >= sets[..., 1]).all()
    assert tagger.predict_labels([[1, 0, 0, 1, 0]], [0.1, 0.2]) == [[["a", "d"], ["a", "d"]]]


def test_data_frames_are_matched_by_name(rng):
    p, true = tagged(rng, 200, 3)
    frame, y = pd.DataFrame(p, columns=list("abc")), pd.DataFrame(true, columns=list("abc"))
    tagger = ConformalMultilabel().calibrate(frame, y[list("cab")])
    plain = ConformalMultilabel(classes=list("abc")).calibrate(p, true)
    assert tagger.predict_labels(frame[list("bca")]) == plain.predict_labels(p)
    assert ConformalMultilabel().calibrate(p, y).classes_.tolist() == list("abc")


def test_scikit_learn_models_clones_and_pickles(rng):
    X = rng.normal(size=(300, 3))
    y = (X + rng.normal(size=X.shape) > 0).astype(int)
    linear = OneVsRestClassifier(LogisticRegression()).fit(X[:100], y[:100])
    y[:100, 0], y[:100, 1] = 0, 1  # labels that never vary in training
    forest = RandomForestClassifier(10, random_state=0).fit(X[:100], y[:100])
    columns = [np.zeros(300), np.ones(300), forest.predict_proba(X)[2][:, 1]]
    for model, p in [(linear, linear.predict_proba(X)), (forest, np.column_stack(columns))]:
        tagger = clone(ConformalMultilabel(model)).calibrate(X[100:], y[100:])
        expected = ConformalMultilabel().calibrate(p[100:], y[100:]).predict_set(p, 0.4)
        for one in (tagger, pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger)):
            np.testing.assert_array_equal(one.predict_set(X, 0.4), expected)


def test_masks_may_change_size_unless_they_are_counted(rng):
    p, true = tagged(rng, 40, 4, 4)
    assert ConformalMultilabel().calibrate(p, true).predict_set(np.ones((2, 9, 5))).all()
    with pytest.raises(ValueError, match="one size"):
        ConformalMultilabel(loss="count").calibrate(p, true).predict_set(np.ones((2, 9, 5)), 2)


def window(x, calibration_x):
    return np.exp(-np.abs(x[:, None] - calibration_x) / 2), 1.0


@pytest.mark.parametrize("law", ["kish", "guarded", "scaled"])
@pytest.mark.parametrize("confidence", [None, 0.9])
@pytest.mark.parametrize(
    "weighting",
    [Groups(), DensityRatio(np.exp), DensityRatio(np.exp, 25), GeoKernel(0.4), Decay(2), window],
)
def test_one_label_under_any_weighting_is_the_regressor(weighting, confidence, law, rng):
    p, context, new = rng.random(400), 3 * rng.random(400), 3 * rng.random(30)
    if isinstance(weighting, Groups):
        context, new = context // 1, new // 1
    tagger = ConformalMultilabel(weighting=weighting, law=law)
    tagger.calibrate(p[:, None], np.ones((400, 1)), context)
    regressor = ConformalRegressor(weighting=weighting, law=law).calibrate(0 * p, 1 - p, context)
    expected = regressor.threshold([0.2, 0.3], confidence, new)
    np.testing.assert_array_equal(tagger.threshold([0.2, 0.3], confidence, new), expected)
    posterior = tagger.posterior(new, confidence)
    np.testing.assert_array_equal(posterior.threshold([0.2, 0.3], confidence), expected)
    assert posterior.kind == regressor.posterior(new, confidence).kind.replace("exact", "at least")
    sets = tagger.predict_set(p[:30, None], 0.2, confidence, new)
    np.testing.assert_array_equal(sets[:, 0], 1 - p[:30] <= expected[:, 0])


def test_groups_are_calibrated_apart_and_an_unseen_one_gets_every_label(rng):
    p, true = tagged(rng, 200, 4)
    tagger = ConformalMultilabel(weighting=Groups()).calibrate(p, true, ["a", "b"] * 100)
    alone = RiskPosterior(false_negative_loss(1 - p[1::2], true[1::2])).threshold(0.1, 0.9)
    assert tagger.threshold(0.1, 0.9)[1] == alone
    with pytest.warns(CalibrationWarning, match="'c'"):
        sets = tagger.predict_set(np.zeros((2, 4)), context=["a", "c"])
    assert sets.sum(axis=1).tolist() == [0, 4]


def test_too_few_rows_give_every_label(rng):
    tagger = ConformalMultilabel().calibrate(*tagged(rng, 8, 3))
    with pytest.warns(CalibrationWarning, match="needs 9"):
        assert tagger.predict_set([[0, 0, 0]]).all()


P, Y = [[0.2, 0.9], [0.5, 0.1]], [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: ConformalMultilabel().calibrate([[0.2, 0.9], [-3, 2]], Y), "row 1.*logits=True"),
        (lambda: ConformalMultilabel().calibrate([[0.2, 0.9], [np.nan, 0]], Y), "missing in row 1"),
        (lambda: ConformalMultilabel().calibrate(P, [0, 1]), "MultiLabelBinarizer"),
        (lambda: ConformalMultilabel().calibrate(P, [[0, 1], [0]]), "MultiLabelBinarizer"),
        (lambda: ConformalMultilabel().calibrate(P, [["a", "b"]] * 2), "row 0 has 'a'"),
        (lambda: ConformalMultilabel().calibrate(P, [[0, 1], [255, 0]]), "nor 1 in row 1"),
        (lambda: ConformalMultilabel().calibrate([0.2, 0.9], [0, 1]), r"shape \(2,\)"),
        (lambda: ConformalMultilabel(loss="fnr").calibrate(P, Y), "'false_negative_rate'"),
        (lambda: ConformalMultilabel(weighting=ByClass()).calibrate(P, Y), "several labels"),
        (lambda: ConformalMultilabel().calibrate(P, Y, context=[1, 2]), "no weighting"),
        (lambda: ConformalMultilabel().calibrate(P, Y).predict_set([[0, 0, 0]]), "2 classes"),
        (lambda: ConformalMultilabel().calibrate([P], [Y]).predict_labels([P]), "no names"),
        (lambda: ConformalMultilabel().predict_set(P), "not calibrated"),
    ],
)
def test_bad_input_is_refused(act, message):
    with pytest.raises(ValueError, match=message):
        act()
