"""A report as HTML."""

from functools import cache

import jinja2

from bqcp.inputs.text import printable
from bqcp.reporting.contents import Contents
from bqcp.reporting.sections.opening import facts, verdict_in_words

MOST_ROWS = 20


def as_article(found: Contents) -> str:
    """The report with a style that reaches nothing outside it, as a notebook needs."""
    return _template("article.html").render(
        found=found,
        title=printable(found.about.title),
        verdict=verdict_in_words(found),
        facts=facts(found),
        headline=found.headline,
        caveats=found.caveats,
        sections=found.sections(MOST_ROWS),
        figures=found.figures(),
    )


def as_page(article: str, title: str) -> str:
    return _template("page.html").render(article=article, title=printable(title))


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
