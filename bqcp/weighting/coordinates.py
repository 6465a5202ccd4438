"""Places: read from arrays or GeoSeries, and laid out so that straight distances order them."""

import re
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix, require
from bqcp.inputs.errors import InputError
from bqcp.weighting.layout import Layout

EARTH_RADIUS = 6371.0088
"""The mean radius, in km."""
LONGITUDE = {"lon", "lng", "long", "longitude"}
LATITUDE = {"lat", "latitude"}


def as_coordinates(context: Any) -> Floats:
    """(n, d) coordinates, in the order given."""
    if not hasattr(type(context), "geom_type"):
        return as_matrix(context, "context")
    points = getattr(context, "geometry", context)
    types = np.asarray(points.geom_type)
    valid = (types == "Point") & ~np.asarray(points.is_empty)
    require(valid, types, "context", "is not a point", "Pass .representative_point().")
    return as_matrix(np.column_stack([points.x, points.y]), "context")


def latitude_first(layout: Layout) -> bool | None:
    """Whether latitude comes before longitude; None unless the context says that it has them."""
    if layout.in_degrees:
        return False
    words = [
        {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        for name in (layout.columns or ())[:2]
    ]
    for place, (one, other) in enumerate(zip(words, words[::-1], strict=True)):
        if one & LONGITUDE and other & LATITUDE:
            return bool(place)
    return None


def require_degrees(places: Floats) -> None:
    """Raise unless the first two columns can be longitude and latitude."""
    if places.shape[1] < 2:
        raise InputError(
            f"haversine needs (lon, lat) as context, not shape {places.shape}.", field="context"
        )
    lon, lat = places[:, 0], places[:, 1]
    remedy = "Give longitude and latitude in degrees: are the columns swapped, or projected?"
    for values, name, most in ((lat, "latitude", 90), (lon, "longitude", 360)):
        fault = f"has a {name} beyond {most}"
        require(np.abs(values) <= most, values, "context", fault, remedy)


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
