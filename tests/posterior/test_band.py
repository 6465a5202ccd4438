from fractions import Fraction
from math import comb

import numpy as np
import pytest
from scipy import stats

from bqcp import CalibrationWarning, InputError, Posterior
from bqcp.posterior.numerics.simultaneous import equal_tail, probability_inside


def standard_error(rate, trials):
    return np.sqrt(rate * (1 - rate) / trials)


def steck(lower, upper):
    """P(every sorted uniform is within its bounds), by Steck's determinant in exact arithmetic."""
    lower, upper, minors = list(map(Fraction, lower)), list(map(Fraction, upper)), [1]
    for k in range(1, len(lower) + 1):
        terms = (
            (-1) ** (k - i - 1) * comb(k, i) * max(upper[i] - lower[k - 1], 0) ** (k - i) * minor
            for i, minor in enumerate(minors)
        )
        minors.append(sum(terms))
    return float(minors[-1])


@pytest.mark.parametrize("n", [1, 2, 3, 20, 41])
@pytest.mark.parametrize("confidence", [0.3, 0.95, 0.9999])
def test_a_small_band_has_exactly_its_confidence_and_equal_tails(n, confidence):
    post, ranks = Posterior(range(n)), np.arange(1, n + 1)
    lower, upper = post.band(confidence)
    assert steck(lower, upper) == pytest.approx(confidence, abs=1e-8)
    beta = stats.beta(ranks, n + 1 - ranks)
    tails = np.append(beta.cdf(lower), beta.sf(upper))
    assert tails == pytest.approx(tails[0], rel=1e-6)
    one_sided = steck(*post.band(confidence, "lower"))
    assert confidence <= one_sided + 1e-9
    assert 1 - one_sided > (0.6 if confidence < 0.5 else 0.95) * (1 - confidence) or n < 4


@pytest.mark.parametrize("confidence", [0.01, 0.5, 0.95, 0.999])
@pytest.mark.parametrize("n", [401, 6000])
def test_the_continued_recursion_is_close_and_on_the_safe_side(n, confidence):
    failure = 1 - probability_inside(n, equal_tail(n, confidence))
    assert 0.98 * (1 - confidence) < failure <= 1 - confidence


@pytest.mark.parametrize(("n", "trials"), [(20, 40_000), (1000, 8000), (100_000, 200)])
def test_the_band_holds_at_all_ranks_and_beats_dkw(rng, n, trials):
    lower, upper = Posterior(range(n)).band(0.9)
    sums = rng.standard_exponential((trials, n + 1)).cumsum(axis=1)
    inside = (lower * sums[:, -1:] <= sums[:, :-1]) & (sums[:, :-1] <= upper * sums[:, -1:])
    assert abs(inside.all(axis=1).mean() - 0.9) < 3 * standard_error(0.9, trials)
    dkw, top = np.sqrt(np.log(20) / (2 * n)), np.arange(1, n + 1) / n
    assert (lower > top - dkw)[top > 0.9].all()
    assert (upper < top + dkw)[top > 0.9].all()


def test_bounds_between_knots_are_beta_quantiles():
    n, ranks = 200_000, np.arange(1, 200_000, 97)
    band, beta = Posterior(np.arange(1, n + 1)).band(), stats.beta(ranks, n + 1 - ranks)
    errors = (band.lower[ranks - 1] - beta.ppf(equal_tail(n, 0.95))) / beta.std()
    assert np.abs(errors).max() < 1e-4
    assert (np.diff(band.lower) > 0).all()
    assert band.at(ranks[:5])[0] == pytest.approx(band.lower[ranks[:5] - 1], rel=1e-12)


@pytest.mark.parametrize("confidence", [1e-12, 1 - 1e-11])
def test_extreme_confidences_give_a_band(confidence):
    lower, upper = Posterior(range(1000)).band(confidence)
    assert ((lower > 0) & (lower < upper) & (upper <= 1)).all()


