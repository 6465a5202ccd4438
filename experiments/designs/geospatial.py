"""The 13 geospatial tasks, and the models that are fitted to them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import bqcp

from ..data import fetch
from ..study import Array, Rng


class Layout(NamedTuple):
    file: str
    target: str
    coordinates: tuple[str, str] = ("lon", "lat")
    metric: str = "haversine"
    ignored: tuple[str, ...] = ()
    """Numeric columns that are no features: codes, and the coordinates in another form."""


HEALTH = {
    "arthritis": "ARTHRITIS",
    "blood pressure": "BPHIGH",
    "cancer": "CANCER",
    "asthma": "CASTHMA",
    "depression": "DEPRESSION",
    "diabetes": "DIABETES",
    "obesity": "OBESITY",
    "stroke": "STROKE",
}
TASKS = {
    "Seattle houses": Layout("seattle_sample_3k.csv", "log_price", ("UTM_X", "UTM_Y"), "euclidean"),
    **{
        f"US {name}": Layout(f"US_Health_{code}.csv", f"{code}_AdjPrev")
        for name, code in HEALTH.items()
    },
    "US voting": Layout(
        "US_Politics_Voting.csv", "new_pct_dem", ("proj_x", "proj_y"), "euclidean", ("state",)
    ),
    "US catchments": Layout("US_Hydro_CAMELS.csv", "Y", ignored=("region",)),
    "China PM2.5": Layout(
        "china_sites_2018_05_PM2.5_all.csv",
        "PM2.5",
        ignored=("date", "row_index", "col_index", "proj_x", "proj_y"),
    ),
    "California houses": Layout("housing.csv", "median_house_value", ("longitude", "latitude")),
}


class Task(NamedTuple):
    features: Array
    y: Array
    places: Array
    metric: str


class Predicted(NamedTuple):
    predictions: Array
    y: Array
    places: Array


def load_task(name: str) -> Task:
    """The rows that have no missing value."""
    layout = TASKS[name]
    table = pd.read_csv(fetch(layout.file)).select_dtypes("number").dropna()
    table = table.drop(columns=["Unnamed: 0", *layout.ignored], errors="ignore")
    y, places = table.pop(layout.target), [table.pop(column) for column in layout.coordinates]
    return Task(table.to_numpy(float), y.to_numpy(float), np.column_stack(places), layout.metric)


def inputs_and_model(task: Task, model: str) -> tuple[Array, Any]:
    """Boosting sees the features and the coordinates; the linear model only the features."""
    if model == "boosting":
        return np.c_[task.features, task.places], HistGradientBoostingRegressor(
            early_stopping=False
        )
    return task.features, LinearRegression()


def split_and_fit(task: Task, model: str, rng: Rng) -> tuple[Predicted, Predicted]:
    """Train on half the rows; a calibration quarter and a test quarter, with their predictions."""
    X, estimator = inputs_and_model(task, model)
    train, *held_out = bqcp.three_way_split(X, task.y, task.places, rng=rng)
    estimator.fit(*train[:2])
    calibration, test = (Predicted(estimator.predict(X), y, places) for X, y, places in held_out)
    return calibration, test
