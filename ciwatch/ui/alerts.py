"""Decides when to alert the user: once on the first real failure, and once when everything has ended."""

from ciwatch.checks.confirmation import unconfirmed_reasons
from ciwatch.github.pulls import PullKey, Role
from ciwatch.model.state import State, Verdict
from ciwatch.triage.board import Board
from ciwatch.triage.merging import MergeState
from ciwatch.watch.inbox_row import InboxEntry
from ciwatch.wording.marks import text_of
from ciwatch.wording.summary import subject_name, verdict_line

_RUNS_ARE_LISTED_WITHIN = 30.0
_MERGE_ALERTS = {
    MergeState.READY: "is ready to merge",
    MergeState.MERGED: "has been merged",
    MergeState.EJECTED: "was thrown out of the merge queue",
}


class Alerts:
    """The alerts of one watch, and which of them have been raised."""

    def __init__(self) -> None:
        self._has_begun = False
        self._sha = ""
        self._alerted_failure = False
        self._alerted_end = False
        self._merge_state: MergeState | None = None

    def merge_news(self, board: Board) -> str | None:
        """Return an alert if the pull request has just become ready, been merged or left the queue."""
        before, merge, snapshot = self._merge_state, board.merging, board.snapshot
        if merge is None or merge.state is MergeState.UNKNOWN or snapshot.failing or snapshot.loading:
            return None
        if snapshot.merge_facts is None and merge.state is not MergeState.MERGED:
            return None
        is_no_longer_ready = before is MergeState.READY and merge.state not in _MERGE_ALERTS
        if is_no_longer_ready and any(unconfirmed_reasons(snapshot)):
            # It is only unconfirmed, as after a sleep, so its confirmation must not alert again.
            return None
        self._merge_state = merge.state
        words = _MERGE_ALERTS.get(merge.state) if before not in (None, merge.state) else None
        return words and f"{subject_name(board.snapshot.subject)} {words}"

    def run_news(self, board: Board, *, settled: bool, reruns_to_come: bool) -> str | None:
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
            # One quick workflow can pass before the others of its push are listed.
            started = max((run.started_at or 0 for run in board.runs), default=0)
            return (board.snapshot.checked_at or 0) - started >= _RUNS_ARE_LISTED_WITHIN
        return True


class InboxAlerts:
    """The alerts for the user's own pull requests: turned red, ready, merged or thrown out of the queue."""

    def __init__(self) -> None:
        self._by_row: dict[PullKey, Alerts] = {}
        self._red_at: dict[PullKey, str] = {}

    def news(self, entries: list[InboxEntry]) -> list[tuple[PullKey, str]]:
        found = []
        for entry in entries:
            key, board = entry.listed.key, entry.board
            if entry.listed.role is not Role.AUTHOR or board is None or entry.error:
                continue
            red_at = board.snapshot.subject.sha if board.verdict is Verdict.FAILED else ""
            if red_at and self._red_at.get(key, red_at) != red_at:
                found.append((key, f"{subject_name(board.snapshot.subject)} has turned red"))
            self._red_at[key] = red_at
            if words := self._by_row.setdefault(key, Alerts()).merge_news(board):
                found.append((key, words))
        return found