def test_the_band_holds_with_ties_and_between_scores(rng):
    scores = rng.poisson(20, (3000, 150))
    post, grid = Posterior(scores), np.arange(-1, 60, 0.5)
    band, truth = post.band(0.8), stats.poisson.cdf(post.scores, 20)
    assert band.kind == "at least"
    assert ((band.lower <= truth) & (truth <= band.upper)).all(axis=1).mean() >= 0.8
    (lower, upper), truth = band.at(grid[None]), stats.poisson.cdf(grid, 20)
    assert ((lower <= truth) & (truth <= upper)).all(axis=1).mean() >= 0.8


def test_a_threshold_between_scores_takes_the_bounds_on_either_side():
    band = Posterior([1, 2, 3, 4]).band(0.5)
    lower, upper = band.at([0, 1, 2.5, 4, np.inf])
    assert lower.tolist() == [0, *band.lower[[0, 1, 3]], 1]
    assert upper.tolist() == [*band.upper[:3], 1, 1]
    lower, upper = Posterior([1, 2, 2, 4]).band(0.5)
    assert lower.tolist() == band.lower[[0, 2, 2, 3]].tolist()
    assert upper.tolist() == [*band.upper[[1, 3, 3]], 1]


@pytest.mark.parametrize("law", ["guarded", "scaled"])
@pytest.mark.parametrize("tilt", [-1, 0, 1])
def test_a_weighted_band_holds_under_shift(rng, law, tilt):
    """Scores x + noise, where the target moves x by `tilt`."""
    x = rng.uniform(-1.5, 1.5, (600, 400))
    post = Posterior(x + rng.normal(0, 0.5, x.shape), np.exp(tilt * x), law=law)
    grid, points = np.linspace(-1.5, 1.5, 601)[:-1] + 0.0025, np.linspace(-5, 5, 1001)
    cdf = np.average(
        stats.norm.cdf(points[:, None], grid, 0.5), axis=1, weights=np.exp(tilt * grid)
    )
    band, truth = post.band(0.9), np.interp(post.scores, points, cdf)
    held = ((band.lower <= truth) & (truth <= band.upper)).all(axis=1).mean()
    assert held >= 0.9 - 2 * standard_error(0.9, 600)
    assert np.median(band.upper - band.lower) < 0.3
    assert band.kind == ("approximate" if tilt else "exact")


def test_the_upper_bounds_hold_where_the_largest_scores_weigh_next_to_nothing(rng):
    x = rng.normal(size=(400, 500))
    post = Posterior(rng.normal(-x, 0.5), np.exp(x), law="guarded")
    truth = stats.norm.cdf(post.scores, -1, np.sqrt(1.25))
    assert (truth <= post.band(0.9).upper).all(axis=1).mean() >= 0.95


def test_a_heavy_test_point_widens_both_sides():
    plain, heavy = Posterior(range(500)).band(), Posterior(range(500), test_weight=6).band()
    assert (heavy.lower <= plain.lower).all()
    assert (heavy.upper >= plain.upper - 1e-6).all()


def test_groups_have_their_own_bands_and_thresholds(rng):
    scores, groups = rng.random(900), rng.choice(3, 900, p=[0.2, 0.3, 0.5])
    band = Posterior.by_group(scores, groups).band()
    for group in range(3):
        own = Posterior(scores[groups == group])
        lower, upper = own.band()
        assert band.lower[group, : own.n] == pytest.approx(lower)
        assert band.upper[group, : own.n] == pytest.approx(upper)
        assert (band.lower[group, own.n :] == 1).all()
        first = [own.scores[np.argmax(lower >= level)] for level in (0.9, 0.7)]
        assert band.threshold([0.1, 0.3])[group].tolist() == first


def test_a_band_says_what_it_cannot_give():
    with pytest.warns(CalibrationWarning, match="never reaches"):
        assert Posterior(range(20)).band().threshold(0.05) == np.inf
    with pytest.raises(InputError, match="side"):
        Posterior(range(20)).band(side="upper")
    with pytest.raises(InputError, match="percentage"):
        Posterior(range(20)).band(95)
