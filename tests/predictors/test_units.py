"""`units=` on predictors, and the default test of row order."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

import bqcp
from bqcp import CalibrationWarning, ConformalClassifier, ConformalRegressor, InputError, Serial

N = 1200
UNITS, ZEROS = np.arange(N) // 8, np.zeros(N)
RNG = np.random.default_rng(0)
ERRORS = 0.9 * RNG.normal(size=N)[UNITS] + 0.4 * RNG.normal(size=N)
X, PLACES = RNG.random(N), RNG.random((N, 2))[UNITS] + 0.02 * RNG.normal(size=(N, 2))
WEIGHTINGS = {
    "none": (None, None),
    "groups": (bqcp.Groups(), UNITS % 2),
    "decay": (bqcp.Decay(2000), None),
    "ratio": (bqcp.DensityRatio(np.exp, bound=np.e), X),
    "clipped ratio": (bqcp.DensityRatio(np.exp, target=X), X),
    "map": (bqcp.GeoKernel(0.6), PLACES),
    "product": ([bqcp.Groups(), bqcp.Decay(2000)], [UNITS % 2, np.arange(N)]),
}


def calibrated(name, units, law="guarded"):
    weighting, context = WEIGHTINGS[name]
    regressor = ConformalRegressor(weighting=weighting, law=law)
    test = [part[:16] for part in context] if isinstance(context, list) else context
    test = test if test is None or isinstance(test, list) else test[:16]
    return regressor.calibrate(ZEROS, ERRORS, context, units=units), test


def upper(regressor, context, confidence=0.9):
    return regressor.predict_interval(ZEROS[:16], 0.1, confidence, context)[:, 1]


@pytest.mark.parametrize("law", ["kish", "guarded", "scaled"])
@pytest.mark.parametrize("name", WEIGHTINGS)
def test_units_widen_only_the_confidence_rule_and_are_saved(name, law, tmp_path):
    (plain, test), (regressor, _) = (calibrated(name, one, law) for one in ("independent", UNITS))
    assert np.array_equal(upper(regressor, test, None), upper(plain, test, None))
    assert (upper(regressor, test) > upper(plain, test)).all()
    frames = [one.predict_frame(ZEROS[:16], 0.1, 0.9, test) for one in (plain, regressor)]
    assert (frames[1].n_eff < frames[0].n_eff / 2).all()
    assert set(frames[1].kind) <= (
        {"approximate", "at least"} if law == "scaled" else {"approximate"}
    )

    regressor.save(tmp_path / "saved")
    loaded = bqcp.load(tmp_path / "saved", ratio=np.exp if "ratio" in name else None)
    for copy in (loaded, pickle.loads(pickle.dumps(regressor))):
        assert np.array_equal(upper(copy, test), upper(regressor, test))
    alone = regressor.with_weighting(None)
    assert alone.threshold(0.1, 0.9) == bqcp.Posterior(
        abs(ERRORS), None, None, law, UNITS
    ).threshold(0.1, 0.9)


@pytest.mark.parametrize("units", [UNITS, Serial(UNITS)], ids=["labels", "series"])
def test_a_map_gives_the_same_in_tiles_as_at_once(units):
    regressor = ConformalRegressor(weighting=bqcp.GeoKernel(0.15, kernel="bisquare"))
    regressor.calibrate(ZEROS, ERRORS, PLACES, units)
    places = np.random.default_rng(1).random((3000, 2))
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        frame = regressor.predict_frame(np.zeros(3000), 0.3, 0.8, places)
    at_once = regressor.posterior(places[:40])
    assert frame.n_eff[:40].to_numpy() == pytest.approx(at_once.n_eff)


def test_other_predictors_take_units():
    chance = 1 / (1 + np.exp(-ERRORS))
    table, labels = (
        np.column_stack([1 - chance, chance]),
        (ERRORS > 1.5 * (UNITS % 2) - 0.75).astype(int),
    )
    pairs = np.column_stack([labels, 1 - labels])
    metric = bqcp.MetricConformal(score="distance").fit(X[:100], 0.1 * X[:100, None])
    for predictor, outputs, y in [
        (ConformalClassifier(score="lac"), table, labels),
        (ConformalClassifier(score="lac", weighting=bqcp.ByClass()), table, labels),
        (bqcp.ConformalMultilabel(), table, pairs),
        (metric, X, ERRORS[:, None]),
    ]:
        plain = predictor.calibrate(outputs, y, units="independent").threshold(0.2, 0.9)
        assert np.all(predictor.calibrate(outputs, y, units=UNITS).threshold(0.2, 0.9) > plain)


def test_units_are_checked():
    y = pd.Series(ERRORS)
    with pytest.raises(InputError, match="units has 10"):
        ConformalRegressor().calibrate(ZEROS, y, units=UNITS[:10])
    for units in (y.sort_values(), Serial(y.sort_values())):
        with pytest.raises(InputError, match="another order"):
            ConformalRegressor().calibrate(ZEROS, y, units=units)


@pytest.mark.parametrize("name", [name for name in WEIGHTINGS if name != "map"])
def test_sorted_subjects_are_found_with_one_warning(name, tmp_path):
    (plain, test), (regressor, _) = (calibrated(name, one) for one in ("independent", None))
    assert np.array_equal(upper(regressor, test, None), upper(plain, test, None))
    regressor.save(tmp_path / "saved")
    with pytest.warns(CalibrationWarning, match=r'Serial\(times\).*"independent"') as caught:
        first, _ = upper(regressor, test), regressor.predict_frame(ZEROS[:16], context=test)
    assert [one.filename for one in caught] == [__file__]
    assert (first > upper(plain, test)).all()
    assert regressor.calibration.units.basis == "row order"
    loaded = bqcp.load(tmp_path / "saved", ratio=np.exp if "ratio" in name else None)
    with pytest.warns(CalibrationWarning, match="not independent"):
        assert np.array_equal(upper(loaded, test), first)


def test_a_detected_order_leaves_fifty_rows():
    errors = lfilter([1], [1, -0.99], np.random.default_rng(3).normal(size=1000))
    regressor = ConformalRegressor().calibrate(np.zeros(1000), errors)
    with pytest.warns(CalibrationWarning):
        assert regressor.posterior().n_eff == pytest.approx(51)
    assert regressor.calibrate(np.zeros(1000), errors, units=Serial()).posterior().n_eff < 40


def test_maps_and_bare_posteriors_are_not_tested():
    assert calibrated("map", None)[0].calibration.units is None
    assert bqcp.Posterior(abs(ERRORS)).kind == "exact"


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("by", ["outcome", "prediction", "score", "error", "group and outcome"])
def test_a_simply_sorted_table_is_unchanged(by, direction):
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=N)
    y = predictions + rng.normal(size=N) * (0.2 + np.sin(6 * predictions) ** 2)
    groups = np.arange(N) % 3
    key = {"outcome": y, "prediction": predictions, "score": abs(y - predictions)}
    key |= {"error": y - predictions, "group and outcome": 100 * groups + y}
    rows = np.argsort(direction * key[by])
    regressor = ConformalRegressor(weighting=bqcp.Groups() if "group" in by else None)
    context = groups[rows] if "group" in by else None
    assert regressor.calibrate(predictions[rows], y[rows], context).posterior().kind == "exact"


@pytest.mark.parametrize("by", ["class", "predicted class", "probability", "top probability"])
def test_a_table_sorted_by_class_is_unchanged(by):
    rng = np.random.default_rng(0)
    labels = rng.integers(20, size=N)
    table = rng.random((N, 20))
    table[np.arange(N), labels] += 5 * rng.random(20)[labels]
    table /= table.sum(axis=1, keepdims=True)
    key = {"class": labels * 7 % 20, "predicted class": table.argmax(axis=1)}
    rows = np.argsort(
        (key | {"probability": table[:, 3], "top probability": table.max(axis=1)})[by]
    )
    classifier = ConformalClassifier(score="lac").calibrate(table[rows], labels[rows])
    assert classifier.calibration.units is None


def test_groups_that_stand_together_are_no_dependence_under_groups():
    groups = np.arange(N) // 40
    errors = np.random.default_rng(0).normal(size=N) * (1 + 5 * (groups % 2))
    regressor = ConformalRegressor(weighting=bqcp.Groups()).calibrate(ZEROS, errors, groups)
    assert regressor.calibration.units is None
    with pytest.warns(CalibrationWarning):
        assert regressor.with_weighting(None).calibration.units is not None


def test_renewed_rows_keep_the_allowance_of_their_units():
    calibration = calibrated("none", UNITS)[0].calibration
    shuffled = calibration.evidence[np.random.default_rng(0).permutation(N)]
    renewed = calibration.renewed(shuffled, None)
    assert renewed.design_effect() >= calibration.design_effect() > 3
    assert (
        calibrated("none", "independent")[0].calibration.renewed(calibration.evidence, None).units
        is None
    )


def test_a_subset_keeps_its_units():
    rows = np.flatnonzero(np.arange(N) % 8 < 2)
    for units, own in [(UNITS, UNITS[rows]), (Serial(), Serial(rows))]:
        part = calibrated("none", units)[0].calibration.subset(rows)
        expected = bqcp.Posterior(abs(ERRORS[rows]), units=own).design_effect()
        assert part.design_effect() == pytest.approx(expected)


def test_ties_that_differ_by_group_raise_no_false_alarms():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        groups = (rng.random(1000) < 0.1).astype(int)
        errors = rng.normal(size=1000) * (rng.random(1000) < np.array([0.01, 0.5])[groups])
        regressor = ConformalRegressor(weighting=bqcp.Groups())
        with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
            alarms += regressor.calibrate(0 * errors, errors, groups).calibration.units is not None
    assert alarms <= 4


def found_in(errors):
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return ConformalRegressor().calibrate(0 * errors, errors).calibration.units


def test_a_panel_sorted_by_series_shows_its_length():
    rng = np.random.default_rng(0)
    errors = (rng.normal(size=48) + 1.5 * rng.normal(size=(30, 48))).ravel()
    assert str(found_in(errors)) == "rows 48 apart have similar errors"


def test_groups_that_take_turns_are_no_dependence():
    assert found_in(np.random.default_rng(0).normal(size=N) * (1 + np.arange(N) % 3)) is None


def test_dependence_beyond_the_first_rows_is_found():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=60_000)
    errors[20_000:] *= np.repeat(rng.uniform(0.5, 1.5, 200), 200)
    assert found_in(errors) is not None


@pytest.mark.filterwarnings("ignore::bqcp.CalibrationWarning")
@pytest.mark.parametrize("task", ["intervals", "sets"])
def test_a_sorted_table_of_few_very_unequal_subjects_keeps_its_confidence(task, rng):
    trials, failures = 800, 0
    for _ in range(trials):
        units = np.repeat(range(30), np.ceil(rng.lognormal(1.5, 1.25, 30)).astype(int))
        errors = 0.35**0.5 * rng.normal(size=30)[units] + 0.65**0.5 * rng.normal(size=len(units))
        if task == "intervals":
            failures += (
                ConformalRegressor().calibrate(0 * errors, errors).threshold(0.1, 0.9) < 1.645
            )
        else:
            table = ndtr(np.column_stack([-errors, errors]))
            classifier = ConformalClassifier(score="lac", allow_empty=True)
            labels = rng.integers(2, size=len(units))
            classifier.calibrate(np.where(labels[:, None], table[:, ::-1], table), labels)
            failures += classifier.threshold(0.1, 0.9) < 0.9
    assert failures / trials < 0.1 + 3 * (0.09 / trials) ** 0.5  # three standard errors


def test_classes_that_come_in_bursts_are_no_dependence_under_by_class(rng):
    labels = np.arange(N) // 40 % 2
    own = rng.random(N) ** np.where(labels, 4, 0.25)
    second = np.where(labels, own, 1 - own)
    classifier = ConformalClassifier(score="lac", weighting=bqcp.ByClass())
    assert (
        classifier.calibrate(np.column_stack([1 - second, second]), labels).calibration.units
        is None
    )
