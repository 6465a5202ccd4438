import numpy as np
import pytest
from scipy import special, stats

from bqcp import Posterior
from bqcp.posterior.numerics.beta import beta_cdf, beta_ppf, beta_with_moments


@pytest.mark.parametrize("q", [1e-6, 0.05, 0.95])
def test_the_quantile_inverts_the_distribution_function_at_a_shape_of_1000(q):
    other = np.arange(8000.0, 11000.0)
    for a, b in [(other, 1000.0), (1000.0, other)]:
        np.testing.assert_allclose(special.betainc(a, b, beta_ppf(a, b, q)), q, rtol=1e-8)


def test_the_lower_bound_on_coverage_with_1000_gaps_above_the_threshold():
    coverage = Posterior(np.arange(10_103)).coverage(0.099)
    assert coverage.b == 1000
    assert coverage.ppf(0.05) == pytest.approx(0.8961, abs=1e-4)


def test_closed_forms_and_certain_values():
    q = np.array([0, 1e-300, 0.3, 1 - 1e-12, 1])
    np.testing.assert_allclose(beta_ppf(3, 1, q), q ** (1 / 3), rtol=1e-12)
    np.testing.assert_allclose(beta_ppf(1e-3, 1, q), q**1000, rtol=1e-9, atol=1e-300)
    assert beta_ppf([0, 2], [2, 0], 0.3).tolist() == [0, 1]
    assert beta_cdf(np.array([0, 2]), np.array([2, 0]), 0.3).tolist() == [1, 0]


def test_moments_give_back_the_shapes():
    assert beta_with_moments(*stats.beta(7, 2.5).stats()) == pytest.approx((7, 2.5))
