import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bqcp import Serial, coverage_gate


def outcomes(covered, n):
    return np.arange(n) < covered


@given(st.integers(1, 400), st.floats(0, 1), st.sampled_from([0.6, 0.95, 0.999]))
def test_bounds_are_scipys_one_sided_exact_ones(n, share, confidence):
    covered = round(share * n)
    gate = coverage_gate(outcomes(covered, n), confidence=confidence)
    lower, upper = (
        stats.binomtest(covered, n, alternative=side).proportion_ci(confidence)
        for side in ("greater", "less")
    )
    assert (gate.lower, gate.upper) == pytest.approx((lower.low, upper.high), abs=1e-9)


@pytest.mark.parametrize("n", [30, 200])
def test_at_the_minimum_each_verdict_has_at_most_the_stated_probability(n):
    verdicts = np.array([coverage_gate(outcomes(k, n)).verdict for k in range(n + 1)])
    chances = stats.binom.pmf(np.arange(n + 1), n, 0.88)
    for verdict in ("pass", "fail"):
        assert 0.01 < chances[verdicts == verdict].sum() <= 0.05


@pytest.mark.parametrize(("covered", "verdict"), [(920, "pass"), (880, "undecided"), (840, "fail")])
def test_the_result_acts_as_its_verdict(covered, verdict):
    gate = coverage_gate(outcomes(covered, 1000))
    assert gate == verdict
    assert gate != "other"
    assert {verdict: 1}[gate]
    assert bool(gate) == (verdict == "pass")
    assert str(gate).startswith(f"{verdict}: {covered} of 1,000")


def test_the_sentence_shows_which_side_a_close_bound_is_on():
    assert "at least 90.44%, which meets the minimum of 90.43%" in str(
        coverage_gate(outcomes(920, 1000), minimum=0.9043)
    )


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.DataFrame, lambda x: x.astype(np.uint8)])
def test_containers(wrap):
    assert coverage_gate(wrap(outcomes(45, 50))) == coverage_gate(outcomes(45, 50))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0.5],), "hits is neither true nor false in row 1"),
        (([1, None],), "hits is missing in row 1"),
        (([],), "no rows"),
        ((np.ones((3, 2), bool),), "shape"),
        (([1], 88), "fraction"),
        (([1], 0.88, 0.05), "above 0.5"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        coverage_gate(*arguments)


def test_a_shape_of_exactly_1000():
    gate = coverage_gate(outcomes(9100, 10_099))
    assert stats.binom.sf(9099, 10_099, gate.lower) == pytest.approx(0.05)
    assert round(gate.lower, 3) == 0.896


@pytest.mark.parametrize("stated", ["labels", "series", "nothing"])
def test_wrong_passes_with_rows_in_units(rng, stated):
    labels, runs = np.repeat(np.arange(100), 12), 300
    units = {"labels": labels, "series": Serial(labels), "nothing": None}[stated]
    passes = np.zeros(2)
    for _ in range(runs):
        errors = 0.9 * rng.normal(size=100)[labels] + np.sqrt(0.19) * rng.normal(size=1200)
        hits = errors < stats.norm.ppf(0.88)
        passes += [bool(coverage_gate(hits, units=one)) for one in (units, "independent")]
    assert passes[0] / runs < 0.05 + 2 * 0.0126 < 0.15 < passes[1] / runs  # standard errors


def test_copies_add_nothing(rng):
    hits = rng.random(2000) < 0.9
    once = coverage_gate(hits)
    copied = coverage_gate(np.tile(hits, 3), units=np.tile(np.arange(2000), 3))
    assert (copied.lower, copied.design_effect) == pytest.approx((once.lower, 3))
    assert str(copied).endswith("Being dependent, they count as about 2,000.")
    assert "dependent" not in str(once)


@pytest.mark.parametrize("wrap", [pd.Series.copy, Serial])
def test_units_in_another_order_are_refused(wrap):
    with pytest.raises(ValueError, match="another order"):
        coverage_gate(pd.Series([True, False, True]), units=wrap(pd.Series([1, 1, 2])[::-1]))
