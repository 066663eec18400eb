"""Fills a laid-out sheet with states and durations, for the screen and for the plain report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.timing import job_seconds
from ciwatch.grid import GridCell, GridLine, GridSection, Label, LabelRole
from ciwatch.model.fetched import FetchResults
from ciwatch.model.state import State
from ciwatch.triage.forecast import is_late
from ciwatch.wording.marks import (
    ALLOWED_MARK,
    LONG_QUEUED_MARK,
    RETRIED_MARK,
    SLOW_MARK,
    STATE_MARKS,
    WAS_SLOW_MARK,
    Span,
    aligned_duration,
    mark_of,
)

_ROLES = {
    LabelRole.FOLD: "muted",
    LabelRole.SECTION_TITLE: "strong",
    LabelRole.FAMILY_TITLE: "accent",
    LabelRole.AXIS_NAME: "muted",
    LabelRole.COLUMN_HEADER: "muted",
    LabelRole.ROW_HEADER: "muted",
    LabelRole.JOB_NAME: "",
}
CURSOR = "▸"
# In a heading, each of these is counted after the state that it is a case of.
_SPECIAL_MARKS = {
    State.FAILED: (ALLOWED_MARK,),
    State.RUNNING: (SLOW_MARK,),
    State.QUEUED: (LONG_QUEUED_MARK,),
    State.PASSED: (RETRIED_MARK, WAS_SLOW_MARK),
}


def section_of(group: JobGroup, shown: frozenset[int] | None = None, *, folded: bool = False) -> GridSection:
    return GridSection(group.key, group.title, group.names, shown, folded, group.families, group.stages)


def paint(
    line: GridLine,
    groups: Sequence[JobGroup],
    fetched: FetchResults,
    now: float,
    emphasis: Callable[[GridCell], str] = lambda cell: "",
    *,
    first_in_view: bool = False,
) -> list[Span]:
    """Return the spans of one line of the grid. `emphasis` gives a cell's extra role, such as "cursor"."""
    group = groups[line.section]
    labels = (*line.labels, *line.implied) if first_in_view else line.labels
    pieces = [(label.x, label.text, _role_of(label, group)) for label in labels]
    emphasised = []
    for cell in line.cells:
        if role := emphasis(cell):
            emphasised.append((cell.x, cell.x + cell.width, role))
        if role == "cursor":
            pieces.append((cell.x, CURSOR, "accent"))
        elif role == "marked":
            pieces.append((cell.x, "•", "failed"))
        if cell.index is not None:
            pieces += _cell(cell, group.job_views[cell.index], fetched, now)
    if line.counts_width:
        pieces += _counts(line, group, fetched, now)
    return _joined(sorted(pieces), emphasised)


def count_glyphs(job_views: Iterable[JobView], fetched: FetchResults, now: float) -> list[Span]:
    """Return how many of the jobs are drawn with each glyph."""
    counts = Counter(_mark(each, fetched, now) for each in job_views)
    marks = (mark for state, usual in STATE_MARKS.items() for mark in (usual, *_SPECIAL_MARKS.get(state, ())))
    return [(f"{mark[0]} {counts[mark]}  ", mark[1]) for mark in marks if counts[mark]]


def _mark(job_view: JobView, fetched: FetchResults, now: float) -> Span:
    return mark_of(job_view, late=is_late(job_view, fetched, now))


def _role_of(label: Label, group: JobGroup) -> str:
    """Return a label's colour. A failed job's name is red, and in a grid that is its row and column."""
    job_views = (group.job_views[job] for job in (label.jobs if group.failed_or_cancelled else ()))
    if any(each.state is State.FAILED and not each.allowed_to_fail for each in job_views):
        return "failed strong" if label.role is LabelRole.JOB_NAME else "failed"
    return _ROLES[label.role]


def _cell(cell: GridCell, job_view: JobView, fetched: FetchResults, now: float) -> list[tuple[int, str, str]]:
    glyph, role = _mark(job_view, fetched, now)
    weight = (" strong" if job_view.state is State.FAILED else "") + (
        " underline" if job_view.required else ""
    )
    pieces = [(cell.glyph_x, glyph, role + weight)]
    if cell.duration_width:
        seconds = None if job_view.state is State.UNKNOWN else job_seconds(job_view.job, now)
        text = aligned_duration(seconds, cell.duration_width)
        pieces.append(
            (cell.duration_x, text, role if job_view.state in (State.FAILED, State.RUNNING) else "muted")
        )
    return pieces


def _counts(line: GridLine, group: JobGroup, fetched: FetchResults, now: float) -> list[tuple[int, str, str]]:
    marks = count_glyphs(group.job_views, fetched, now)
    if not marks and group.run:
        marks = [STATE_MARKS[group.run.state]]
    while marks and sum(len(text) for text, _ in marks) - 2 > line.counts_width:
        marks.pop()
    pieces, x = [], line.counts_x
    for text, role in marks:
        pieces.append((x, text.rstrip(), role))
        x += len(text)
    return pieces


def _joined(pieces: list[tuple[int, str, str]], emphasised: list[tuple[int, int, str]]) -> list[Span]:
    def extra(x: int) -> str:
        return next((f" {role}" for start, end, role in emphasised if start <= x < end), "")

    spans: list[Span] = []
    edges = sorted({edge for start, end, _ in emphasised for edge in (start, end)})
    reached = 0
    for x, text, role in (*pieces, (max(edges, default=0), "", "")):
        for stop in (*(edge for edge in edges if reached < edge < x), x):
            if stop > reached:
                spans.append((" " * (stop - reached), extra(reached)))
                reached = stop
        if text:
            spans.append((text, role + extra(x)))
            reached += cell_len(text)
    return spans
