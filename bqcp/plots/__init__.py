"""The plots that users reach as `bqcp.plots`."""

from bqcp.plots.comparisons import comparison
from bqcp.plots.coverage import coverage_posterior, risk_posterior
from bqcp.plots.fan import calibration_fan
from bqcp.plots.groups import group_forest
from bqcp.plots.maps import place_map
from bqcp.plots.metric import line_sets, plane_sets, radius_surface, sphere_sets, ternary_sets
from bqcp.plots.pit import pit_histogram
from bqcp.plots.predictions import intervals, set_sizes
from bqcp.plots.ridges import ridge
from bqcp.plots.risk import risk_curve
from bqcp.plots.selections import decision_curve, discoveries
from bqcp.plots.stream import coverage_stream
from bqcp.plots.thresholds import quadrature, threshold_posterior

__all__ = [
    "calibration_fan",
    "comparison",
    "coverage_posterior",
    "coverage_stream",
    "decision_curve",
    "discoveries",
    "group_forest",
    "intervals",
    "line_sets",
    "pit_histogram",
    "place_map",
    "plane_sets",
    "quadrature",
    "radius_surface",
    "ridge",
    "risk_curve",
    "risk_posterior",
    "set_sizes",
    "sphere_sets",
    "ternary_sets",
    "threshold_posterior",
]
