"""Causes, each on one line: whose fault it is, what it is, and where."""

import re
from collections.abc import Hashable, Iterator
from functools import partial
from typing import cast

from ciwatch.blame.reasons import Blame
from ciwatch.model.identity import JobKey
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.lines import cut_middle, padded, spread
from ciwatch.ui.widgets.rows import Row, RowsView
from ciwatch.wording import failures
from ciwatch.wording.blame import blame_label
from ciwatch.wording.marks import Span

_WHERE_FROM = 56
_NAMES_WEIGHED = 100
_WORD = re.compile(r"(?:[^\W_]|[.+])+")


def _label(cause: Cause, board: Board) -> Span:
    if any(cause is each for each in board.queue_causes):
        return "queue", "failed strong"
    if not cause.is_failure:
        return "follows" if cause.consequence else "cancelled", "muted"
    if cause.judgement.worst.loading:
        return "…", "muted"
    if not board.snapshot.subject.pull and cause.blame is Blame.UNKNOWN:
        return "failed", "failed"
    return blame_label(cause.blame, board.snapshot)


def _where(cause: Cause, board: Board, width: int) -> str:
    """Say which jobs have the cause. A long name first loses the words that other failed jobs have too."""
    text, room = failures.reach(cause.job_views, board, width // 3), width // 4
    if len(cause.job_views) > 1 or len(text) <= room:
        return text
    others = [
        set(_WORD.findall(each.job_views[0].job.name)) for each in board.causes[:50] if each is not cause
    ]
    every = [set(_WORD.findall(name)) for group in board.groups for name in group.names[:_NAMES_WEIGHED]]
    words = list(dict.fromkeys(_WORD.findall(text)))
    by_sharing = sorted(
        words, key=lambda word: [-sum(word in name for name in each) for each in (others, every)]
    )
    for word in by_sharing[:-1]:
        if len(" ".join(words)) < room:
            break
        words.remove(word)
    return cut_middle("…" + " ".join(words), room)


def cause_spans(cause: Cause, board: Board, width: int) -> list[Span]:
    label, role = _label(cause, board)
    label_width = max([7, *(len(_label(each, board)[0]) for each in board.causes[:50])])
    label_width += 2 if width >= _WHERE_FROM else 1
    where = f" {_where(cause, board, width)}" if width >= _WHERE_FROM else ""
    headline = failures.tightened(failures.brief(cause.finding), width - label_width - len(where) - 1)
    left = [(padded(label, label_width), role), (headline, "muted" if cause.consequence else "")]
    return spread(left, [(where, "muted")] if where else [], width)


class PinnedCauses(RowsView[Cause]):
    """The causes above the grid. Its cursor is on the cause of the job under the grid's cursor."""

    def __init__(self, state: ViewState) -> None:
        super().__init__(self._rows)
        self._state = state

    @property
    def causes(self) -> list[Cause]:
        board = self._state.board
        return [cause for cause in (*board.queue_causes, *board.causes) if cause.is_failure]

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
        board, causes = self._state.board, self.causes
        lines = self.room.height
        # The list scrolls while it has the focus. Otherwise its last line says what is out of sight.
        is_cut = len(causes) > lines > 1 and not self._is_focused
        for cause in causes[: lines - 1] if is_cut else causes:
            yield Row(partial(cause_spans, cause, board, width), cause.job_views[0].key, cause)
        if is_cut:
            yield Row([(f"and {len(causes) - lines + 1:,} more causes; press 2 for all", "muted")])
