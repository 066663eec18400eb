"""The top of the commit screen: what is watched, the verdict, the next step and notices."""

from textual.binding import Binding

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
_METER_WIDTH = 18
# The title, the verdict, the tabs and the keys.
_FIXED_LINES = 4
_CAUSES_KEPT = 4


class Header(Banner):
    """The lines above the tabs."""

    def show(self, state: ViewState, *, simulated: bool, held: str, key: Binding | None) -> None:
        """Draw the header. `key` is the one that makes the next step."""
        width = (self.size.width or self.app.size.width) - 2
        notices = summary.notices(state.board, state.now)
        notices += [(f"To be re-run when it ends: {held}.", "accent")] if held else []
        causes = min(sum(cause.is_failure for cause in state.board.causes), _CAUSES_KEPT)
        room = self.app.size.height - _FIXED_LINES - causes
        step = _next_step(state, width, key)[: max(room, 0)]
        lines = [
            _title(state, width, simulated),
            _verdict(state, width),
            *step,
            *_notice_lines(notices, width, room - len(step)),
        ]
        self.set_lines([([(" ", ""), *line], "") for line in lines])


def _title(state: ViewState, width: int, simulated: bool) -> list[Span]:
    snapshot = state.board.snapshot
    left = [(summary.subject_name(snapshot.subject), "strong")]
    if status := summary.pull_status(snapshot):
        left.append((f"  {status}", "warning"))
    left.append((f"  {summary.subject_title(snapshot)}", ""))
    right = [("simulated", "warning"), (" · ", "faint")] if simulated else []
    right.append((snapshot.subject.sha[:7], "muted"))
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
        failed = [left[0], ("  ", ""), (summary.failures_in_words(board), "")]
        left = failed if board.counts[State.FAILED] and width_of(failed) <= width else marks
    room = min(_METER_WIDTH, width - width_of(left) - width_of(estimate) - 4)
    if board.active and room >= 6:
        ended = sum(count for each, count in board.counts.items() if each in ENDED)
        done = ended / max(board.counts.total(), 1)
        estimate = [*meter(done, room, "accent"), *([("  ", ""), *estimate] if estimate else [])]
    return spread(left, estimate if width_of(left) + width_of(estimate) < width else [], width)


def _next_step(state: ViewState, width: int, key: Binding | None) -> list[list[Span]]:
    """Return the step's line. A failure's headline is pinned below, so only other texts may wrap."""
    step = next_step(state.board)
    if step.situation is Situation.NO_PULL_REQUEST:
        return []
    lead, role = step_lead(step), step_role(step)
    right = [(keys.shown(key)[0], "accent strong"), (f" {key.description}", "muted")] if key else []
    text = step_text(state.board, state.now)
    room = width - len(lead) - (width_of(right) + 2 if right else 0)
    may_wrap = step.action in (Action.CONFIGURE, Action.MERGE, Action.REVIEW, Action.UPDATE_BRANCH)
    first, *rest = (wrap(text, max(room, 1)) if may_wrap else None) or [tightened(text, room)]
    lines = [spread([(lead, "strong"), (first, role)], right, width)]
    return [*lines, *([[(cut(" ".join(rest), width), role)]] if rest else [])]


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
