"""Whether each labelled row of a table was covered."""

import json
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

import bqcp
from bqcp.cli.files import Input
from bqcp.cli.options import DEFAULT_ALPHA, Reading, gathered
from bqcp.cli.recipe import Recipe
from bqcp.cli.table_calibration import TableCalibration
from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.output import added_column
from bqcp.cli.tables.table import Batch, Table
from bqcp.cli.units import read_units
from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import warn
from bqcp.inputs.labels import factorize, listed
from bqcp.scores.sides import as_bounds


@dataclass(frozen=True)
class Outcomes:
    """For each row, whether it was covered, and whether by the whole line or by every label."""

    covered: Bools
    unbounded: Bools
    alphas: list[float]
    """The levels that the table says it was predicted at."""
    units: Any


def predicted_outcomes(cal: Input, file: Input, given: dict[str, Any]) -> Outcomes:
    """Under the intervals or sets that the calibration `cal` gives the table's predictions."""
    calibration = TableCalibration(cal, given, checking=True)
    if calibration.recipe.control or calibration.recipe.flags:
        raise click.UsageError(
            f"check is for intervals and sets. Use bqcp report {cal} --test {file} --strict."
        )
    rows = calibration.read(file, labelled=True)
    predictor, classes = calibration.predictor_for(rows), calibration.classes or None
    predict = predictor.predict_set if classes else predictor.predict_interval
    alpha = given["alpha"] or DEFAULT_ALPHA
    with rows.blamed():
        found = predict(rows.X, alpha, given["predict_confidence"], rows.context)
        covered = bqcp.covered(rows.y, found, classes)
    unbounded = found.all(axis=1) if classes else _whole_range(found, predictor.bounds)
    return Outcomes(covered, unbounded, [alpha], rows.units)


def recorded_outcomes(file: Input, given: dict[str, Any]) -> Outcomes:
    """Under the intervals or sets that the table holds."""
    observed = given["observed"]
    named = [given["set"]] if given["set"] else list(given["interval"] or ())
    recipe = gathered(Recipe, given).tidied()
    table = Table(file, [observed, *named], gathered(Reading, given))
    columns, alpha = named or _added_columns(table), added_column(table.header.names, "alpha")
    threshold = None if named else added_column(table.header.names, "threshold")
    if len(columns) == 2:  # predict writes decimal points, whatever the table's own notation
        table.numeric, table.summed = [observed, *named], [observed, *columns]
    batch = table.whole(
        [observed, *columns, *filter(None, [alpha, threshold]), *recipe.unit_columns]
    )
    units = read_units(batch, recipe)
    levels = np.unique(batch.parse([alpha])) if alpha else np.array([])
    alphas = levels.tolist() if ((levels > 0) & (levels < 1)).all() else []
    if len(columns) == 1:
        return Outcomes(*_in_sets(batch, observed, columns[0]), alphas, units)
    y, intervals = batch.numbers([observed]), batch.numbers(columns, allow_infinite=True)
    if (crossed := intervals[:, 0] > intervals[:, 1]).any():
        fault = f"the lower end exceeds the upper, in {columns[1]!r}. Are the columns swapped?"
        batch.refuse(np.argmax(crossed), columns[0], fault)
    unbounded = _whole_range(intervals, None)
    if threshold:  # under --bounds, an infinite threshold gives finite ends
        unbounded |= np.isposinf(batch.parse([threshold])[:, 0])
    return Outcomes(bqcp.covered(y, intervals), unbounded, alphas, units)


def _whole_range(intervals: Floats, bounds: Any) -> Bools:
    whole: Bools = (intervals == as_bounds((None, None) if bounds is None else bounds, 1)).all(
        axis=1
    )
    return whole


def _added_columns(table: Table) -> list[str]:
    lower, upper, sets = (added_column(table.header.names, x) for x in ("lower", "upper", "set"))
    choices = [[lower, upper]] if lower and upper else []
    choices += [[sets]] if sets else []
    if not choices:
        raise ValueError(
            f"{table.file} has neither lower and upper nor set among its columns. Name them with "
            "--interval or --set, or give a calibration: bqcp check CAL TABLE."
        )
    return max(choices, key=lambda columns: table.position(columns[0]))  # the last to be added


def _in_sets(batch: Batch, observed: str, column: str) -> tuple[Bools, Bools]:
    """Whether each row's set holds its outcome, and whether it holds every label in the table."""
    set_codes, cells = batch.distinct(column)
    label_codes, labels = factorize(batch.labels(observed, {}), observed)
    sets = []
    for code, cell in enumerate(cells):
        try:
            members = json.loads(cell)
        except ValueError:
            members = None
        if not isinstance(members, list):
            fault = f'{cell!r} is not a set, which is written as ["cat", "dog"].'
            batch.refuse(np.argmax(set_codes == code), column, fault)
        sets.append(set(map(spelling, members)))
    spellings, offered = list(map(spelling, labels)), set().union(*sets)
    if never := [label for label in labels if spelling(label) not in offered]:
        warn(f"No set holds {listed(never)}. Those rows count as misses: is the spelling right?")
    pairs, which = np.unique(set_codes * len(labels) + label_codes, return_inverse=True)
    hits = [spellings[pair % len(labels)] in sets[pair // len(labels)] for pair in pairs.tolist()]
    everything = len(offered) + len(never)
    is_full = np.array([len(members) == everything > 1 for members in sets])
    return np.array(hits)[which], is_full[set_codes]
