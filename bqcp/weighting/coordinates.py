"""Places: read from arrays or GeoSeries, and laid out so that straight distances order them."""

import re
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix, require
from bqcp.inputs.columns import column_names
from bqcp.inputs.errors import InputError

EARTH_RADIUS = 6371.0088
"""The mean radius, in km."""
LATITUDE = r"(^|[\W_])lat(itude)?($|[\W_])"


def as_coordinates(context: Any, metric: str) -> Floats:
    """(n, d) coordinates. For "haversine" the first two are longitude and latitude in degrees."""
    if hasattr(context, "geom_type"):
        points = np.asarray((context.geom_type == "Point") & ~context.is_empty)
        types = np.asarray(context.geom_type)
        require(points, types, "context", "is not a point", "Pass .representative_point().")
        context = np.column_stack([context.geometry.x, context.geometry.y])
    table = as_matrix(context, "context")
    if metric == "haversine":
        if table.shape[1] < 2:
            raise InputError(f"haversine needs (lon, lat) as context, not shape {table.shape}.")
        lon, lat = table[:, 0], table[:, 1]
        remedy = "context is (lon, lat) in degrees: are the columns swapped, or projected?"
        if (names := column_names(context)) and re.search(LATITUDE, names[0], re.IGNORECASE):
            raise InputError(f"The first coordinate is called {names[0]!r}, but {remedy}")
        require(np.abs(lat) <= 90, lat, "The latitude", "is beyond 90", remedy)
        require(np.abs(lon) <= 360, lon, "The longitude", "is beyond 360", remedy)
    return table


def on_the_globe(degrees: Floats) -> Floats:
    """(lon, lat) as points in space, in km. One place always gives one point."""
    lon = np.where(np.abs(degrees[:, 1]) == 90, 0, degrees[:, 0] % 360)
    lon, lat = np.radians(lon), np.radians(degrees[:, 1])
    ring = EARTH_RADIUS * np.cos(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), EARTH_RADIUS * np.sin(lat)])


def arc_squares(chord_squares: Floats) -> Floats:
    """Squared great-circle distances from squared straight ones; in place."""
    half = np.sqrt(chord_squares, out=chord_squares)
    half /= 2 * EARTH_RADIUS
    np.arcsin(half.clip(0, 1, out=half), out=half)
    half *= 2 * EARTH_RADIUS
    return np.square(half, out=half)
