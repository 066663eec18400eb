"""A cause on one line: whose fault it is, what it is, and where."""

from ciwatch.insight.blame.ruling import Blame
from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.present import failures
from ciwatch.present.marks import Span
from ciwatch.ui.lines import cut_middle, padded, spread

_WHERE_FROM = 56


def _label(cause: Cause, board: Board) -> Span:
    if not cause.is_failure:
        return "follows" if cause.consequence else "cancelled", "muted"
    if cause.judgement.ruling.loading:
        return "…", "muted"
    if not board.snapshot.subject.pull and cause.blame is Blame.UNKNOWN:
        return "failed", "failed"
    return failures.blame_label(cause.blame, board.snapshot)


def cause_spans(cause: Cause, board: Board, width: int) -> list[Span]:
    label, role = _label(cause, board)
    label_width = max(7, *(len(_label(each, board)[0]) for each in board.causes[:50])) + (
        2 if width >= _WHERE_FROM else 1
    )
    left = [
        (padded(label, label_width), role),
        (failures.brief(cause.finding), "muted" if cause.consequence else ""),
    ]
    where = cut_middle(failures.reach(cause.cells, board), width * 28 // 100)
    return spread(left, [(f" {where}", "muted")] if width >= _WHERE_FROM else [], width)
