"""The rows that a user gives to a report."""

from dataclasses import dataclass, replace
from typing import Any

from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.posterior.dependence.design import column_of
from bqcp.reporting.checks.features import as_features, named_columns, sampled_features
from bqcp.reporting.checks.samples import Sample


@dataclass(frozen=True)
class Given:
    """The arguments of `Predictor.report` that have a value for each row."""

    X: Any
    y: Any
    context: Any
    units: Any
    slices: Any
    calibration_slices: Any

    def __post_init__(self) -> None:
        _require_test_rows(self.X, y=self.y, units=self.units)
        tables = {"context": self.context, "units": column_of(self.units), "slices": self.slices}
        require_aligned(X=self.X, y=self.y, **tables)

    def with_features(self, known: Sample, test: Sample | None) -> tuple[Sample, Sample | None]:
        """The calibration and the test sample, with the features that were asked for."""
        names = named_columns(self.slices, self.X, known.kept.features, self.calibration_slices)
        if self.calibration_slices is not None:
            rows, total = known.kept.origin or (known.kept.rows, known.total)
            features = sampled_features(self.calibration_slices, rows, total, "calibration_slices")
            known = replace(known, features=features)
        if names is not None:
            known = _only(known, known.features, names)
            if test is not None:
                own = sampled_features(self.X, test.kept.rows, test.total, "slices", names)
                test = _only(test, own, names)
        elif self.slices is not None:
            if test is None:
                raise InputError(
                    "slices describes the test rows, but there is no X.",
                    "For the calibration rows, pass calibration_slices.",
                    field="slices",
                )
            features = sampled_features(self.slices, test.kept.rows, test.total, "slices")
            test = replace(test, features=features)
        elif self.calibration_slices is not None and test is not None:
            test = _only(test, test.features, list(known.features))
        return known, test


def require_rows(X: Any, y: Any, context: Any, units: Any) -> None:
    """For a report that takes no slices, and a context only with its rows."""
    require_aligned(X=X, y=y, context=context, units=column_of(units))
    _require_test_rows(X, y=y, context=context, units=units)


def _require_test_rows(X: Any, **others: Any) -> None:
    for name, given in others.items():
        if X is None and given is not None:
            remedy = f"Pass the test rows as X. {name} describes those."
            raise InputError(f"{name} was given without X.", remedy, field=name)


def _only(sample: Sample, features: Any, names: list[str]) -> Sample:
    """With these columns of `features`, or with none if any is lacking."""
    has_all = set(names) <= set(features)
    return replace(sample, features=features[names] if has_all else as_features(None))
