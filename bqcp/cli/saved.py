"""From a saved predictor back to its options."""

from dataclasses import replace
from typing import Any

import click

from bqcp.cli.messages import as_typed, flag
from bqcp.cli.recipe import COLUMNS, Recipe, half_life
from bqcp.cli.tables.cells import spelling
from bqcp.scores.sides import as_bounds

WEIGHTING_OPTIONS = {
    "Groups": "group",
    "ByClass": "by_class",
    "DensityRatio": "weights",
    "GeoKernel": "coordinates",
    "Decay": "time",
}
"""The option that feeds each weighting, by the name that the weighting has in a file."""
SCORE_OPTIONS = {"normalized": ["predicted", "scale"], "cqr": ["quantiles"]}


def recipe_for(predictor: Any, saved: dict[str, Any], given: Recipe, file: object) -> Recipe:
    """The options `saved` in a predictor's file, and those `given` beside it, which must agree.

    A calibration saved from Python names no columns, so those must be given.
    """
    recipe = Recipe(**saved).tidied()
    if recipe.classes != saved.get("classes"):
        raise ValueError(
            f"{file} takes a column that is named after one class for another. Calibrate again."
        )
    known, unnamed = _settings(predictor) | recipe.given(), ["observed", *_columns(predictor)]
    unnamed += ["adapt"] * (known.get("score") == "adaptive")
    for name, value in given.given().items():
        if not (_same(name, value, known[name]) if name in known else name in unnamed):
            had = f"with {as_typed(name, known[name])}" if name in known else "without it"
            raise click.UsageError(
                f"{as_typed(name, value)} contradicts {file}, which was calibrated {had}. "
                "Leave the option out, or calibrate again."
            )
    # These decide how columns are read, and what is asked.
    needed = {name: known.get(name) for name in ("half_life", "logits", "control", "cut")}
    return replace(given, **(needed | recipe.given()))


def require_columns(predictor: Any, recipe: Recipe, file: object) -> None:
    """Raise unless the options name every column that `predictor` predicts from."""
    if missing := [flag(option) for option in _columns(predictor) if not recipe.given(option)]:
        raise click.UsageError(
            f"{file} is from Python, and names no columns. Give {' and '.join(missing)}."
        )


def _weighting_option(predictor: Any) -> str | None:
    return WEIGHTING_OPTIONS.get(type(predictor.weighting).__name__)


def _columns(predictor: Any) -> list[str]:
    """The options for the columns that `predictor` needs in order to predict."""
    settings = predictor.get_params()
    model = SCORE_OPTIONS.get(settings.get("score"), ["predicted"])
    if hasattr(predictor, "classes_"):
        model = ["probabilities"]
    elif "cut" in settings and settings["cut"] is None:
        model = ["outlier_score"]
    option = _weighting_option(predictor)
    return [*model, option] if option in COLUMNS and predictor.context_ is not None else model


def _settings(predictor: Any) -> dict[str, Any]:
    """The options, other than columns, that would make `predictor`, with defaults filled in."""
    weighting = predictor.weighting
    found = predictor.get_params() | (vars(weighting) if weighting else {})
    found["randomized"] = any(getattr(one, "randomized", False) for one in (predictor, weighting))
    found["by_class"] = _weighting_option(predictor) == "by_class"
    found["seed"], found["weight_bound"] = predictor.random_state, found.get("bound")
    if found.get("bounds") is not None:
        found["bounds"] = tuple(as_bounds(predictor.bounds, 1)[0].tolist())
    if "kernel" in found:
        found["kernel"], found["neighbors"] = weighting.kernel_name, weighting.neighbor_count
        found["metric"] = predictor.calibration.weigher.metric
    if hasattr(predictor, "classes_"):
        found["classes"] = tuple(map(str, predictor.classes_))
    return {name: x for name, x in found.items() if x is not None and x is not False}


def _same(name: str, one: Any, other: Any) -> bool:
    if name in COLUMNS:
        return as_typed(name, one).casefold() == as_typed(name, other).casefold()
    if name == "positive":
        return spelling(one) == spelling(other)
    if name == "classes":
        return set(one) == set(other)
    return bool(half_life(one) == half_life(other) if name == "half_life" else one == other)
