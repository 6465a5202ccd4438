"""What a calibration set supports, in the form that its reader needs."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from bqcp.inputs.errors import InputError
from bqcp.reporting.findings.gather import of_posterior, of_predictor
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.record import as_json, as_record
from bqcp.reporting.sections.statement import headline
from bqcp.reporting.text import as_text
from bqcp.storage.files import replacing


class Report:
    """The result of ``predictor.report()`` or ``posterior.report()``.

    Print it, show it in a notebook, or `save` it. It holds summaries and the labels of groups, and
    no form of it lists rows of data.

    >>> from bqcp import Posterior
    >>> report = Posterior(range(1, 201)).report(alpha=0.1, confidence=0.95)
    >>> print(report)
    Coverage is 90.0% on average, and at least 86.3% with probability 95%; for 90% with
    probability 95%, use the threshold 188 (confidence=0.95), which is up from 181.
    ...
    >>> report.to_dict()["confidence_rule"]["threshold"]
    188.0
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def statement(self) -> str:
        """The opening sentence."""
        return headline(self._findings)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded, in Python's own types."""
        return as_record(self._findings)

    def to_json(self) -> str:
        """`to_dict` as strict JSON, in which infinities are "Infinity" and "-Infinity"."""
        return as_json(self._findings)

    def to_html(self) -> str:
        """One page that holds its own style and pictures, runs no script and fetches nothing."""
        from bqcp.reporting.page import as_page

        return as_page(self._article)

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
        return as_text(self._findings)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._article

    @cached_property
    def _article(self) -> str:
        from bqcp.reporting.page import as_article

        return as_article(self._findings)


def report_on_posterior(posterior: Any, alpha: Any, confidence: Any, margin: Any) -> Report:
    return Report(of_posterior(posterior, alpha, confidence, margin))


def report_on_predictor(
    predictor: Any, X: Any, y: Any, alpha: Any, confidence: Any, context: Any, margin: Any
) -> Report:
    return Report(of_predictor(predictor, X, y, alpha, confidence, context, margin))
