"""How often the confidence rule's true risk passes alpha, over repeated calibrations."""

import numpy as np
import pytest

import bqcp

GRID = np.linspace(0, 1, 101)
# The loss given a uniform x; its risk; and its risk where the density of x is 3 x^2.
LOSSES = {
    "two-point": (lambda x: x > GRID, lambda t: 1 - t, lambda t: 1 - t**3),
    "skewed": (lambda x: x**3 * (1 - GRID), lambda t: (1 - t) / 4, lambda t: (1 - t) / 2),
    "continuous": (
        lambda x: np.maximum(x - GRID, 0),
        lambda t: (1 - t) ** 2 / 2,
        lambda t: 3 / 4 - t + t**4 / 4,
    ),
}


def excess_in_standard_errors(draw, n, confidence, trials, **options):
    checks = bqcp.simulate_risk(
        draw, n, 0.2, confidence, rules="hpd", trials=trials, rng=0, **options
    )
    error = np.sqrt(confidence * (1 - confidence) / trials)
    return (checks["hpd"].failure_rate - (1 - confidence)) / error


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("shift", [None, {"law": "guarded"}, {"law": "scaled", "test_weight": 3}])
def test_the_confidence_holds_on_a_grid(name, shift):
    loss, source, target = LOSSES[name]

    def draw(rng, size):
        x = rng.random((size, 1))
        return (loss(x), 3 * x**2) if shift else loss(x)

    options = {"true_risk": target if shift else source, "thresholds": GRID, **(shift or {})}
    assert excess_in_standard_errors(draw, 200, 0.9, 2000, **options) < 2


@pytest.mark.parametrize(("law", "holds"), [("scaled", True), ("guarded", True), ("kish", False)])
def test_a_loss_searched_at_its_own_steps_leaves_no_slack_for_kish(law, holds):
    def draw(rng, size):
        x = rng.random(size)
        return bqcp.miscoverage_loss(x), 0.5 + x

    options = {"true_risk": lambda t: 1 - t / 2 - t**2 / 2, "test_weight": 1.5, "law": law}
    assert (excess_in_standard_errors(draw, 500, 0.99, 4000, **options) < 2) == holds
