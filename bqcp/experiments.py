"""In a checkout, this stands in for the top-level folder that a wheel installs under this name."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[1] / "experiments")]
