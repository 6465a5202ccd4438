from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import bqcp
from bqcp import CalibrationWarning, InputError, Posterior, RiskPosterior


@dataclass(frozen=True)
class Discounted(bqcp.Law):
    factor: float = 1.0

    def concentration(self, shares, alpha):
        return self.factor / (shares**2).sum(axis=1)


@pytest.mark.parametrize("layout", [(300,), (4, 300)])
def test_a_users_kish_law_is_ours(rng, layout):
    given = rng.random(300), rng.uniform(0.2, 1, layout), rng.uniform(0.5, 3, 4)
    own, ours = Posterior(*given, Discounted()), Posterior(*given)
    assert np.array_equal(own.rank([0.1, 0.3], 0.9), ours.rank([0.1, 0.3], 0.9))
    assert own.coverage(0.2).std() == pytest.approx(ours.coverage(0.2).std())
    assert own.threshold_distribution().std() == pytest.approx(ours.threshold_distribution().std())
    assert own[2].law == Discounted()


@pytest.mark.parametrize("law", [50, np.float32(50), Discounted(50 / 201)])
def test_a_concentration_holds_at_equal_weights_too(law):
    post, share = Posterior(range(1, 201), law=law), np.arange(1, 201) / 201
    rank = np.argmax(stats.beta.sf(0.9, 50 * share, 50 * (1 - share)) >= 0.95) + 1
    risk = RiskPosterior(bqcp.miscoverage_loss(range(1, 201)), law=law)
    assert post.threshold(0.1, 0.95) == risk.threshold(0.1, 0.95) == rank
    assert post.threshold(0.1) == 181
    assert post.kind == risk.kind == "approximate"
    assert post.to_arviz(draws=5).attrs["law"] == str(post.law)


def test_an_infinite_threshold_names_the_law():
    with pytest.warns(CalibrationWarning, match=r"law=3\.0"):
        assert Posterior(range(200), law=3).threshold(0.1, 0.99) == np.inf


@pytest.mark.parametrize("law", ["Kish", 0, -1, np.inf, np.nan, True, None, Discounted, [1, 2]])
def test_other_laws_are_refused(law):
    with pytest.raises(InputError, match="law must be"):
        Posterior(range(10), law=law)


@pytest.mark.parametrize("answer", [0.0, np.nan, [1.0, 2.0], "many"])
def test_a_bad_concentration_names_its_method(answer):
    class Broken(bqcp.Law):
        def concentration(self, shares, alpha):
            return answer

    with pytest.raises(InputError, match=r"Broken\.concentration"):
        Posterior(range(50), law=Broken()).threshold(0.1, 0.9)


class Code(bqcp.Law):
    def concentration(self, shares, alpha):
        return 0.5 / (shares**2).sum(axis=1)


@pytest.mark.parametrize("law", [60, Discounted(0.5), Code()], ids=["number", "data", "code"])
@pytest.mark.parametrize("weighting", [None, bqcp.GeoKernel(0.5), bqcp.Decay(300)])
def test_predictors_use_report_and_save_a_law(rng, tmp_path, law, weighting):
    y, places = rng.normal(size=400), rng.random((400, 2))
    context, new = (places, places[:5]) if "Geo" in repr(weighting) else (None, None)
    own, kish = (
        bqcp.ConformalRegressor(weighting=weighting, law=one).calibrate(0 * y, y, context)
        for one in (law, "kish")
    )
    frame = own.predict_frame(np.zeros(5), 0.2, 0.95, new)
    assert (frame.upper > kish.predict_frame(np.zeros(5), 0.2, 0.95, new).upper).all()
    assert (frame.kind == "approximate").all()
    assert f'"law": "{60 if law == 60 else type(law).__name__}' in own.report(alpha=0.2).to_json()
    own.save(tmp_path / "own.bqcp")
    loaded = bqcp.load(tmp_path / "own.bqcp", **({"law": law} if type(law) is Code else {}))
    assert loaded.predict_frame(np.zeros(5), 0.2, 0.95, new).equals(frame)
