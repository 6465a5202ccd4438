import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bqcp
from bqcp import ConformalRegressor, InputError

UNITS = np.array([1e-9, 1, 1e9])


def errors(rng, rows):
    return rng.normal(size=(rows, 3)) * UNITS


def calibrated(y, **options):
    return ConformalRegressor(**options).calibrate(np.zeros(y.shape), y)


@given(st.integers(0, 10**6))
def test_the_box_holds_the_full_conformal_set(seed):
    rng = np.random.default_rng(seed)
    y, candidates = rng.standard_t(3, (14, 2)), 2 * rng.standard_t(3, (200, 2))
    box = calibrated(y).predict_interval(0 * candidates, 0.2)
    together = abs(np.concatenate([np.tile(y, (200, 1, 1)), candidates[:, None]], axis=1))
    scores = (together**3 / (together**3).sum(axis=1, keepdims=True)).max(axis=2)
    conforms = (scores >= scores[:, -1:]).sum(axis=1) > 3
    assert conforms.any()
    assert bqcp.covered(candidates, box)[conforms].all()


def test_the_stated_confidence_holds_for_outputs_of_any_scale(rng):
    regressors = [calibrated(errors(rng, 100)) for _ in range(400)]
    boxes = np.array([one.predict_interval([[0, 0, 0]], 0.1, 0.8)[0] for one in regressors])
    each = np.diff(stats.norm.cdf(boxes / UNITS[:, None]))[..., 0]
    assert np.mean(each.prod(axis=1) < 0.9) < 0.2 + 2 * 0.4 / 400**0.5
    assert 0.9 < each.prod(axis=1).mean() < 0.95
    assert np.ptp(each.mean(axis=0)) < 0.01


@pytest.mark.parametrize("side", ["both", "upper"])
def test_each_output_alone_is_its_own_regressor_on_the_rows_that_have_it(side, rng):
    y, groups = errors(rng, 300), rng.integers(2, size=300)
    y = np.ma.masked_array(y, (rng.random(y.shape) < 0.3) & [False, True, True])
    options = {"weighting": bqcp.Groups(), "side": side}
    reg = ConformalRegressor(**options).calibrate(np.zeros(y.shape), y, groups)
    found = reg.predict_interval(np.ones((2, 3)), [0.1, 0.2], 0.9, [0, 1], joint=False)
    assert found.shape == (2, 3, 2, 2)
    for output, seen in enumerate(~y.mask.T):
        alone = ConformalRegressor(**options)
        alone.calibrate(np.zeros(seen.sum()), y[seen, output], groups[seen])
        assert (found[:, output] == alone.predict_interval([1, 1], [0.1, 0.2], 0.9, [0, 1])).all()


def test_a_box_holds_the_outputs_that_were_observed(rng):
    y = errors(rng, 6000)
    y[:, 1:][rng.random((6000, 2)) < 0.4] = np.nan
    with pytest.raises(InputError, match="masked_invalid"):
        calibrated(y)
    y = np.ma.masked_invalid(y)
    boxes = calibrated(y[:3000]).predict_interval(np.zeros((3000, 3)), [0.1, 0.3])
    assert abs(bqcp.coverage(y[3000:], boxes) - [0.9, 0.7]).max() < 4 * (2 * 0.21 / 3000) ** 0.5


def test_an_output_without_error_gets_no_width(rng):
    reg = calibrated(errors(rng, 50) * [1, 0, 1])
    assert reg.predict_interval([[0, 5, 0]])[0, 1].tolist() == [5, 5]
    with pytest.warns(bqcp.CalibrationWarning, match="infinite"):
        assert np.isinf(reg.predict_interval([[0, 5, 0]], 0.001)).all()


def test_quantiles_and_bounds_for_each_output(rng):
    y = rng.random((4000, 2)) * [1, 100]
    models = [lambda X, q=q: np.tile([q, 100 * q], (len(X), 1)) for q in (0.01, 0.8)]
    reg = ConformalRegressor(models, "cqr", bounds=(0, [1, 100])).calibrate(y[:2000], y[:2000])
    boxes = reg.predict_interval(y[2000:])
    assert abs(bqcp.coverage(y[2000:], boxes) - 0.9) < 4 * (2 * 0.09 / 2000) ** 0.5
    assert (boxes[..., 0] == 0).all()


def test_named_outputs_reach_frames_reports_and_files(rng, tmp_path):
    y = pd.DataFrame(errors(rng, 400), columns=["mass", "size", "cost"])
    X = (y + errors(rng, 400)).add_suffix("_hat")
    reg = ConformalRegressor().calibrate(X.iloc[:200, ::-1], y[:200])
    frame, boxes = reg.predict_frame(X), reg.predict_interval(X)
    assert (frame[["lower_cost", "upper_cost"]] == boxes[:, 2]).all(axis=None)
    assert (frame.prediction_mass == X.mass_hat).all()
    assert (reg.evaluate(boxes, y.iloc[:, ::-1]) == bqcp.covered(y, boxes)).all()
    assert "width" in str(reg.report(X[200:], y[200:]))
    reg.save(tmp_path / "file")
    for joint in (True, False):
        found = bqcp.load(tmp_path / "file").predict_interval(X, joint=joint)
        assert (found == reg.predict_interval(X, joint=joint)).all()


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (np.ones(2), np.ones((2, 3)), {}, r"\(n, 3\).*\(2,\)"),
        (np.ones((2, 2)), np.ma.masked_equal([[1, 1], [0, 0]], 0), {}, "every output in row 1"),
        (np.ones((2, 2)), np.ma.masked_equal([[1, 0], [1, 0]], 0), {}, "Output 1"),
        (np.ones((2, 2)), np.ones((2, 2)), {"side": "equal_tails"}, "one output"),
    ],
)
def test_what_has_no_box_is_refused(X, y, options, message):
    with pytest.raises(InputError, match=message):
        ConformalRegressor(**options).calibrate(X, y)


def test_outputs_alone_are_not_served_from_rows_that_service_replaced(rng):
    online = bqcp.OnlineConformal(calibrated(errors(rng, 100)))
    online.observe(online.predict(np.zeros((100, 3)))[0], errors(rng, 100))
    with pytest.raises(InputError, match="recalibrated"):
        online.recalibrate().predictor.predict_interval([[0, 0, 0]], joint=False)


def test_labels_that_are_masked_cannot_be_missed(rng):
    p = rng.random((300, 4))
    y, unknown = rng.random(p.shape) < p, rng.random(p.shape) < 0.3
    masked = np.ma.masked_invalid(np.where(unknown, np.nan, y))
    tagger, known = (bqcp.ConformalMultilabel().calibrate(p, one) for one in (masked, y & ~unknown))
    assert tagger.threshold() == known.threshold()
    sets = tagger.predict_set(p)
    assert (tagger.loss_of(sets, masked) == known.loss_of(sets, y & ~unknown)).all()


def test_a_box_that_narrows_wide_quantiles_keeps_its_coverage(rng):
    quantiles, coverages = np.tile([-30.0, 30.0], (19, 3, 1)), []
    for _ in range(300):
        regressor = ConformalRegressor(score="cqr").calibrate(quantiles, rng.normal(size=(19, 3)))
        box = regressor.predict_interval(quantiles[:1])[0]
        coverages.append(np.diff(stats.norm.cdf(box)).prod())
    assert np.mean(coverages) > 0.9 - 3 * stats.sem(coverages)
