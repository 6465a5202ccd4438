"""A calibrated predictor that reads its input from tables."""

import filecmp
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from bqcp.cli.options import gathered
from bqcp.cli.probabilities import class_columns, find_classes, read_probabilities
from bqcp.cli.recipe import COLUMNS, Recipe
from bqcp.cli.tables.database import Database, open_database
from bqcp.cli.tables.header import matches
from bqcp.cli.tables.sources import Reading
from bqcp.cli.tables.table import Table
from bqcp.cli.tables.totals import settle_totals
from bqcp.inputs.errors import warn
from bqcp.inputs.labels import factorize, listed
from bqcp.storage.archive import is_archive, read_archive, write_archive

SUFFIX = ".bqcp"


@dataclass(frozen=True)
class Rows:
    """A table, and what a predictor takes from it."""

    table: Table
    X: Any
    y: Any
    context: Any


class Calibration:
    """The predictor that the file at `path` gives: a saved one, or one calibrated on its rows."""

    predictor: Any
    recipe: Recipe
    saved_digest: str | None = None
    """The SHA-256 of the table behind a saved calibration, if it had one."""

    def __init__(self, database: Database, path: Path, recipe: Recipe, reading: Reading) -> None:
        self.database, self.path, self.reading = database, path, reading
        self.saved = path.is_file() and (path.suffix.lower() == SUFFIX or is_archive(path))
        if self.saved:
            self._load(recipe)
        else:
            self._calibrate(recipe)

    def save(self, path: Path) -> None:
        """Write what `bqcp.load` reads, and the options beside it."""
        from bqcp.predictors.storage import KIND, state_of

        digest = self.saved_digest if self.saved else _digest(self.path)
        source = {"options": self.recipe.given(), "sha256": digest}
        write_archive(path, KIND, state_of(self.predictor) | {"table": source})

    def read(self, path: Path, labelled: bool | None) -> Rows:
        """New rows, from the calibration's columns. With None, outcomes are read if it has any."""
        self.recipe.require_roles(self.predictor, self.path)
        if labelled and self.recipe.observed is None:
            raise click.UsageError(f"Name the column of outcomes in {path} with --observed.")
        table, labelled = self._table(path, labelled)
        if self.was_made_on(path):
            warn(f"{path} is the calibration table, so coverage on it proves nothing.")
        return self._rows(table, labelled)

    def was_made_on(self, path: Path) -> bool:
        """Whether `path` is the calibration table, or a copy of it."""
        if self.saved:
            return path.is_file() and self.saved_digest == _digest(path)
        return filecmp.cmp(self.path, path, shallow=False)

    def _calibrate(self, recipe: Recipe) -> None:
        recipe.check()
        self.recipe = recipe
        table, _ = self._table(self.path, labelled=True)
        self.predictor = recipe.predictor(
            find_classes(table, recipe) if recipe.probabilities else None
        )
        rows = self._rows(table, labelled=True)
        with table.blamed():
            self.predictor.calibrate(rows.X, rows.y, rows.context)
        table.close()

    def _load(self, recipe: Recipe) -> None:
        from bqcp.predictors.storage import KIND, restore

        state = read_archive(self.path, KIND)
        if state["predictor"] not in ("ConformalRegressor", "ConformalClassifier"):
            raise ValueError(f"{self.path} holds a {state['predictor']}: use bqcp.load for it.")
        if code := [name for name in state["needs"] if name != "model"]:
            raise ValueError(f"{self.path} needs its own {code[0]}, which is code: use bqcp.load.")
        self.predictor = restore(state, {"model": None})  # a table holds the model's predictions
        if getattr(self.predictor.weighting, "estimated", False):
            raise ValueError(f"{self.path} has a ratio fitted on covariates: use bqcp.load for it.")
        source = state.get("table", {"options": {}, "sha256": None})
        self.recipe = recipe.beside(self.predictor, source["options"], self.path)
        self.saved_digest = source["sha256"]

    def _table(self, path: Path, labelled: bool | None) -> tuple[Table, bool]:
        recipe = self.recipe
        observed = recipe.columns("observed") if labelled else []
        others = recipe.columns(*(role for role in COLUMNS if role != "observed"))
        table = Table(self.database, path, observed + others, self.reading)
        if labelled is None and recipe.observed and matches(table.header, recipe.observed):
            observed = [recipe.observed]
        predictions = recipe.columns("predicted", "quantiles") or list(class_columns(table, recipe))
        if observed and table.position(observed[0]) in map(table.position, predictions):
            raise ValueError(f"{observed[0]!r} cannot be both the outcome and the prediction.")
        settle_totals(table, predictions if recipe.probabilities else observed + predictions)
        return table, bool(observed)

    def _rows(self, table: Table, labelled: bool) -> Rows:
        recipe, predictor = self.recipe, self.predictor
        if recipe.probabilities:
            learnt = hasattr(predictor, "classes_")
            classes = predictor.classes_.tolist() if learnt else predictor.classes
            X = read_probabilities(table, recipe, classes)
            y = _outcomes(table, str(recipe.observed), classes) if labelled else None
        else:
            X = table.numbers(recipe.columns("predicted", "scale", "quantiles"))
            y = table.numbers([str(recipe.observed)])[:, 0] if labelled else None
        return Rows(table, X, y, _context(table, recipe, predictor))


@contextmanager
def opened(path: Path, options: dict[str, Any]) -> Iterator[Calibration]:
    """The calibration that a command's CAL and options give. Its tables last for the block."""
    with open_database() as database:
        yield Calibration(database, path, gathered(Recipe, options), gathered(Reading, options))


def _context(table: Table, recipe: Recipe, predictor: Any) -> Any:
    if recipe.group:
        calibrated = hasattr(predictor, "context_")
        known = factorize(predictor.context_, "context")[1] if calibrated else []
        return table.labels(recipe.group, known)
    if recipe.time and isinstance(predictor.weighting.half_life, timedelta | np.timedelta64):
        return table.labels(recipe.time)
    if recipe.time and np.isnan(table.parse([recipe.time])[0, 0]):
        first = table.text(recipe.time)[0]
        if re.match(r"\s*\d{4}-\d\d-\d\d", first):
            fault = f"{first!r} is a date, so --half-life needs a unit, such as 30days."
            table.refuse(0, recipe.time, fault)
    if recipe.coordinates:
        import pandas as pd

        # With their names, the predictor notices coordinates that are swapped.
        return pd.DataFrame(table.numbers(recipe.coordinates), columns=recipe.coordinates)
    columns = recipe.columns("weights", "time")
    return table.numbers(columns) if columns else None


def _outcomes(table: Table, column: str, classes: list[Any]) -> NDArray[Any]:
    labels = table.labels(column, classes)
    codes, distinct = factorize(labels, column)
    for code, label in enumerate(distinct):
        if label not in classes:
            fault = f"{label!r} is none of the classes {listed(classes)}."
            remedy = "Correct it, or name each column's class with --classes or a pattern."
            table.refuse(np.argmax(codes == code), column, f"{fault} {remedy}")
    return labels


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
