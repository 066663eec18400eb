"""One pull request of the inbox: when its watch is polled, and what is shown of it."""

import asyncio
import math
from collections.abc import Callable

from ciwatch.checks.confirmation import awaits_merge_state, unconfirmed_reasons
from ciwatch.github.pulls import ListedPull, Role
from ciwatch.github.session import Stopwatch
from ciwatch.model.errors import CiwatchError, LowQuotaError, RateLimitError, TransientError
from ciwatch.model.state import Verdict
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import CHECKING, Action, NextStep, Situation, Who, has_good_news, next_step
from ciwatch.watch.watch import Watch

LIST_PAUSE = 40.0
# Even an unchanged row is polled after this many seconds, in case the list has missed a change.
_PERIODIC_POLL_PAUSE = 1800.0
# A row that passes while the list shows a red check is polled for this many more rounds.
_ROUNDS_IF_LIST_IS_RED = 8
# A stale pass is withdrawn at the next try of the list after this, so within three minutes.
_STALE_PASS_LASTS = 150.0
# These steps end by the clock, or by what happens outside the pull request's checks and merge status.
_NOT_SHOWN_BY_THE_LIST = (
    Situation.CONVERSATIONS,
    Situation.NOT_REPORTED,
    Situation.BASE_BROKEN,
    Situation.STACK,
)


class InboxEntry(Value):
    """What is shown of a row. It has no board while it is unread, or what was read is out of date."""

    listed: ListedPull
    board: Board | None
    error: str = ""
    # The board from the cache, until the first poll.
    remembered: Board | None = None
    # GitHub cannot be reached, and the board is the last one that was complete.
    is_stale: bool = False

    @property
    def verdict(self) -> Verdict:
        return self.board.verdict if self.board else Verdict.PENDING

    @property
    def step(self) -> NextStep:
        return next_step(self.board) if self.board else CHECKING

    @property
    def needs_you(self) -> bool:
        """Whether the next move is the user's."""
        role, facts, who = self.listed.role, self.listed.facts, self.step.who
        is_asked = self.listed.is_review_asked
        if is_asked and not facts.pull.draft and self.verdict is Verdict.PASSED:
            return True
        if who is Who.MAINTAINER:
            return role is not Role.OTHER and self._may_make_the_move()
        return is_asked if who is Who.REVIEWER else (who, role) == (Who.AUTHOR, Role.AUTHOR)

    def _may_make_the_move(self) -> bool:
        runs = self.board.runs if self.board else ()
        if self.step.action is Action.APPROVE_RUNS and not any(run.awaits_approval for run in runs):
            return any(gate.can_approve for run in runs for gate in run.gates or ())
        # Only the user can change their own token.
        return self.listed.facts.can_write or self.step.situation is Situation.NO_PERMISSION


