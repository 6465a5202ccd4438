"""From a table's columns to a predictor's arguments, and from its errors back to the table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bqcp.cli.dates import holds_dates, read_dates
from bqcp.cli.probabilities import class_columns, read_probabilities
from bqcp.cli.recipe import Recipe
from bqcp.cli.selections import read_marks
from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.table import Batch
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings, warn
from bqcp.inputs.labels import listed

Advice = TypeVar("Advice", InputError, CalibrationWarning)
Labels = dict[str, Any]
"""The labels of one column, by their spelling."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, and what a predictor takes from them."""

    batch: Batch
    X: Any
    y: Any
    context: Any
    columns: dict[str, list[str]]
    """The columns behind the library's arguments."""
    units: Any = None
    """Only for rows with outcomes."""
    features: Any = None
    """The columns that --slices names."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Inside, the library's errors and warnings name the file, line and column."""
        with collected_warnings() as caught:
            try:
                yield
            except InputError as error:
                raise self._located(error) from error
        for warning in caught:
            warn(warning if warning.row is None else self._located(warning))

    def _located(self, advice: Advice) -> Advice:
        problem = f"{self.batch.table.file}: {advice.problem}"
        if advice.row is not None and advice.fault:
            where, subject = self.batch.locate(advice.row), advice.field or "the row"
            if names := self.columns.get(subject):
                where += f", column{'s' * (len(names) > 1)} {listed(names)}"
                subject = "the row" if names[1:] else repr(self.batch.cell(advice.row, names[0]))
            problem = f"{where}: {subject} {advice.fault}."
        return type(advice)(problem, advice.remedy, settings=advice.settings)


def read_rows(
    batch: Batch, recipe: Recipe, labelled: bool, classes: Sequence[Any], groups: list[Labels]
) -> Rows:
    """`groups` has the labels that are known for each key, and takes the new ones."""
    observed = recipe.columns("observed")
    if recipe.probabilities:
        predictions = list(named := class_columns(batch.table, recipe))
        X = read_probabilities(batch, named, classes, bool(recipe.logits))
        y = _outcomes(batch, observed[0], classes) if labelled else None
    elif recipe.outlier_score:
        X = batch.numbers(predictions := [recipe.outlier_score], allow_infinite=True)
        y = read_marks(batch, observed[0]) if labelled and observed else None
    else:
        predictions = recipe.columns("predicted", "scale", "quantiles")
        X = batch.numbers(predictions)
        if recipe.adapt:
            features = {name: _feature(batch, name) for name in recipe.adapt}
            X = pd.DataFrame({predictions[0]: X[:, 0]} | features)
        y = batch.numbers(observed)[:, 0] if labelled else None
    columns = {"y": observed, "context": recipe.context_columns, "times": recipe.columns("time")}
    columns |= {"probabilities": predictions, "predictions": recipe.columns("scale") or predictions}
    return Rows(batch, X, y, _context(batch, recipe, groups), columns)


def _feature(batch: Batch, name: str) -> NDArray[Any]:
    return read_dates(batch, name) if holds_dates(batch, name) else batch.features(name)


def _context(batch: Batch, recipe: Recipe, groups: list[Labels]) -> Any:
    if recipe.group:
        keys = [batch.labels(name, known) for name, known in zip(recipe.group, groups, strict=True)]
        return keys[0] if len(keys) == 1 else np.column_stack(keys)
    if recipe.time and recipe.is_dated:
        return read_dates(batch, recipe.time)
    if (
        recipe.half_life
        and recipe.time
        and re.match(r"\s*\d{4}-\d\d-\d\d", first := batch.cell(0, recipe.time))
    ):
        fault = f"{first!r} is a date, so --half-life needs a unit, such as 30days."
        batch.refuse(0, recipe.time, fault)
    if recipe.coordinates:
        # The predictor tells longitude from latitude by their names.
        return pd.DataFrame(batch.numbers(recipe.coordinates), columns=recipe.coordinates)
    columns = recipe.context_columns
    return batch.numbers(columns) if columns else None


def _outcomes(batch: Batch, column: str, classes: Sequence[Any]) -> NDArray[Any]:
    known = {spelling(label): label for label in classes}
    count, labels = len(known), batch.labels(column, known)
    if strangers := list(known.values())[count:]:
        fault = f"{strangers[0]!r} is none of the classes {listed(classes)}."
        remedy = "Correct it, or name each column's class with --classes or a pattern."
        batch.refuse(np.argmax(labels == strangers[0]), column, f"{fault} {remedy}")
    return labels
