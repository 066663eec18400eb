"""The report on a saved log."""

from ciwatch.model.excerpt import Excerpt
from ciwatch.report.as_json import json_excerpt
from ciwatch.report.markdown import markdown_excerpt
from ciwatch.report.plain import plain_excerpt


def excerpt_report(excerpt: Excerpt | None, form: str | None) -> str:
    if form == "json":
        return json_excerpt(excerpt)
    if excerpt is None:
        return "This log shows no failure."
    return markdown_excerpt(excerpt) if form == "markdown" else plain_excerpt(excerpt)
