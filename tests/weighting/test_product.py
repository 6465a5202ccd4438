import numpy as np
import pandas as pd
import pytest

import bqcp
from bqcp import ConformalRegressor, Decay, DensityRatio, GeoKernel, Groups


@pytest.fixture
def panel(rng):
    shop, day = rng.choice(["a", "b", "c"], 900), rng.uniform(0, 100, 900)
    return shop, day, rng.normal(size=900) * (1 + day / 50) * (1 + (shop == "b"))


def calibrated(weighting, y, context, **options):
    return ConformalRegressor(weighting=weighting, **options).calibrate(0 * y, y, context)


@pytest.mark.parametrize("confidence", [None, 0.9])
@pytest.mark.parametrize("law", ["guarded", "scaled"])
def test_groups_and_decay_equal_their_product_written_out(panel, confidence, law):
    shop, day, y = panel
    reg = calibrated([Groups(), Decay(40)], y, [shop, day], law=law)
    new = [np.array(["c", "a", "b", "a"]), np.array([100.0, 130, 110, 100])]
    weights = (new[0][:, None] == shop) * 2 ** ((day - new[1][:, None]) / 40)
    expected = bqcp.Posterior(abs(y), weights, 1, law=law)
    frame = reg.predict_frame(np.zeros(4), 0.1, confidence, new)
    np.testing.assert_array_equal(frame.upper, expected.threshold(0.1, confidence))
    np.testing.assert_allclose(frame.n_eff, expected.n_eff)
    np.testing.assert_array_equal(reg.posterior(new).threshold(0.1, confidence), frame.upper)
    assert set(frame.coverage_of) == {"its group in the recent past"}


def test_a_kernel_multiplies_too_and_keeps_its_column_names(panel, rng):
    shop, _, y = panel
    places = pd.DataFrame(rng.random((900, 2)), columns=["east", "north"])
    reg = calibrated([GeoKernel(0.3), Groups()], y, [places, shop], law="kish")
    squares = ((places.to_numpy()[:5, None] - places.to_numpy()) ** 2).sum(axis=2)
    expected = bqcp.Posterior(abs(y), np.exp(-squares / 0.18) * (shop[:5, None] == shop), 1)
    found = reg.threshold(context=[places[["north", "east"]][:5], shop[:5]])
    np.testing.assert_array_equal(found, expected.threshold())


def test_a_part_may_take_no_context(panel):
    shop, _, y = panel
    steps = calibrated([Groups(), Decay(300)], y, [shop, None]).threshold(context=[["a"], None])
    timed = calibrated([Groups(), Decay(300)], y, [shop, np.arange(900)])
    assert steps == timed.threshold(context=[["a"], [900]])
    both = calibrated([Decay(600), Decay(600)], y, None)
    assert both.threshold() == calibrated(Decay(300), y, None).threshold()


def test_an_unseen_group_is_infinite_alone(panel):
    shop, day, y = panel
    with pytest.warns(bqcp.CalibrationWarning, match="1 of 2 rows"):
        found = calibrated([Groups(), Decay(40)], y, [shop, day]).threshold(
            context=[["z", "a"], None]
        )
    assert np.isinf(found).tolist() == [True, False]


def test_a_ratio_in_a_product_is_clipped(panel):
    _, day, y = panel
    ratio = DensityRatio(lambda t: np.exp(np.divide(t, 50)), target=day)
    alone = calibrated(ratio, y, day).threshold(0.1, 0.9)
    assert calibrated([ratio, Groups()], y, [day, 0 * day]).threshold(0.1, 0.9, [[5], [0]]) == alone


@pytest.mark.parametrize(
    ("weighting", "context", "message"),
    [
        ([], None, "empty list"),
        ([Groups(), Decay(5)], ["a", "b", "c"], "list of as many"),
        ([Groups(), Decay(5)], [["a", "b", "c"], [1, 2]], "different numbers of rows"),
        ([bqcp.ByClass(), Decay(5)], None, "cannot be multiplied"),
    ],
)
def test_mistakes_are_named(weighting, context, message):
    with pytest.raises(bqcp.InputError, match=message):
        calibrated(weighting, np.arange(3), context)


def test_a_report_lists_the_groups(panel):
    shop, day, y = panel
    reg = calibrated([Groups(), Decay(40)], y, [shop, day])
    breakdown = reg.report().to_dict()["breakdown"]
    assert (breakdown["unit"], breakdown["total"]) == ("group", 3)
    listed = {entry["label"]: entry["threshold"] for entry in breakdown["entries"]}
    assert listed == dict(zip("abc", reg.threshold(context=[list("abc"), None]), strict=True))
