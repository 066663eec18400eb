"""Decides when to ring: on the first real failure and when everything has ended, once each."""

from ciwatch.checks.confirmation import unconfirmed_reasons
from ciwatch.github.pulls import Role
from ciwatch.model.state import State, Verdict
from ciwatch.triage.board import Board
from ciwatch.triage.merging import MergeState
from ciwatch.watch.inbox import Entry, Key
from ciwatch.wording.marks import text_of
from ciwatch.wording.summary import subject_name, verdict_line

_RUNS_ARE_LISTED_WITHIN = 30.0
_MERGE_NEWS = {
    MergeState.READY: "is ready to merge",
    MergeState.MERGED: "has been merged",
    MergeState.EJECTED: "was thrown out of the merge queue",
}


class Alerts:
    def __init__(self) -> None:
        self._has_begun = False
        self._sha = ""
        self._told_failure = False
        self._told_end = False
        self._merge_state: MergeState | None = None

    def merge_news(self, board: Board) -> str | None:
        before, merge = self._merge_state, board.merging
        if (
            merge is None
            or merge.state is MergeState.UNKNOWN
            or board.snapshot.failing
            or board.snapshot.loading
        ):
            return None
        if board.snapshot.merge_facts is None and merge.state is not MergeState.MERGED:
            return None
        if (
            merge.state not in _MERGE_NEWS
            and before is MergeState.READY
            and any(unconfirmed_reasons(board.snapshot))
        ):
            # It is only unconfirmed, as after a sleep, so its confirmation will be no news.
            return None
        self._merge_state = merge.state
        words = _MERGE_NEWS.get(merge.state) if before not in (None, merge.state) else None
        return words and f"{subject_name(board.snapshot.subject)} {words}"

    def news(self, board: Board, *, settled: bool, reruns_to_come: bool) -> str | None:
        """`settled` says that no look-up is under way, since one may turn a cancellation into a timeout."""
        snapshot = board.snapshot
        if not snapshot.polls or snapshot.loading or snapshot.failing:
            return None
        if snapshot.subject.sha != self._sha:
            self._sha, self._told_failure, self._told_end = snapshot.subject.sha, False, False
        failures = [cause for cause in board.causes if cause.is_failure]
        ended = not board.active and board.verdict is not Verdict.PENDING
        if ended and self._has_begun and board.verdict is Verdict.PASSED and not self._told_end:
            # One quick workflow can pass before the others of its push are listed.
            started = max((run.started_at or 0 for run in board.runs), default=0)
            ended = (snapshot.checked_at or 0) - started >= _RUNS_ARE_LISTED_WITHIN
        if reruns_to_come:
            # The user has seen these failures, and the run's end between two re-runs is no end.
            self._told_end = False
            return None
        failure_is_new, end_is_new = bool(failures) and not self._told_failure, ended and not self._told_end
        # A re-run takes the failure or the end away, and the next one is news again.
        self._told_failure = bool(failures) or (self._told_failure and bool(board.counts[State.FAILED]))
        self._told_end = ended or (self._told_end and not board.active)
        if not self._has_begun:
            self._has_begun = settled or not board.counts[State.CANCELLED]
            return None
        name = subject_name(snapshot.subject)
        if end_is_new:
            return f"{name}: {text_of(verdict_line(board))}"
        return f"{name}: {failures[0].job_views[0].job.name} failed" if failure_is_new else None


class InboxAlerts:
    """When one of the user's own turns red or ready, or is thrown out of the queue."""

    def __init__(self) -> None:
        self._of_rows: dict[Key, Alerts] = {}
        self._red_at: dict[Key, str] = {}

    def news(self, entries: list[Entry]) -> list[tuple[Key, str]]:
        found = []
        for entry in entries:
            key, board = entry.listed.key, entry.board
            if entry.listed.role is not Role.AUTHOR or board is None or entry.trouble:
                continue
            red_at = board.snapshot.subject.sha if board.verdict is Verdict.FAILED else ""
            if red_at and self._red_at.get(key, red_at) != red_at:
                found.append((key, f"{subject_name(board.snapshot.subject)} has turned red"))
            self._red_at[key] = red_at
            if words := self._of_rows.setdefault(key, Alerts()).merge_news(board):
                found.append((key, words))
        return found
