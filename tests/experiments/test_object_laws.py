"""The integrals behind the CELR studies, against sampling."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.designs import objects

SETTINGS = {
    "line": objects.SETTING_2,
    "meridians": objects.SETTING_3,
    "plane": objects.SETTING_5["changing parts"],
    "directions": objects.setting_6(400, 5),
    "laws": objects.setting_7(400, 5),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_integrated_coverage_is_the_share_of_draws_that_are_covered(name, rng):
    """Within 4 standard errors of 4,000 draws."""
    setting = replace(SETTINGS[name], n=400)
    [model], X = setting.calibrated(rng, ["CELR"]), setting.tested[-10:]
    draws = (setting.law.draw(rng, np.tile(x, (400, 1))) for x in X)
    sampled = [model.predict_set([x], Y).mean() for x, Y in zip(X, draws, strict=True)]
    assert setting.measure(model, X)[0].mean() == pytest.approx(np.mean(sampled), abs=0.02)


def test_the_oracle_for_distant_parts_is_a_disc_around_each():
    setting = objects.SETTING_5["three parts"]
    disc = 2 * np.pi * 0.2**2 * np.log(10)
    assert setting.law.oracle_size(setting.tested, setting.grid) == pytest.approx(3 * disc, 0.01)
