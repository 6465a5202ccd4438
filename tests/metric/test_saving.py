import numpy as np
import pytest

import bqcp
from tests.metric.samples import SAMPLES, calibrated, draw


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.bqcp"


def assert_same_answers(loaded, model, x, Y):
    assert np.array_equal(loaded.candidate_scores(x, Y), model.candidate_scores(x, Y))
    assert np.array_equal(loaded.predict_set(x, Y), model.predict_set(x, Y))
    assert np.array_equal(loaded.predict(x), model.predict(x))


@pytest.mark.parametrize("score", ["celr", "cps", "distance"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_loaded_model_answers_to_the_last_bit(name, score, path, rng):
    model = calibrated(name, 30, rng, score=score, random_state=rng)
    model.save(path)
    code = {"space": model.space} if name == "custom" else {}
    assert_same_answers(bqcp.load(path, **code), model, *draw(name, 5, rng))


@pytest.mark.parametrize("score", ["celr", "cps", "distance"])
def test_the_users_model_is_passed_again(score, path, rng):
    model = calibrated("line", 30, rng, score=score, model=np.sin)
    model.save(path)
    assert_same_answers(bqcp.load(path, np.sin), model, *draw("line", 5, rng))
    with pytest.raises(ValueError, match="Pass model="):
        bqcp.load(path)


def by_length(a, b):
    return abs(len(a) - len(b))


@pytest.mark.parametrize("kind", [str, list, np.array, set])
def test_objects_are_saved_if_they_are_data_and_else_passed_again(kind, path, rng):
    x, Y = rng.random(40), [kind(range(each)) for each in rng.integers(1, 20, 40)]
    model = bqcp.MetricConformal(by_length).fit(x[:20], Y[:20]).calibrate(x[20:], Y[20:])
    model.save(path)
    code = {"responses": Y[:20]} if kind is set else {}
    loaded = bqcp.load(path, space=by_length, **code)
    assert np.array_equal(loaded.candidate_scores(x, Y), model.candidate_scores(x, Y))
