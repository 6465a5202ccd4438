"""Copies of one model, each fitted without some rows, and what they say of those rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from bqcp.calibration.parallel import run_tasks
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.columns import take_rows
from bqcp.inputs.errors import InputError
from bqcp.predictors.folds import Split

Reader: TypeAlias = Callable[[Any, Any], Floats]
"""Gives a fitted model's outputs for X."""


@dataclass(frozen=True, eq=False, repr=False)
class FoldModels:
    """The fitted `members`, made from `template`. Those of a bagged model read X as `bag` does."""

    template: Any
    members: list[Any]
    bag: Any = None

    __name__ = "the attribute model_"  # what `load` asks for

    def each(self, read: Reader, X: Any) -> Iterator[Floats]:
        table = self.as_input(X)
        return (read(member, table) for member in self.members)

    def mean(self, read: Reader, X: Any) -> Floats:
        return np.asarray(sum(self.each(read, X)) / len(self.members))

    def as_input(self, X: Any) -> Any:
        if self.bag is None:
            return X
        if isinstance(self.bag, Pipeline) and len(self.bag) > 1:
            X = self.bag[:-1].transform(X)
        return check_array(X, accept_sparse="csr", ensure_all_finite=False)

    def __sklearn_clone__(self) -> Any:
        """A loaded predictor has this as its model, and can so be fitted again."""
        return clone(self.template)

    def __repr__(self) -> str:
        return f"{len(self.members)} fits of {self.template!r}"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """For each model, the rows that it left out and its outputs for them."""

    tests: list[Ints]
    outputs: list[Floats]
    count: int

    @property
    def rows(self) -> Ints:
        """The rows that some model left out."""
        return np.unique(np.concatenate(self.tests))

    def mean(self) -> Floats:
        """Each row's mean over the models that left it out. Any other row gets that of all rows."""
        rows, outputs = np.concatenate(self.tests), np.concatenate(self.outputs)
        times, sums = (
            np.bincount(rows, minlength=self.count),
            np.zeros((self.count, *outputs.shape[1:])),
        )
        np.add.at(sums, rows, outputs)
        sums[times == 0] = outputs.mean(axis=0)
        return np.asarray((sums.T / np.maximum(times, 1)).T)

    def folds(self) -> tuple[Ints, int, Floats | None]:
        """The fold of each of `rows`, how many there are, and each one's weights on the models."""
        rows, models = np.concatenate(self.tests), len(self.tests)
        owners = np.repeat(np.arange(models), list(map(len, self.tests)))
        if len(rows) == len(self.rows):
            return owners[np.argsort(rows)], models, None
        left_out = np.zeros((self.count, models), dtype=bool)
        left_out[rows, owners] = True
        patterns, folds = np.unique(left_out[self.rows], axis=0, return_inverse=True)
        return folds.reshape(-1), len(patterns), patterns / patterns.sum(axis=1, keepdims=True)


def cross_fitted(
    template: Any, X: Any, y: Any, folds: list[Split], read: Reader, n_jobs: int | None
) -> tuple[FoldModels, HeldOut]:
    folds = [fold for fold in folds if len(fold[1])]
    fits = run_tasks(partial(_fitted, template, X, y, read), folds, n_jobs, "Folds")
    members, outputs = map(list, zip(*fits, strict=True))
    return FoldModels(template, members), HeldOut([test for _, test in folds], outputs, len(y))


def out_of_bag(template: Any, X: Any, y: Any, read: Reader) -> tuple[FoldModels, HeldOut]:
    """One fit of a forest or another bagged model, whose members each left some rows out."""
    bag = clone(template).fit(X, y)
    ensemble = bag[-1] if isinstance(bag, Pipeline) else bag
    every = np.arange(len(y))
    tests = [np.delete(every, drawn) for drawn in getattr(ensemble, "estimators_samples_", [])]
    if not any(map(len, tests)):
        raise InputError(
            f"cv='oob' needs a model whose members leave rows out, and {ensemble!r} has none.",
            "Use a forest or a bagging model with bootstrap=True, or pass a number of folds.",
            field="cv",
        )
    columns = getattr(ensemble, "estimators_features_", [slice(None)] * len(tests))
    parts = zip(ensemble.estimators_, columns, tests, strict=True)
    members = [BagMember(ensemble, one, seen) for one, seen, test in parts if len(test)]
    models, tests = FoldModels(template, members, bag), [test for test in tests if len(test)]
    table = models.as_input(X)
    outputs = [read(member, table[test]) for member, test in zip(members, tests, strict=True)]
    return models, HeldOut(tests, outputs, len(y))


@dataclass(frozen=True, eq=False)
class BagMember:
    """An ensemble's member, which saw some `columns`, and classes only as their positions."""

    ensemble: Any
    estimator: Any
    columns: Any

    @property
    def classes_(self) -> Any:
        return self.ensemble.classes_[self.estimator.classes_.astype(np.intp)]

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(X[:, self.columns])

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(X[:, self.columns])


def _fitted(
    template: Any, X: Any, y: Any, read: Reader, train: Ints, test: Ints
) -> tuple[Any, Floats]:
    member, rows = clone(template), (take_rows(X, train), take_rows(y, train))
    for one in member if isinstance(member, list | tuple) else [member]:
        one.fit(*rows)
    return member, read(member, take_rows(X, test))
