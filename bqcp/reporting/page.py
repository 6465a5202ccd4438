"""A report as HTML."""

from functools import cache

import jinja2

from bqcp.reporting.figures import figures
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.sections.body import sections
from bqcp.reporting.sections.statement import caveats, headline

MOST_ROWS = 60


def as_article(found: Findings) -> str:
    """The report with a style that reaches nothing outside it, as a notebook needs."""
    return _template("article.html").render(
        found=found,
        headline=headline(found),
        caveats=caveats(found),
        sections=sections(found, MOST_ROWS),
        figures=figures(found),
    )


def as_page(article: str) -> str:
    return _template("page.html").render(article=article)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bqcp.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
