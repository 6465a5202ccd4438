"""The forms in which models give their outputs."""

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier

import bqcp
from bqcp import ConformalClassifier, ConformalMultilabel, ConformalRegressor


class Tensor:
    """Like torch's: NumPy cannot read it until it is detached, and widened from bfloat16."""

    def __init__(self, values, attached=True, size=2):
        self.values, self.attached, self.size = values, attached, size
        self.shape, self.ndim = values.shape, values.ndim

    def detach(self):
        return Tensor(self.values, False, self.size)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values, self.attached, 4)

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return self.size

    def __len__(self):
        return len(self.values)

    def __getitem__(self, rows):
        return Tensor(self.values[rows], self.attached, self.size)

    def __array__(self, dtype=None, copy=None):
        if self.is_floating_point() and (self.attached or self.size < 4):
            raise RuntimeError("Can't call numpy() on Tensor that requires grad.")
        return np.asarray(self.values, dtype)


@pytest.fixture
def logits(rng):
    table = 2 * rng.normal(size=(300, 3))
    return table, (table + rng.gumbel(size=table.shape)).argmax(axis=1)


def sets(predictor, X, y):
    return predictor.calibrate(X, y).predict_set(X)


def test_logits_give_the_sets_of_their_probabilities(logits, rng):
    X, y = logits
    expected = sets(ConformalClassifier(), special.softmax(X, axis=1), y)
    assert (sets(ConformalClassifier(logits=True), X + 1000, y) == expected).all()
    for labels in (y, y > 0):
        model = LogisticRegression().fit(X, labels)
        expected = sets(ConformalClassifier(model, "lac"), X, labels)
        assert (sets(ConformalClassifier(model, "lac", logits=True), X, labels) == expected).all()
    tags = rng.random(X.shape) < special.expit(X)
    expected = sets(ConformalMultilabel(), special.expit(X), tags)
    assert (sets(ConformalMultilabel(logits=True), X, tags) == expected).all()


@pytest.mark.parametrize("classes", [{2: "c", 0: "a", 1: "b"}, {"c": 2, "a": 0, "b": 1}])
def test_classes_may_be_a_dict(classes, logits, tmp_path):
    X, y = logits
    clf = ConformalClassifier(classes=classes, logits=True).calibrate(X, np.array(list("abc"))[y])
    clf.save(tmp_path / "file")
    assert bqcp.load(tmp_path / "file").predict_labels([[0, 0, 20]]) == [["c"]]


def test_columns_in_the_wrong_order_get_a_warning(logits):
    X, y = logits
    with pytest.warns(bqcp.CalibrationWarning, match="worse than chance"):
        ConformalClassifier(logits=True).calibrate(X[:, [1, 0, 2]], y)


def test_a_table_for_each_label(logits, rng):
    X = logits[0]
    tags = np.where(rng.random(X.shape) < special.expit(X), "yes", "no")
    model = MultiOutputClassifier(LogisticRegression()).fit(X, tags)
    tables = model.predict_proba(X)
    expected = sets(ConformalMultilabel(), np.array(tables)[..., 1].T, tags == "yes")
    for given, rows in ((model, X), (model.predict_proba, X), (None, tables)):
        assert (sets(ConformalMultilabel(given), rows, tags) == expected).all()


def test_tensors_are_read_as_their_values(logits):
    X, y = logits
    for predictor, rows, outcomes in [
        (ConformalClassifier(logits=True), X, y),
        (ConformalClassifier(logits=True), X[:, 0], (y == 0) * 1),
        (ConformalClassifier(), special.softmax(X, axis=1), y),
        (ConformalMultilabel(logits=True), X, (X > 1) * 1.0),
        (ConformalRegressor(), X[:, 0], X[:, 1]),
        (ConformalRegressor(), X, X[::-1]),
        (ConformalRegressor(score="adaptive"), X[:, :2], X[:, 2]),
    ]:
        expected = sets(predictor, rows, outcomes)
        assert (sets(predictor, Tensor(rows), Tensor(outcomes)) == expected).all()


def test_a_negative_zero_is_a_probability():
    clf = ConformalClassifier().calibrate([[-0.0, 0.3, 0.7]] * 9, [2] * 9)
    assert clf.predict_labels([[-0.0, 0.7, 0.3]]) == [[1]]
