"""Label shift, pooled classes, an alpha for each class, and p-values for labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bqcp
from bqcp import ByClass, ConformalClassifier, LabelShift

SOURCE, TARGET = np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.2, 0.7])


def draw(rng, n, shares):
    """Each class's rows are alike under any shares, and the model knows the source's."""
    y = rng.choice(len(shares), n, p=shares)
    logits = 1.5 * (rng.normal(size=(n, len(shares))) + 1.5 * np.eye(len(shares))[y])
    prior = np.log(SOURCE) if len(shares) == 3 else 0
    return special.softmax(logits + prior, axis=1), y


def lac(weighting):
    return ConformalClassifier(score="lac", allow_empty=True, weighting=weighting)


@pytest.mark.parametrize("estimated", [False, True])
def test_label_shift_restores_coverage_and_keeps_its_confidence(estimated, rng):
    (new, true), trials, found = draw(rng, 20_000, TARGET), 150, []
    for _ in range(trials):
        shift = LabelShift(TARGET)
        if estimated:
            shift = LabelShift.fit(*draw(rng, 1000, SOURCE), draw(rng, 1000, TARGET)[0])
        clf = lac(shift).calibrate(*draw(rng, 1000, SOURCE))
        own = 1 - new[np.arange(len(true)), true]
        rules = [clf.threshold(0.1, one)[true] for one in (None, 0.9)]
        found.append(
            [(own <= one).mean() for one in (*rules, clf.with_weighting(None).threshold())]
        )
    mean_rule, confident, plain = np.transpose(found)
    assert 0.9 - 3 * stats.sem(mean_rule) < mean_rule.mean() < 0.92
    assert (confident < 0.9).mean() <= 0.1 + 2 * np.sqrt(0.09 / trials)  # two standard errors
    assert plain.mean() < 0.82


def test_label_shift_is_weighted_conformal_prediction_with_each_classs_ratio(rng):
    p, y = draw(rng, 500, SOURCE)
    ratios = TARGET / np.bincount(y)
    expected = bqcp.Posterior(1 - p[np.arange(500), y], ratios[y], ratios).threshold(0.2)
    for shares in (TARGET, 100 * TARGET, {2: 7, 0: 1, 1: 2}, pd.Series([7, 1, 2], [2, 0, 1])):
        np.testing.assert_array_equal(
            lac(LabelShift(shares)).calibrate(p, y).threshold(0.2), expected
        )


def test_estimated_shares_follow_named_columns(rng):
    (p, y), names = draw(rng, 20_000, SOURCE), np.array(["a", "b", "c"])
    target = pd.DataFrame(draw(rng, 20_000, TARGET)[0], columns=names)[["c", "a", "b"]]
    shares = LabelShift.fit(pd.DataFrame(p, columns=names), names[y], target).shares
    assert shares == pytest.approx({"a": 0.1, "b": 0.2, "c": 0.7}, abs=0.02)
    with pytest.raises(bqcp.InputError, match="tell all the classes apart"):
        LabelShift.fit(np.full((50, 3), 1 / 3), y[:50], p)


def test_a_class_without_calibration_rows_is_in_every_set(rng):
    p, y = draw(rng, 500, SOURCE)
    clf = lac(LabelShift(TARGET)).calibrate(p[y < 2], y[y < 2])
    with pytest.warns(bqcp.CalibrationWarning, match="infinite for 2"):
        assert np.isinf(clf.threshold()).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ([1, 2], "has 2 values"),
        ({0: 1, 1: 1}, "lacks the class 2"),
        ({0: 1, 1: 1, "x": 1}, "unknown class 'x'"),
        ([1, -1, 1], "negative"),
        ([0, 0, 0], "all zero"),
    ],
)
def test_bad_shares_are_named(shares, message, rng):
    with pytest.raises(bqcp.InputError, match=message):
        lac(LabelShift(shares)).calibrate(*draw(rng, 50, SOURCE))


LONG_TAIL = 1 / np.arange(1, 33) / (1 / np.arange(1, 33)).sum()


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_rare_classes_share_a_threshold_and_the_others_keep_theirs(confidence, rng):
    p, y = draw(rng, 286, LONG_TAIL)
    scores, counts = 1 - p[np.arange(286), y], np.bincount(y, minlength=32)
    clf, alphas = lac(ByClass(pool=True)).calibrate(p, y), [0.1, 0.2]
    for alpha, found in zip(alphas, clf.threshold(alphas, confidence).T, strict=True):
        rare = counts < bqcp.required_calibration_size(alpha, confidence)
        parts = [rare[y] if rare[label] else y == label for label in range(32)]
        expected = [bqcp.Posterior(scores[one]).threshold(alpha, confidence) for one in parts]
        np.testing.assert_array_equal(found, expected)
    assert set(clf.predict_frame(p[:2]).kind) == {"approximate"}


def test_a_pool_that_is_too_small_takes_the_next_rarest_class(rng):
    p, y = rng.dirichlet([1] * 3, 62), np.repeat([0, 1, 2], [40, 20, 2])
    found = lac(ByClass(pool=True)).calibrate(p, y).threshold()
    assert found[1] == found[2] != found[0]
    assert np.isfinite(found).all()


def test_pooled_classes_are_covered_on_average(rng):
    (new, true), found = draw(rng, 5000, LONG_TAIL), []
    for _ in range(200):
        p, y = draw(rng, 286, LONG_TAIL)
        hits = lac(ByClass(pool=True)).calibrate(p, y).predict_set(new)[np.arange(5000), true]
        found.append(hits[np.bincount(y, minlength=32)[true] < 9].mean())
    assert 0.9 - 3 * stats.sem(found) < np.mean(found) < 0.92


@pytest.mark.parametrize("pool", [False, True])
def test_each_class_may_have_its_own_alpha(pool, rng):
    p, y = draw(rng, 400, SOURCE)
    clf, alphas = lac(ByClass(pool)).calibrate(p, y), {2: 0.3, 0: 0.01, 1: 0.3}
    # Class 2 is too small for 0.01, which nobody asked of it, so there is no warning.
    sets = clf.predict_set(p, alphas)
    scores = 1 - p[np.arange(400), y]
    expected = [bqcp.Posterior(scores[y == one]).threshold(alphas[one]) for one in range(3)]
    np.testing.assert_array_equal(clf.threshold(alphas), expected)
    np.testing.assert_array_equal(sets, 1 - p <= expected)
    assert clf.predict_frame(p[:3], alphas).alpha.tolist() == [0.3] * 3
    assert clf.predict_labels(p[:1], alphas) == [np.flatnonzero(sets[0]).tolist()]
    with pytest.raises(bqcp.InputError, match="ByClass"):
        clf.with_weighting(None).predict_set(p, alphas)


@pytest.mark.parametrize("weighting", [None, ByClass(), LabelShift(TARGET), bqcp.Groups()])
@pytest.mark.parametrize("score", ["lac", "aps"])
def test_a_label_is_in_the_set_just_where_its_p_value_is_above_alpha(weighting, score, rng):
    (p, y), (new, true) = draw(rng, 600, SOURCE), draw(rng, 50, SOURCE)
    old, groups = (rng.random(n) < 0.5 if weighting == bqcp.Groups() else None for n in (600, 50))
    clf = ConformalClassifier(score=score, weighting=weighting).calibrate(p, y, old)
    p_values = clf.p_values(new, context=groups)
    for alpha in (0.07, 0.21):
        np.testing.assert_array_equal(p_values > alpha, clf.predict_set(new, alpha, None, groups))
    for confidence in (None, 0.9):
        every = clf.p_values(new, None, confidence, groups)
        assert (every >= p_values).all()
        np.testing.assert_array_equal(
            clf.p_values(new, true, confidence, groups), every[np.arange(50), true]
        )
