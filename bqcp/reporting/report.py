"""What a calibration set supports, in the form that its reader needs."""

import os
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from bqcp.inputs.errors import InputError
from bqcp.posterior.base import BasePosterior
from bqcp.predictors.base import Predictor
from bqcp.reporting.checks.check import Verdict
from bqcp.reporting.contents import Contents
from bqcp.reporting.figures.pictures import Picture
from bqcp.reporting.findings.gather import of_posterior, of_predictor
from bqcp.reporting.findings.given import Given
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.record import as_json, as_record, figures_of_sets
from bqcp.reporting.sections.body import sections
from bqcp.reporting.sections.statement import caveats, headline
from bqcp.reporting.selections.decision import of_decision
from bqcp.reporting.selections.outliers import of_outliers
from bqcp.reporting.text import as_text
from bqcp.storage.files import replacing


class Report:
    """The result of ``predictor.report()`` or ``posterior.report()``.

    Print it, show it in a notebook, or `save` it. It holds summaries and the names of groups,
    classes and slices, and no form of it lists rows of data.

    >>> from bqcp import Posterior
    >>> report = Posterior(range(1, 201)).report(alpha=0.1, confidence=0.95)
    >>> report.verdict
    'supported'
    >>> print(report.statement)
    Coverage is 90.0% on average, and at least 86.3% with probability 95%; for 90% with
    probability 95%, use the threshold 188 (confidence=0.95), which is up from 181.
    >>> report.to_dict()["confidence_rule"]["threshold"]
    188.0
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents

    @property
    def verdict(self) -> Verdict:
        """ "contradicted" if the test rows disagree with the statement, "doubtful" if any other
        check fails, and otherwise "supported"."""
        return self._contents.verdict

    @property
    def reasons(self) -> list[str]:
        """A sentence for each check that failed, with its remedy."""
        return self._contents.reasons

    @property
    def statement(self) -> str:
        """What the calibration set promises, in one sentence."""
        return self._contents.headline

    def titled(
        self, title: str | None = None, *, model: str | None = None, sources: Any = None
    ) -> "Report":
        """A copy with this title, this name for the model and these names of source files."""
        names = [sources] if isinstance(sources, str | os.PathLike) else sources
        given = {"title": title, "model": model, "sources": names and tuple(map(str, names))}
        changes: dict[str, Any] = {name: one for name, one in given.items() if one}
        return Report(replace(self._contents, about=replace(self._contents.about, **changes)))

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded, in Python's own types."""
        return as_record(self._contents)

    def to_json(self) -> str:
        """`to_dict` as strict JSON, in which infinities are "Infinity" and "-Infinity"."""
        return as_json(self._contents)

    def to_html(self) -> str:
        """One page that holds its own style and pictures, runs no script and fetches nothing."""
        from bqcp.reporting.page import as_page

        return as_page(self._article, self._contents.about.title)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the form that the extension names, .html, .json or .txt: all of it or nothing."""
        forms = {".html": self.to_html, ".json": self.to_json, ".txt": self.__str__}
        if (form := forms.get(Path(path).suffix.lower())) is None:
            raise InputError(
                f"The extension of {str(path)!r} names no form of report.",
                "Use .html, .json or .txt.",
            )
        with replacing(path) as draft:
            draft.write_text(form() + "\n", encoding="utf-8")

    def __str__(self) -> str:
        return as_text(self._contents)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._article

    @cached_property
    def _article(self) -> str:
        from bqcp.reporting.page import as_article

        return as_article(self._contents)


def report_on_posterior(
    posterior: BasePosterior, alpha: Any, confidence: Any, margin: Any
) -> Report:
    return _on_sets(of_posterior(posterior, alpha, confidence, margin))


def report_on_predictor(
    predictor: Predictor, alpha: Any, confidence: Any, margin: Any, **given: Any
) -> Report:
    return _on_sets(of_predictor(predictor, Given(**given), alpha, confidence, margin))


def report_on_decision(*arguments: Any) -> Report:
    return Report(of_decision(*arguments))


def report_on_outliers(*arguments: Any) -> Report:
    return Report(of_outliers(*arguments))


def _on_sets(found: Findings) -> Report:
    worth = None if found.dependence is None else found.dependence.independent_rows
    return Report(
        Contents(
            found.about,
            found.checks,
            headline(found),
            caveats(found),
            rows=found.focus.n,
            independent_rows=worth,
            tested=found.held_out is not None,
            sections=partial(sections, found),
            figures=partial(_pictures, found),
            record=partial(figures_of_sets, found),
        )
    )


def _pictures(found: Findings) -> dict[str, list[Picture]]:
    from bqcp.reporting.figures.sketches import figures

    return figures(found)
