"""A branch's history as plain text, Markdown and JSON."""

from collections.abc import Sequence
from datetime import UTC, datetime

from rich.cells import cell_len, set_cell_size

from ciwatch.history.breakages import Breakage
from ciwatch.history.flakes import Flake
from ciwatch.history.overview import History
from ciwatch.history.rows import history_rows
from ciwatch.model.text import shorten
from ciwatch.report.as_json import SCHEMA, dump_json
from ciwatch.report.markdown import Quoter
from ciwatch.wording import history as words
from ciwatch.wording.breakages import group_by_origin, headline_of, job_label_of, origin_sentences
from ciwatch.wording.marks import ago, text_of

_COMMITS_SHOWN = 50
_NAME_WIDTH = 46
_FAILURES_NAMED = 10
_FLAKES_LISTED = 20
_JOBS_NAMED = 3
_LINKS_GIVEN = 20


def json_history(history: History, now: float) -> str:
    query = history.records.query
    commits = [
        {
            "sha": commit.sha,
            "title": commit.title,
            "author": commit.change_author,
            "pull_request": commit.pull.number if commit.pull else None,
            "verdict": history.verdicts.get(commit.sha),
        }
        for commit in history.commits
    ]
    return dump_json(
        {
            "schema": SCHEMA,
            "repository": query.repository.full_name,
            "branch": query.branch,
            "days": query.days,
            "complete": history.is_complete,
            "notices": [text for text, _ in words.history_notices(history, now)],
            "commits": commits,
            "broken": [_breakage_fields(each, history) for each in history.broken],
            "flaky": [_flake_fields(each) for each in history.flaky],
        }
    )


def _breakage_fields(breakage: Breakage, history: History) -> dict[str, object]:
    return {
        "job": job_label_of(breakage),
        "first_bad": breakage.first_bad.run.sha if breakage.first_bad else None,
        "last_good": breakage.last_good.run.sha if breakage.last_good else None,
        "latest": breakage.latest.run.sha,
        "suspects": [commit.sha for commit in breakage.suspects],
        "headline": headline_of(breakage),
        "url": breakage.latest.job.url,
        "test": breakage.failure.test.name if breakage.failure.test else None,
        "changes": [{"what": each.what, "was": each.was, "now": each.now} for each in breakage.changes or ()],
        "evidence": origin_sentences([breakage], history),
    }


def _flake_fields(flake: Flake) -> dict[str, object]:
    return {
        "name": flake.name,
        "kind": "test" if flake.is_test else "job",
        "jobs": flake.jobs,
        "times": flake.times,
        "runs": flake.runs,
        "last_seen": datetime.fromtimestamp(flake.failures[0].time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "lost_seconds": round(flake.lost_seconds),
        "urls": list(dict.fromkeys(each.result.job.url for each in flake.failures))[:_LINKS_GIVEN],
    }


def history_summary(history: History, now: float) -> str:
    """Return the head of the plain report, which stays in the terminal when the screen has closed."""
    notices = (text for text, _ in words.history_notices(history, now))
    return "\n".join(
        [text_of(words.history_title(history)), text_of(words.status_line(history, now)), *notices]
    )


def plain_history(history: History, now: float) -> str:
    lines = [history_summary(history, now)]
    for group in group_by_origin(history.broken):
        lines += ["", *(f"✗ {headline}" for headline in _headlines(group))]
        lines += [f"  {sentence}" for sentence in origin_sentences(group, history)]
        lines += [f"  in {_some_of([job_label_of(each) for each in group])}", f"  {group[0].latest.job.url}"]
    if rows := history_rows(history):
        commits = history.commits[:_COMMITS_SHOWN][::-1]
        names = [shorten(words.row_name(row, rows), _NAME_WIDTH) for row in rows]
        width = max(map(cell_len, names))
        lines += ["", f"The last {len(commits)} commits, from {commits[0].sha[:7]} to {commits[-1].sha[:7]}"]
        for row, name in zip(rows, names, strict=True):
            marks = text_of(words.marks_of_row(row, commits))
            lines.append(f"{words.row_mark(row, history)[0]} {set_cell_size(name, width)}  {marks}")
    lines += ["", f"{'Flaky' if history.flaky else 'No flake was found'}. {words.flakes_reach(history)}"]
    for flake in history.flaky[:_FLAKES_LISTED]:
        last = flake.failures[0]
        where = f" in {_some_of(flake.jobs)}" if flake.is_test else ""
        lines += [f"↺ {flake.name}: {words.flake_figures(flake)}", f"  last {ago(now - last.time)}{where}"]
        lines.append(f"  {last.result.job.url}")
    if len(history.flaky) > _FLAKES_LISTED:
        lines.append(f"and {len(history.flaky) - _FLAKES_LISTED:,} more; see --json")
    return "\n".join(lines)


def markdown_history(history: History, now: float, *, only_ascii: bool = False) -> str:
    quoter = Quoter(only_ascii)
    blocks = [
        f"**{quoter.code(text_of(words.history_title(history)))}**",
        quoter.code(text_of(words.status_line(history, now))),
        "\\\n".join(f"> {quoter.code(text)}" for text, _ in words.history_notices(history, now)),
    ]
    blocks += ["### Broken"] if history.broken else []
    blocks += [
        markdown_breakages(group, history, only_ascii=only_ascii) for group in group_by_origin(history.broken)
    ]
    blocks += ["### Flaky", "\n".join(_flake_item(flake, quoter) for flake in history.flaky[:_FLAKES_LISTED])]
    more = len(history.flaky) - _FLAKES_LISTED
    count = f"There are {more:,} more. " if more > 0 else ""
    count = count if history.flaky else "None was found. "
    return "\n\n".join(filter(None, [*blocks, count + words.flakes_reach(history)]))


def markdown_breakages(group: Sequence[Breakage], history: History, *, only_ascii: bool = False) -> str:
    """Return a list item for failures that began together."""
    quoter = Quoter(only_ascii)
    jobs = quoter.link(_some_of([job_label_of(each) for each in group]), group[0].latest.job.url)
    facts = (f"\n  - {quoter.code(sentence)}" for sentence in origin_sentences(group, history))
    return f"- {', '.join(map(quoter.code, _headlines(group)))} in {jobs}{''.join(facts)}"


def _flake_item(flake: Flake, quoter: Quoter) -> str:
    where = f", in {quoter.code(_some_of(flake.jobs))}" if flake.is_test else ""
    return (
        f"- {quoter.link(flake.name, flake.failures[0].result.job.url)}: {words.flake_figures(flake)}{where}"
    )


def _headlines(group: Sequence[Breakage]) -> list[str]:
    headlines = list(dict.fromkeys(map(headline_of, group)))
    more = len(headlines) - _FAILURES_NAMED
    return headlines[:_FAILURES_NAMED] + ([f"and {more:,} more"] if more > 0 else [])


def _some_of(labels: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(labels))
    more = len(distinct) - _JOBS_NAMED
    return ", ".join(distinct[:_JOBS_NAMED]) + (f" and {more:,} more" if more > 0 else "")
