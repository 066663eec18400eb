"""The report on a saved log."""

from ciwatch.diagnose.saved import Saved
from ciwatch.report.as_json import json_saved
from ciwatch.report.markdown import markdown_saved
from ciwatch.report.plain import plain_saved


def saved_report(saved: Saved, form: str | None, *, only_ascii: bool = False) -> str:
    if form == "json":
        return json_saved(saved)
    if not saved.causes:
        return f"This {'log' if saved.jobs[0].log else 'report'} shows no failure."
    write = markdown_saved if form == "markdown" else plain_saved
    return write(saved, only_ascii=only_ascii)
