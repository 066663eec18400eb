"""The commit screen's header, with the verdict and the next step, and the notices at its foot."""

import re

from textual.binding import Binding

from ciwatch.checks.groups import JobGroup
from ciwatch.model.state import ENDED, State
from ciwatch.triage.forecast import forecast
from ciwatch.triage.next_step import Action, Situation, next_step
from ciwatch.ui import keys
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.lines import cut, meter, spread, width_of, wrap
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.wording import summary
from ciwatch.wording.failures import tightened
from ciwatch.wording.grid import count_glyphs
from ciwatch.wording.marks import Span, ago, rough_duration
from ciwatch.wording.next_step import step_lead, step_role, step_text

_NOTICE_LINES = 3
# It sets the notices off from the pane above them, also without colour.
_NOTICE_EDGE = "▌"
_METER_WIDTH = 18
# The tabs and the keys.
_LINES_BELOW = 2
_CAUSES_KEPT = 4


class Header(Banner):
    """The lines above the tabs. Their number is fixed, so that nothing below them moves."""

    def __init__(self) -> None:
        super().__init__()
        self.notices = Banner()
        self.notices.set_lines([])
        self.notice_count = 0
        self.earlier_push: JobGroup | None = None

    def show(self, state: ViewState, *, simulated: bool, held: str, key: Binding | None) -> None:
        """Draw the header and the notices. `key` is the one that makes the next step."""
        width = (self.size.width or self.app.size.width) - 2
        self.earlier_push = state.earlier_push
        if self.earlier_push:
            lines, notices = _of_earlier_push(self.earlier_push, state), []
        else:
            step, rest_of_step = _next_step(state, width, key)
            lines = [_verdict(state, width), *step]
            notices = [*rest_of_step, *summary.notices(state.board, state.now)]
        notices += [(f"To be re-run when it ends: {held}.", "accent")] if held else []
        height = self.app.size.height
        causes = min(sum(cause.is_failure for cause in state.board.causes), _CAUSES_KEPT)
        # In the smallest panes, a cause is worth more than the step.
        lines = [_title(state, width, simulated), *lines][: max(height - _LINES_BELOW - causes, 2)]
        self.set_lines([([(" ", ""), *line], "") for line in lines])
        notice_lines = _notice_lines(notices, width, height - len(lines) - _LINES_BELOW - causes)
        self.notices.set_lines([([(_NOTICE_EDGE, line[0][1]), *line], "bar") for line in notice_lines])
        self.notice_count = len(notice_lines)


def _of_earlier_push(group: JobGroup, state: ViewState) -> list[list[Span]]:
    counts = count_glyphs(group.job_views, state.board.fetched, state.now)
    latest = state.board.snapshot.subject.sha[:7]
    return [
        [("An earlier push  ", "warning strong"), *counts],
        [(f"esc returns to the latest, {latest}", "muted")],
    ]


def _title(state: ViewState, width: int, simulated: bool) -> list[Span]:
    snapshot = state.board.snapshot
    left = [(summary.subject_name(snapshot.subject), "strong")]
    if status := summary.pull_status(snapshot):
        left.append((f"  {status}", "warning"))
    left.append((f"  {summary.subject_title(snapshot)}", ""))
    right = [("simulated", "warning"), (" · ", "faint")] if simulated else []
    earlier = state.earlier_push.run if state.earlier_push else None
    right.append((earlier.sha[:7], "warning") if earlier else (snapshot.subject.sha[:7], "muted"))
    if snapshot.checked_at and width >= 76:
        right += [(" · ", "faint"), (f"checked {ago(state.now - snapshot.checked_at)}", "muted")]
    return spread(left, right, width)


def _verdict(state: ViewState, width: int) -> list[Span]:
    board = state.board
    left = summary.verdict_line(board)
    if not board.snapshot.polls and not board.snapshot.remembered_at:
        left.append((" · loading", "muted"))
    estimate = _estimate(state) if board.active else []
    if width_of(left) + width_of(estimate) >= width and board.counts:
        marks = [left[0], ("  ", ""), *count_glyphs(board.job_views(), board.fetched, state.now)]
        in_words = summary.failures_in_words(board)
        shorter = (
            re.sub(r" of [\d,]+ jobs?|, [\d,]+ unknown", "", in_words) if "this PR" in in_words else in_words
        )
        failed = (
            [left[0], ("  ", ""), (text, "")] for text in (in_words, shorter) if board.counts[State.FAILED]
        )
        left = next((each for each in failed if width_of(each) <= width), marks)
    room = min(_METER_WIDTH, width - width_of(left) - width_of(estimate) - 4)
    if board.active and room >= 6:
        ended = sum(count for each, count in board.counts.items() if each in ENDED)
        done = ended / max(board.counts.total(), 1)
        estimate = [*meter(done, room, "accent"), *([("  ", ""), *estimate] if estimate else [])]
    return spread(left, estimate if width_of(left) + width_of(estimate) < width else [], width)


def _next_step(state: ViewState, width: int, key: Binding | None) -> tuple[list[list[Span]], list[Span]]:
    """Return the step's line, and a notice with its whole text if that is cut and shown nowhere else."""
    step = next_step(state.board)
    if step.situation is Situation.NO_PULL_REQUEST:
        return [], []
    lead, role = step_lead(step), step_role(step)
    right = [(keys.shown(key)[0], "accent strong"), (f" {key.description}", "muted")] if key else []
    text = step_text(state.board, state.now)
    room = width - len(lead) - (width_of(right) + 2 if right else 0)
    is_only_here = step.action in (Action.CONFIGURE, Action.MERGE, Action.REVIEW, Action.UPDATE_BRANCH)
    line = spread([(lead, "strong"), (tightened(text, room), role)], right, width)
    return [line], [(lead + text, role)] if is_only_here and len(text) > room else []


def _estimate(state: ViewState) -> list[Span]:
    outlook = forecast(state.board, state.now)
    if outlook is None:
        return []
    if outlook.seconds < 1:
        return [] if outlook.partial else [("past the usual time", "muted")]
    return [(f"{'at least' if outlook.partial else 'about'} {rough_duration(outlook.seconds)} left", "muted")]


def _notice_lines(notices: list[Span], width: int, room: int) -> list[list[Span]]:
    """Fit the notices into `room` lines. One that says the screen is stale is always kept."""
    wrapped = [[(line, role)] for text, role in notices for line in wrap(text, width)]
    if len(wrapped) <= min(_NOTICE_LINES, room):
        return wrapped
    kept = [each for at, each in enumerate(notices) if at < room or each[1] == "failed"]
    return [[(cut(text, width), role)] for text, role in kept]
