"""Decides when to ring: once for each new step, and with no pull request at a failure or the end."""

from ciwatch.github.pulls import PullKey
from ciwatch.model.state import State, Verdict
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import Action, Situation, next_step
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.inbox_row import InboxEntry
from ciwatch.wording.marks import text_of
from ciwatch.wording.next_step import step_alert
from ciwatch.wording.summary import subject_name, verdict_line

_RUNS_ARE_LISTED_WITHIN = 30.0
# While it is one of these, the step that follows is news even if it is the one that came before.
_UNDER_WAY = (Situation.RUNNING, Situation.IN_QUEUE, Situation.AUTO_MERGE, Situation.NOT_REPORTED)


def _has_listed_all_runs(board: Board) -> bool:
    """Return False while one quick workflow may have passed before the others of its push are listed."""
    started = max((run.started_at or 0 for run in board.runs), default=0)
    return (board.snapshot.checked_at or 0) - started >= _RUNS_ARE_LISTED_WITHIN


def _is_confirmed(board: Board) -> bool:
    """Return whether the board's step is worth ringing for, and will not be taken back in a moment."""
    step = next_step(board)
    if step.situation is Situation.CHECKING or board.snapshot.failing:
        return False
    return step.action not in (Action.MERGE, Action.REVIEW) or _has_listed_all_runs(board)


class StepAlerts:
    """The alerts of one open pull request. What was so when it was opened is no news."""

    def __init__(self) -> None:
        self._last: tuple[str, Situation] | None = None

    def news(self, board: Board, now: float, *, settled: bool, reruns_to_come: bool) -> str | None:
        """Return an alert if there is a new step. `settled` says that no fetch is under way."""
        step = next_step(board)
        is_under_way = step.situation in _UNDER_WAY or reruns_to_come
        is_first = self._last is None and step.situation is not Situation.CHECKING
        if not (is_under_way or (settled and (is_first or _is_confirmed(board)))):
            return None
        situation = Situation.RUNNING if is_under_way else step.situation
        before, self._last = self._last, (board.snapshot.subject.sha, situation)
        if is_under_way or before in (None, self._last) or step.situation is Situation.CLOSED:
            return None
        return f"{subject_name(board.snapshot.subject)}: {step_alert(board, now)}"


class RunAlerts:
    """The alerts of a branch, a commit or a run: once at the first real failure, and once at the end."""

    def __init__(self) -> None:
        self._has_begun = False
        self._sha = ""
        self._alerted_failure = False
        self._alerted_end = False

    def news(self, board: Board, now: float, *, settled: bool, reruns_to_come: bool) -> str | None:
        """Return an alert for the first failure or for the end, if either is new.

        `settled` says that no fetch is under way, since one may turn a cancellation into a timeout.
        """
        snapshot = board.snapshot
        if not snapshot.polls or snapshot.loading or snapshot.failing:
            return None
        if snapshot.subject.sha != self._sha:
            self._sha, self._alerted_failure, self._alerted_end = snapshot.subject.sha, False, False
        failures = [cause for cause in board.causes if cause.is_failure]
        ended = self._has_ended(board)
        if reruns_to_come:
            # The user has seen these failures, and the run's end between two re-runs is no end.
            self._alerted_end = False
            return None
        failure_is_new = bool(failures) and not self._alerted_failure
        end_is_new = ended and not self._alerted_end
        # A re-run takes the failure or the end away, so the next one alerts again.
        self._alerted_failure = bool(failures) or (self._alerted_failure and bool(board.counts[State.FAILED]))
        self._alerted_end = ended or (self._alerted_end and not board.active)
        if not self._has_begun:
            self._has_begun = settled or not board.counts[State.CANCELLED]
            return None
        name = subject_name(snapshot.subject)
        if end_is_new:
            return f"{name}: {text_of(verdict_line(board))}"
        return f"{name}: {failures[0].job_views[0].job.name} failed" if failure_is_new else None

    def _has_ended(self, board: Board) -> bool:
        if board.active or board.verdict is Verdict.PENDING:
            return False
        if self._has_begun and board.verdict is Verdict.PASSED and not self._alerted_end:
            return _has_listed_all_runs(board)
        return True


class InboxAlerts:
    """The alerts of an inbox: once when a move becomes the user's, and when one of their own is merged."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        # By row, the commit and the situation in which it last needed the user. None while it did not.
        self._moves: dict[PullKey, tuple[str, Situation | None] | None] = {}
        self._first_listed: set[PullKey] | None = None
        self._merged: set[PullKey] = set()

    def news(self) -> list[tuple[PullKey, str]]:
        inbox, entries = self._inbox, self._inbox.entries()
        if inbox.is_remembered:
            return []
        if self._first_listed is None:
            self._first_listed = {entry.listed.key for entry in entries}
        listed = {entry.listed.key for entry in entries}
        # A row that comes back, as when a review is asked for again, is news.
        self._first_listed &= listed
        self._moves = {key: move for key, move in self._moves.items() if key in listed}
        found = [(entry.listed.key, text) for entry in entries if (text := self._news_of(entry))]
        found += [(key, "has been merged") for key in inbox.merged - self._merged]
        self._merged |= inbox.merged
        return [(key, f"{key[0]} #{key[1]}: {text}") for key, text in found]

    def _news_of(self, entry: InboxEntry) -> str | None:
        key, board = entry.listed.key, entry.board
        if board is None or entry.error or entry.step.situation is Situation.CHECKING:
            return None
        watch = self._inbox.watch_of(key)
        if entry.step.situation is Situation.MERGED:
            # An open row shows its merge itself, before it leaves the list.
            self._merged |= {key} if watch.is_open else set()
            return None
        if entry.needs_you and watch.is_fetching():
            return None
        is_first = key not in self._moves and key in (self._first_listed or ())
        if entry.needs_you and not is_first and not _is_confirmed(board):
            return None
        is_review = entry.listed.is_review_asked and entry.verdict is Verdict.PASSED
        move = (
            (board.snapshot.subject.sha, None if is_review else entry.step.situation)
            if entry.needs_you
            else None
        )
        before, self._moves[key] = self._moves.get(key), move
        if is_first or move in (None, before):
            return None
        return "needs your review" if is_review else step_alert(board, self._inbox.session.now())