class InboxRow:
    """A listed pull request with its watch. It calls `on_change` for each new board."""

    def __init__(self, listed: ListedPull, watch: Watch, on_change: Callable[[], None]) -> None:
        self.listed = listed
        self.watch = watch
        self.error: CiwatchError | None = None
        self.polled_at = -math.inf
        self._clock, self._quota = watch.session.clock, watch.session.quota
        # What the list said when the row was last polled.
        self._polled: ListedPull | None = None
        # The merge status as of that poll, which the list may not have known.
        self._polled_status = ""
        # GitHub's other answers may lag behind a change in the list, so the row is polled for more rounds.
        self._extra_rounds = 0
        self._list_error: CiwatchError | None = None
        self._has_polled_without_list = False
        # The last complete board, and how long ago a list or a poll last confirmed it.
        self._complete: Board | None = None
        self._since_confirmed = Stopwatch(watch.session)
        self.following = asyncio.create_task(self._follow(on_change))
        self.following.add_done_callback(lambda _: on_change())

    async def close(self) -> None:
        self.following.cancel()
        await self.watch.close()

    @property
    def is_outdated(self) -> bool:
        """Whether the list shows a change that the row's last poll has not seen."""
        return not self.watch.is_open and self._has_changed(self.listed)

    @property
    def is_ahead_of_list(self) -> bool:
        """Whether its watch has seen a push, a review or a merge that the list has not, as after a write."""
        snapshot = self.watch.board.snapshot
        is_closed = snapshot.subject.pull is not None and not snapshot.subject.pull.is_open
        return is_closed or snapshot.merge_facts != self.listed.facts

    @property
    def needs_periodic_poll(self) -> bool:
        return self._clock.monotonic() - self.polled_at >= _PERIODIC_POLL_PAUSE

    def _has_changed(self, listed: ListedPull) -> bool:
        if self._polled is None:
            return True
        has_new_checks = self._polled.checks_fingerprint != listed.checks_fingerprint
        before, now = self._polled.facts.pull, listed.facts.pull
        has_moved = (before.sha, before.base_branch) != (now.sha, now.base_branch)
        return has_new_checks or has_moved or self._has_new_status(listed)

    def _has_new_status(self, listed: ListedPull) -> bool:
        """Return whether the merge status has changed, which is all that shows of a new rule.

        After each merge to the base, GitHub does not know the status for a moment. That is no change.
        """
        pull = listed.facts.pull
        return not pull.is_merge_status_unknown and pull.merge_status != self._polled_status

    def take_listing(self, listed: ListedPull) -> None:
        """Take what a new list says of the pull request."""
        self.listed, self._list_error, self._has_polled_without_list = listed, None, False
        is_unchanged = not (self.watch.is_open or self.is_outdated or self.error)
        confirms_poll = is_unchanged and listed.checks_fingerprint is not None
        self.watch.take_listing(listed, confirms_poll=confirms_poll)
        if self.is_outdated:
            self.expire()
        elif confirms_poll and not self.watch.board.snapshot.failing:
            self._since_confirmed.reset()

    def take_list_error(self, error: CiwatchError) -> None:
        """Note that the list could not be read. A review may come meanwhile, so the row is not ready."""
        self._list_error = error
        facts = self.listed.facts
        without_status = replace(facts, pull=replace(facts.pull, merge_status=""))
        self.watch.take_listing(replace(self.listed, facts=without_status), confirms_poll=False)

    def expire(self) -> None:
        """Withdraw the row's good news until its next poll."""
        self._complete = None
        self.watch.expire()

    def entry(self) -> InboxEntry:
        board, snapshot = self.watch.board, self.watch.board.snapshot
        error = self.error or next(iter(snapshot.failing.values()), None)
        if stale := self._stale_entry(error):
            return stale
        is_current = snapshot.polls and (
            self.watch.is_open or snapshot.subject.sha == self.listed.facts.pull.sha
        )
        # For the moment between a change and its poll, a red or running row may stay as it was.
        has_lost_its_pass = snapshot.is_expired and board.verdict is Verdict.PENDING and not board.active
        return InboxEntry(
            self.listed,
            board if is_current and not (self.error or has_lost_its_pass) else None,
            str(error or ""),
            board if snapshot.remembered_at else None,
        )

    def _stale_entry(self, poll_error: CiwatchError | None) -> InboxEntry | None:
        """Return the last complete board while GitHub cannot be reached, unless it is a pass and too old."""
        error = poll_error or (None if self._has_polled_without_list else self._list_error)
        board = self._complete
        if board is None or not isinstance(error, TransientError) or isinstance(error, RateLimitError):
            return None
        if self._is_contradicted(board):
            return None
        if has_good_news(board) and self._since_confirmed.elapsed() >= _STALE_PASS_LASTS:
            return InboxEntry(self.listed, None, str(error), is_stale=True)
        return InboxEntry(self.listed, board, str(error), is_stale=True)

    def _is_contradicted(self, complete: Board) -> bool:
        """Return whether the list, or the part of a poll that could be read, has news since this board."""
        listed, known = self.listed.facts.pull, complete.snapshot.subject.pull
        if known is None or (known.sha, known.base_branch) != (listed.sha, listed.base_branch):
            return True
        live = self.watch.board
        return live.counts != complete.counts or live.verdict not in (complete.verdict, Verdict.PENDING)

    async def _follow(self, on_change: Callable[[], None]) -> None:
        try:
            async for board in self.watch.boards():
                snapshot = board.snapshot
                is_complete = snapshot.polls and not (snapshot.failing or snapshot.is_expired)
                if self._complete and self._complete.snapshot.subject.sha != snapshot.subject.sha:
                    self._complete = None
                if is_complete and self._is_new_poll(board):
                    self._since_confirmed.reset()
                    self._has_polled_without_list = self._list_error is not None
                if is_complete and (self._list_error is None or self._has_polled_without_list):
                    self._complete = board
                on_change()
        except CiwatchError as error:
            self.error = error

    def _is_new_poll(self, board: Board) -> bool:
        return self._complete is None or self._complete.snapshot.polls != board.snapshot.polls

    def is_due(self) -> bool:
        """Return whether the row has to be polled in this round."""
        if self.watch.is_open or self.following.done():
            return False
        if self.is_outdated or self.needs_periodic_poll:
            return True
        board, listed = self.watch.board, self.listed
        if self._clock.monotonic() - self.polled_at < LIST_PAUSE / 2 and not board.snapshot.failing:
            # The list is read again sooner after an error, or while a merge status is unknown.
            return False
        is_unsettled = (
            board.active
            or self._extra_rounds
            or any(unconfirmed_reasons(board.snapshot))
            or self.watch.writes.has_reruns_to_come
            or next_step(board).situation in _NOT_SHOWN_BY_THE_LIST
        )
        list_shows_changes = (
            listed.checks_fingerprint is not None
            and self._list_error is None
            and listed.facts.queue_position is None
        )
        return bool(is_unsettled) or not list_shows_changes

    async def poll(self) -> None:
        if not self._quota.allows_background_poll():
            self.error = LowQuotaError("not checked, to spare the quota")
            self.expire()
            return
        self.error = None
        listed = self.listed
        snapshot = await self.watch.poll(with_pull=self._needs_pull())
        is_unconfirmed = snapshot.loading or snapshot.failing or awaits_merge_state(snapshot)
        if is_unconfirmed and not self.following.done():
            snapshot = await self.watch.poll()
        self._extra_rounds = max(self._extra_rounds - 1, 0)
        if self._polled is not None and self._has_changed(listed):
            # The rollup keeps superseded failures, so its red check may or may not be one that was seen.
            only_list_is_red = listed.counts.red and self.watch.board.verdict is Verdict.PASSED
            self._extra_rounds = _ROUNDS_IF_LIST_IS_RED if only_list_is_red else 1
        for pull in filter(None, (snapshot.subject.pull, listed.facts.pull)):
            if not pull.is_merge_status_unknown:
                self._polled_status = pull.merge_status
        self._polled, self.polled_at = listed, self._clock.monotonic()

    def _needs_pull(self) -> bool:
        """Return whether the next poll must read the pull request itself, and its rules."""
        known, listed = self.watch.board.snapshot.subject.pull, self.listed.facts.pull
        if known and (known.mergeable, known.base_branch) != (listed.mergeable, listed.base_branch):
            return True
        if self._polled is None:
            # Only the pull request's own page names the base of a stack, whose rules are those that count.
            return listed.base_branch != listed.default_branch
        return self._has_new_status(self.listed) or self.needs_periodic_poll
