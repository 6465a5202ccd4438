"""The README of a results folder, written from the saved tables."""

import inspect
import warnings
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from .runner import NAMES, Results, load, title
from .study import OWN, PAPERS, Finding, Source


def verdict(source: Source, findings: list[Finding]) -> str:
    """How closely the study follows its paper, and how many of the paper's claims hold."""
    claims = [finding for finding in findings if finding.published]
    words: list[str] = [] if source.basis == "as published" else [source.basis]
    if not claims:
        return "" if source.paper == OWN else ", ".join([*words, "no claim to judge"])
    if not all(claim.holds for claim in claims):
        words.append("differs")
    return f"{', '.join(words or ['reproduced'])}: {tally(claims)}"


def tally(findings: list[Finding]) -> str:
    held = sum(bool(finding.holds) for finding in findings)
    return f"{held} of {len(findings)} hold" if findings else ""


def has_another_page(folder: Path) -> bool:
    """Whether the folder has a README that was not written here."""
    page = folder / "README.md"
    return page.exists() and b"wrote this page from the tables beside it" not in page.read_bytes()


def write_page(folder: Path) -> Path:
    """Describe every study that has results in `folder`."""
    saved = [results for name in NAMES if (results := Results(folder, name)).exist()]
    papers: dict[str, list[dict[str, Any]]] = {paper: [] for paper in PAPERS}
    for results in saved:
        papers.setdefault(load(results.name).SOURCE.paper, []).append(_section(results))
    template = Path(__file__).with_name("page.md.jinja").read_text(encoding="utf-8")
    text = jinja2.Template(template, trim_blocks=True, lstrip_blocks=True).render(
        papers={paper: sections for paper, sections in papers.items() if sections},
        absent=sorted(set(NAMES) - {results.name for results in saved}),
    )
    (page := folder / "README.md").write_text(text, encoding="utf-8")
    return page


def _section(results: Results) -> dict[str, Any]:
    study, tables, record = load(results.name), results.tables(), results.record()
    try:
        findings = study.judge(tables)
        outcome = verdict(study.SOURCE, findings)
    except (AttributeError, LookupError) as error:
        # One study that has changed since it wrote its tables must not cost the others their page.
        findings, outcome = [], "**not judged: run it again**"
        warnings.warn(f"{results.name} cannot judge its saved tables: {error!r}", stacklevel=1)
    checks = [finding for finding in findings if not finding.published]
    return {
        "name": results.name,
        "title": title(results.name),
        "description": str(inspect.getdoc(study)).partition("\n\n")[2],
        "verdict": outcome,
        "claims": [finding for finding in findings if finding.published],
        "checks": checks,
        "tally": tally(checks),
        "record": record,
        "summary": _cells(tables["summary"]),
        "pictures": [path.name for path in results.pictures()],
        "files": [results.path(part, "csv").name for part in record.tables],
    }


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """Text for each value. A column X_se joins X as its error."""

    def text(value: Any, digits: int = 4) -> str:
        if pd.isna(value):
            return ""
        return f"{float(f'{value:.{digits}g}'):,g}" if isinstance(value, float) else str(value)

    cells = table.astype(object).map(text)
    for column in table:
        if (error := f"{column}_se") in table:
            cells[column] += [f" ± {text(se, 2)}" if se > 0 else "" for se in table[error]]
            del cells[error]
    return cells.rename(columns=lambda column: column.replace("_", " "))
