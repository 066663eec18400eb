"""Causes, each on one line: whose fault it is, what it is, and where."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import cast

from ciwatch.blame.reasons import Blame
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.grid.shortening import shortener_of
from ciwatch.model.identity import JobKey
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.lines import padded, spread
from ciwatch.ui.widgets.rows import Row, RowsView
from ciwatch.wording import failures
from ciwatch.wording.blame import blame_label
from ciwatch.wording.marks import Span

_WHERE_FROM = 56
_ROOMY = 70
_ROOM_FOR_BOTH = 36
_CAUSES_COMPARED = 50


def _label(cause: Cause, board: Board) -> Span:
    if any(cause is each for each in board.queue_causes):
        return "merge queue", "failed strong"
    if not cause.is_failure:
        return "follow-on" if cause.consequence else "cancelled", "muted"
    if not board.snapshot.subject.pull and cause.shown_blame is Blame.UNKNOWN:
        return "failed", "failed"
    return blame_label(cause.shown_blame, board.snapshot)


def label_width_of(board: Board) -> int:
    """Return a width with room for the usual labels, so that no headline moves when its blame arrives."""
    usual = (blame_label(each, board.snapshot) for each in (None, Blame.BASE))
    present = (_label(each, board) for each in board.causes[:_CAUSES_COMPARED])
    return max(len(text) for text, _ in (*usual, *present))


def where(job_views: Sequence[JobView], board: Board, width: int, spare: int = 0) -> str:
    """Say in part of a line which jobs these are. A name keeps what tells it from the other failed jobs."""
    group = board.group(job_views[0].key.group)
    if len(job_views) > 1 or group is None:
        return failures.reach(job_views, board, max(width // 3, spare))
    rivals = tuple(each.job.name for each in group.failed_or_cancelled[:_CAUSES_COMPARED])
    shortener, name = shortener_of(group.names), job_views[0].job.name
    usual, most = width * 3 // 10, width * 9 // 20
    if spare >= most:
        return shortener.cut(name, spare, rivals)
    return shortener.cut_among(name, rivals, max(usual, spare), most)


def _headline(finding: Finding, room: int) -> str:
    """Return the headline for a line. A test's long name loses its first words, to show the message."""
    text = failures.tightened(failures.brief(finding), room)
    name, _, message = failures.tightened(finding.headline, 0).partition(": ")
    if len(text) <= room or room < _ROOM_FOR_BOTH or not (finding.tests.failed and message):
        return text
    count = failures.brief(finding).removesuffix(finding.headline)
    for_name = max((room - len(count)) * 3 // 5, room - len(count) - len(message) - len(": "))
    words = name.split(" ")
    while len(words) > 1 and len(" ".join(words)) >= for_name:
        del words[0]
    end = " ".join(words)
    return f"{count}{name if end == name else f'… {end}'}: {message}"


def cause_spans(cause: Cause, board: Board, width: int, label_width: int) -> list[Span]:
    label, role = _label(cause, board)
    label_width += 2 if width >= _ROOMY else 1
    spare = width - label_width - len(failures.brief(cause.finding)) - 2
    jobs = f" {where(cause.job_views, board, width, spare)}" if width >= _WHERE_FROM else ""
    headline = _headline(cause.finding, width - label_width - len(jobs) - 1)
    left = [(padded(label, label_width), role), (headline, "muted" if cause.consequence else "")]
    return spread(left, [(jobs, "muted")] if jobs else [], width)


class PinnedCauses(RowsView[Cause]):
    """The causes above the grid. Its cursor is on the cause of the job under the grid's cursor."""

    def __init__(self, state: ViewState) -> None:
        super().__init__(self._rows)
        self._state = state

    @property
    def _cursors_cause(self) -> Cause | None:
        cause = self._state.board.cause_of.get(self._state.cursor) if self._state.cursor else None
        return cause if cause and cause.is_failure else None

    @property
    def _is_focused(self) -> bool:
        return self.is_attached and self.screen.focused is self

    @property
    def cursor(self) -> Hashable:
        return cause.job_views[0].key if (cause := self._cursors_cause) else None

    @cursor.setter
    def cursor(self, key: Hashable) -> None:
        if self._is_focused and key != self.cursor:
            self._state.go_to(cast(JobKey, key))

    def _rows(self, width: int) -> Iterator[Row[Cause]]:
        board, causes = self._state.board, self._state.causes
        # The height that the tab has given it, which `room` has only after the next layout.
        lines = int(self.styles.height.value) if self.styles.height else 0
        # The list scrolls while it has the focus. Otherwise its last line says what is out of sight.
        is_cut = len(causes) > lines > 1 and not self._is_focused
        label_width = label_width_of(board)
        for cause in causes[: lines - 1] if is_cut else causes:
            yield Row(partial(cause_spans, cause, board, width, label_width), cause.job_views[0].key, cause)
        if is_cut:
            yield Row([(f"and {len(causes) - lines + 1:,} more causes; press 2 for all", "muted")])
