"""A calibrated predictor that reads its input from tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np

from bqcp.cli.files import Input
from bqcp.cli.options import Reading, gathered
from bqcp.cli.probabilities import class_columns, find_classes
from bqcp.cli.recipe import DEPENDENCE, PREDICTIONS, Recipe
from bqcp.cli.rows import Labels, Rows, read_rows
from bqcp.cli.saved import recipe_for, require_columns
from bqcp.cli.slices import Features, slice_columns
from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.table import Batch, Table
from bqcp.cli.units import read_units
from bqcp.inputs.errors import warn
from bqcp.inputs.labels import factorize
from bqcp.predictors.storage import KIND, restore, state_of
from bqcp.storage.archive import is_archive, read_archive, write_archive

SUFFIX = ".bqcp"
READABLE = ("ConformalRegressor", "ConformalClassifier", "ConformalDecision", "ConformalOutliers")
MOST_TARGET_ROWS = 2**20


class TableCalibration:
    """The predictor that a command's CAL and options give: saved, or calibrated on its rows."""

    predictor: Any
    recipe: Recipe
    classes: list[Any]
    saved_digest: str | None = None
    """The SHA-256 of the table behind a saved calibration, if it had one."""
    features: Features | None = None
    """The columns of the calibration table that `slices` names."""

    def __init__(
        self,
        file: Input,
        options: dict[str, Any],
        checking: bool = False,
        slices: Sequence[str] = (),
    ) -> None:
        """When `checking` a saved calibration, options on units speak of the other table alone."""
        self.file, self.reading, self.slices = file, gathered(Reading, options), slices
        self.saved = file.path.is_file() and (file.suffix == SUFFIX or is_archive(file.path))
        given, self._test_units = gathered(Recipe, options).tidied(), None
        if checking and self.saved and (own := given.given(*DEPENDENCE)):
            self._test_units = Recipe(**own)
            given = replace(given, units=None, independent=None, time=None)
        (self._load if self.saved else self._calibrate)(given)

    def save(self, path: Path) -> None:
        """Write what `bqcp.load` reads, and the options beside it."""
        digest = self.saved_digest if self.saved else self.file.digest()
        source = {"options": self.recipe.given(), "sha256": digest}
        write_archive(path, KIND, state_of(self.predictor) | {"table": source})

    def read(self, file: Input, labelled: bool | None = None) -> Rows:
        """All the rows of another table; by default with their outcomes, if it has any."""
        table, names, labelled = self._other_table(file, labelled)
        units = (self._test_units or self.recipe) if labelled else Recipe()
        for name in units.unit_columns if units is self.recipe else ():
            if not table.header.matches(name):
                warn(f"{file} has no column {name!r}, so only the order of its rows is tested.")
                units = Recipe()
        batch, features = self._whole(table, names + units.unit_columns)
        rows = read_rows(batch, self.recipe, labelled, self.classes, self._groups)
        return replace(rows, units=read_units(batch, units), features=features)

    def stream(self, file: Input) -> Iterator[Rows]:
        """Another table in batches, with all its columns."""
        for batch in self._other_table(file, False)[0].batches():
            yield read_rows(batch, self.recipe, False, self.classes, self._groups)

    def take_as_target(self, file: Input) -> None:
        """Clip a ratio by rows from all of `file`, so that its batches agree."""
        ratio = self.predictor.weighting
        if not self.recipe.weights or ratio.bound is not None or ratio.target is not None:
            return
        weights, keys, rng = np.zeros(0), np.zeros(0), np.random.default_rng(0)
        for rows in self.stream(file):
            with rows.blamed():
                weights = np.append(weights, ratio.read(rows.context, None))
            keys = np.append(keys, rng.random(len(weights) - len(keys)))
            if len(keys) > MOST_TARGET_ROWS:
                kept = np.argpartition(keys, MOST_TARGET_ROWS)[:MOST_TARGET_ROWS]
                weights, keys = weights[kept], keys[kept]
        self.predictor = self.predictor.with_weighting(replace(ratio, target=weights))

    def predictor_for(self, rows: Rows) -> Any:
        """The predictor, with random draws that follow the rows' positions in their table."""
        return self.predictor.numbered(rows.batch.rows)

    def flagged(self, file: Input, fdr: float, confidence: float | None) -> Any:
        """The frame for all of `file`, since a row's flag depends on the others."""
        parts = []
        for rows in self.stream(file):
            with rows.blamed():
                parts.append(self.predictor_for(rows).tested(rows.X, confidence, rows.context))
        scores, p_values = np.concatenate(parts, axis=1)
        frame = self.predictor.frame_of(None, scores, p_values, fdr, confidence)
        return frame.drop(columns="score")  # the table has it

    def was_made_on(self, file: Input) -> bool:
        """Whether `file` is the calibration table, or a copy of it."""
        if self.saved:
            return self.saved_digest is not None and self.saved_digest == file.digest()
        return self.file.size == file.size and self.file.digest() == file.digest()

    def _calibrate(self, recipe: Recipe) -> None:
        recipe.check()
        self.recipe = recipe
        table, names, _ = self._table(self.file, labelled=True)
        batch, self.features = self._whole(table, names + recipe.unit_columns)
        self.classes = find_classes(batch, recipe) if recipe.probabilities else []
        self.predictor = recipe.predictor(self.classes)
        rows = read_rows(batch, recipe, True, self.classes, [{} for _ in recipe.group or ()])
        units = read_units(batch, recipe)
        with rows.blamed():
            self.predictor.calibrate(rows.X, rows.y, rows.context, units)

    def _whole(self, table: Table, names: list[str]) -> tuple[Batch, Features | None]:
        sliced = slice_columns(table, self.slices)
        batch = table.whole(names + sliced)
        return batch, Features(batch, sliced) if sliced else None

    def _load(self, given: Recipe) -> None:
        file = self.file
        state = read_archive(file.path if file.is_pipe else file.given, KIND)
        if state["predictor"] not in READABLE:
            raise ValueError(f"{file} holds a {state['predictor']}: use bqcp.load for it.")
        if code := [name for name in state["needs"] if name != "model"]:
            raise ValueError(f"{file} needs its own {code[0]}, which is code: use bqcp.load.")
        self.predictor = restore(state, {"model": None})  # a table holds the model's predictions
        if getattr(self.predictor, "n_outputs_", 1) > 1:
            raise ValueError(f"{file} has several outputs: use bqcp.load for it.")
        if getattr(getattr(self.predictor.weighting, "f", None), "estimated", False):
            raise ValueError(f"{file} has a ratio fitted on covariates: use bqcp.load for it.")
        if self._test_units is not None and hasattr(self.predictor.weighting, "half_life"):
            given = replace(given, time=self._test_units.time)  # which the weighting needs too
        source = state.get("table", {"options": {}, "sha256": None})
        self.recipe = recipe_for(self.predictor, source["options"], given, file)
        self.saved_digest = source["sha256"]
        self.classes = (
            self.predictor.classes_.tolist() if hasattr(self.predictor, "classes_") else []
        )

    @cached_property
    def _groups(self) -> list[Labels]:
        """For each key of the groups, the labels that it had at calibration."""
        if not self.recipe.group:
            return []
        labels = factorize(self.predictor.context_, "context")[1]
        keys = list(zip(*labels, strict=True)) if isinstance(labels[0], tuple) else [tuple(labels)]
        if len(keys) != len(self.recipe.group):
            raise click.UsageError(f"{self.file} needs --group for each of {len(keys)} key(s).")
        return [{spelling(label): label for label in key} for key in keys]

    def _other_table(self, file: Input, labelled: bool | None) -> tuple[Table, list[str], bool]:
        require_columns(self.predictor, self.recipe, self.file)
        if labelled and self.recipe.observed is None:
            raise click.UsageError(f"Name the column of outcomes in {file} with --observed.")
        opened = self._table(file, labelled)
        if self.was_made_on(file):
            if labelled:
                raise ValueError(f"{file} is the calibration table, whose coverage proves nothing.")
            warn(f"{file} is the calibration table, so coverage on it proves nothing.")
        return opened

    def _table(self, file: Input, labelled: bool | None) -> tuple[Table, list[str], bool]:
        """The table, its columns that are used, and whether outcomes are among them."""
        recipe = self.recipe
        observed = recipe.columns("observed") if labelled else []
        context = recipe.context_columns
        others = recipe.columns("scale", "adapt", *PREDICTIONS) + context
        table = Table(file, observed + others, self.reading)
        if labelled is None and recipe.observed and table.header.matches(recipe.observed):
            observed = [recipe.observed]
        predictions = recipe.columns("predicted", "quantiles", "outlier_score")
        predictions = predictions or list(class_columns(table, recipe))
        for role, names in (("the prediction", predictions), ("in --adapt", recipe.adapt or ())):
            if observed and table.position(observed[0]) in map(table.position, names):
                raise ValueError(f"{observed[0]!r} cannot be both the outcome and {role}.")
        inputs = recipe.columns("scale", "adapt")
        has_labels = recipe.probabilities or recipe.outlier_score
        table.summed = predictions if has_labels else observed + predictions
        table.numeric = table.summed + inputs + ([] if recipe.group else context)
        return table, observed + predictions + inputs + context, bool(observed)
