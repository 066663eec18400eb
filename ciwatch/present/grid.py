"""Fills a laid-out sheet with states and durations, for the screen and for the plain report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len

from ciwatch.insight.forecast import is_late
from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.timing import job_seconds
from ciwatch.model.details import Details
from ciwatch.model.state import State
from ciwatch.present.layout import Label, Line, Role, Section, Spot
from ciwatch.present.marks import (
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
    Role.FOLD: "muted",
    Role.SECTION_TITLE: "strong",
    Role.FAMILY_TITLE: "accent",
    Role.AXIS_NAME: "muted",
    Role.COLUMN_HEADER: "muted",
    Role.ROW_HEADER: "muted",
    Role.JOB_NAME: "",
}
CURSOR = "▸"
# In a heading, each of these is counted after the state that it is a case of.
_SPECIAL_MARKS = {
    State.FAILED: (ALLOWED_MARK,),
    State.RUNNING: (SLOW_MARK,),
    State.QUEUED: (LONG_QUEUED_MARK,),
    State.PASSED: (RETRIED_MARK, WAS_SLOW_MARK),
}


def section_of(group: Group, shown: frozenset[int] | None = None, *, folded: bool = False) -> Section:
    return Section(group.key, group.title, group.names, shown, folded, group.families, group.stages)


def paint(
    line: Line,
    groups: Sequence[Group],
    details: Details,
    now: float,
    emphasis: Callable[[Spot], str] = lambda spot: "",
    *,
    first_in_view: bool = False,
) -> list[Span]:
    """`emphasis` gives a spot's extra role: "cursor", "marked" or none."""
    group = groups[line.section]
    labels = (*line.labels, *line.implied) if first_in_view else line.labels
    pieces = [(label.x, label.text, _role_of(label, group)) for label in labels]
    emphasised = []
    for spot in line.spots:
        if role := emphasis(spot):
            emphasised.append((spot.x, spot.x + spot.width, role))
        if role == "cursor":
            pieces.append((spot.x, CURSOR, "accent"))
        elif role == "marked":
            pieces.append((spot.x, "•", "failed"))
        if spot.index is not None:
            pieces += _cell(spot, group.cells[spot.index], details, now)
    if line.counts_width:
        pieces += _counts(line, group, details, now)
    return _joined(sorted(pieces), emphasised)


def count_glyphs(cells: Iterable[Cell], details: Details, now: float) -> list[Span]:
    """How many of the cells are drawn with each glyph."""
    counts = Counter(_mark(cell, details, now) for cell in cells)
    marks = (mark for state, usual in STATE_MARKS.items() for mark in (usual, *_SPECIAL_MARKS.get(state, ())))
    return [(f"{mark[0]} {counts[mark]}  ", mark[1]) for mark in marks if counts[mark]]


def _mark(cell: Cell, details: Details, now: float) -> Span:
    return mark_of(cell, late=is_late(cell, details, now))


def _role_of(label: Label, group: Group) -> str:
    """A failed job's name is red, and in a grid that name is its row and its column."""
    cells = (group.cells[job] for job in (label.jobs if group.troubled else ()))
    if any(cell.state is State.FAILED and not cell.allowed_to_fail for cell in cells):
        return "failed strong" if label.role is Role.JOB_NAME else "failed"
    return _ROLES[label.role]


def _cell(spot: Spot, cell: Cell, details: Details, now: float) -> list[tuple[int, str, str]]:
    glyph, role = _mark(cell, details, now)
    weight = (" strong" if cell.state is State.FAILED else "") + (" underline" if cell.required else "")
    pieces = [(spot.glyph_x, glyph, role + weight)]
    if spot.duration_width:
        seconds = None if cell.state is State.UNKNOWN else job_seconds(cell.job, now)
        text = aligned_duration(seconds, spot.duration_width)
        pieces.append(
            (spot.duration_x, text, role if cell.state in (State.FAILED, State.RUNNING) else "muted")
        )
    return pieces


def _counts(line: Line, group: Group, details: Details, now: float) -> list[tuple[int, str, str]]:
    marks = count_glyphs(group.cells, details, now)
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
