import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bqcp
from experiments.designs import heteroskedastic, object_laws, objects, shifts
from experiments.runner import NAMES
from experiments.studies import spatial_audit
from experiments.study import histogram


@pytest.mark.parametrize("name", NAMES)
def test_quick_run(command, tmp_path, name):
    result = command(name, "--quick", "--jobs", 1, "--out", tmp_path)
    if "is not in BQCP_DATA" in result.output:
        pytest.skip("BQCP_DATA does not name a folder with the public data")
    assert result.exit_code == 0, result.output
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert (tmp_path / f"{name}.png").stat().st_size > 5000
    assert f"]({name}.png)" in page
    assert f"`bqcp reproduce {name} --quick`" in page
    assert " nan" not in page


def test_bq_synthetic_agrees_with_the_exact_values(command, tmp_path):
    """At full size, within 3 standard errors."""
    command("bq-synthetic", "--jobs", 1, "--out", tmp_path)
    table = pd.read_csv(tmp_path / "bq-synthetic.csv", index_col=["setting", "rule"])
    exact = {
        ("binomial", "crc"): stats.binom.sf(26, 40, 0.6),
        ("heteroskedastic", "crc"): stats.beta.cdf(0.9, 181, 20),
        ("heteroskedastic", "rcps"): stats.beta.cdf(0.9, 198, 3),
        ("heteroskedastic", "hpd"): stats.beta.cdf(0.9, 188, 13),
    }
    for row, rate in exact.items():
        assert abs(table.exceed_rate[row] - rate) <= 3 * np.sqrt(rate * (1 - rate) / 10_000)
        assert table.exceed_lower[row] <= table.exceed_rate[row] < table.exceed_upper[row]


def test_true_risk_matches_sampling(rng):
    """Within 4 standard errors, with and without the tilt."""
    x, scores = heteroskedastic.draw_scores(rng, (400_000,))
    for tilt in (0, 1):
        kept = scores[rng.random(len(x)) < np.exp(tilt * (x - 4))] > 3
        risk = heteroskedastic.true_risk(np.array([3.0]), tilt)[0]
        assert abs(kept.mean() - risk) < 4 * stats.sem(kept)


@pytest.mark.parametrize("name", shifts.SHIFTS)
@pytest.mark.parametrize("fine", [False, True])
def test_each_shift_leads_to_its_target(rng, name, fine):
    """Weighted source rows and the quadrature nodes give one coverage, within 4 standard errors."""
    design = shifts.SHIFTS[name](200, fine)
    x = design.source(rng, 200_000)
    exact = np.average(
        design.scores(np.asarray(design.target)).cdf(2), weights=design.target_weights
    )
    excess = design.weighting.f(x) * (design.scores(x).cdf(2) - exact)
    assert abs(excess.mean()) <= 4 * stats.sem(excess) + 1e-12


def test_setting_6_is_von_mises_fisher(rng):
    ours = objects.setting_6(500, 5).law.draw(rng, np.zeros((4000, 5)))
    theirs = stats.vonmises_fisher([0, 1, 0], 60).rvs(4000, random_state=rng)
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.001


def test_stored_normal_laws_keep_their_distance():
    first, second = 1 + 2 * object_laws.QUANTILES, 4 + 6 * object_laws.QUANTILES
    assert bqcp.Wasserstein().distances([first], [second]) == pytest.approx(5)


def test_fields_have_the_stated_correlation(rng):
    """Squares of normals are correlated by the square of theirs; within 4 standard errors."""
    excess = spatial_audit.score_fields(rng, 0.1, 200).reshape(200, 100, 100) ** 2 - 1
    products = (excess * np.roll(excess, 5, axis=1)).mean(axis=(1, 2)) / 2
    assert abs(products.mean() - (0.8 * np.exp(-0.25)) ** 2) < 4 * stats.sem(products)


def test_histograms_keep_the_order_of_groups():
    trials = pd.DataFrame({"rule": ["b", "b", "a"], "risk": [0.3, 0.1, 0.1]})
    table = histogram(trials, ["rule"], "risk", 0.1)
    assert list(table.rule) == list("bbbaaa")
    assert list(table.risk[:3]) == pytest.approx([0.15, 0.25, 0.35])
    assert list(table.density) == pytest.approx([5, 0, 5, 10, 0, 0])
