"""What the user has chosen to see of a board: the cursor, filters, folds and attempts."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import field

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import ExcerptOf
from ciwatch.model.runs import Run
from ciwatch.model.state import GREEN, State
from ciwatch.triage.board import Board, earlier_version, versions
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import slow_jobs
from ciwatch.ui.filtering import TextFilter, has_words

_FOLDED_AWAY = 10**9


class Narrowing(StrEnum):
    """The choice of jobs to show, by their state."""

    ALL = "all"
    NOT_GREEN = "not green"
    REQUIRED = "required"


def heading_of(group: str) -> JobKey:
    """Return the key of a group's heading, which the cursor can be on as well as on its jobs."""
    return JobKey(group, "", -1)


def _causes_are_loaded(board: Board) -> bool:
    is_loading = any(cause.finding.loading or cause.is_being_judged for cause in board.causes)
    logs = (ExcerptOf(each.executed_job.id) for cause in board.causes for each in cause.job_views)
    return bool(board.snapshot.polls and not is_loading and any(map(board.fetched.get, logs)))


class ViewState(TextFilter):
    """The latest board and the user's choices about it, which the commit's tabs share."""

    board: Board
    now: float
    # The cursor may name a job that is not listed just now, as after a push, and finds it when it comes.
    cursor: JobKey | None = None
    # After the user's first key, only the user moves the cursor or folds anything.
    touched: bool = False
    has_moved_cursor: bool = False
    narrowing: Narrowing = Narrowing.ALL
    folded: set[str] = field(default_factory=set)
    marked: frozenset[JobKey] = frozenset()
    # By group: the earlier run and attempt that stands in its place.
    viewing: dict[str, tuple[Run, int]] = field(default_factory=dict)
    groups: tuple[JobGroup, ...] = ()
    # The failures that are listed above the grid.
    causes: tuple[Cause, ...] = ()
    _has_settled: bool = False

    def update(self, board: Board, now: float) -> None:
        before = {group.key: group.run for group in self.board.groups}
        self.board, self.now = board, now
        for group in board.groups:
            was = before.get(group.key)
            # An earlier attempt must not hide a new attempt or commit.
            if group.run and not (was and (was.id, was.attempt) == (group.run.id, group.run.attempt)):
                self.viewing.pop(group.key, None)
        self.groups = tuple(self._version_shown(group) for group in board.groups)
        if earlier := self.earlier_push:
            # The other workflows are of the latest push, and must not pass for this one's.
            self.groups = (earlier,)
        self.causes = () if earlier else self._causes_in_order()
        if not self.touched:
            self._place_cursor()

    def _causes_in_order(self) -> tuple[Cause, ...]:
        """Return the causes by their blame. Until each has one they keep their rows, to move only once."""
        causes = [cause for cause in (*self.board.queue_causes, *self.board.causes) if cause.is_failure]
        if any(cause.shown_blame is None for cause in causes):
            read = (cause for cause in self.causes if not cause.finding.unread)
            rows = {each.key: row for row, cause in enumerate(read) for each in cause.job_views}
            causes.sort(
                key=lambda cause: (
                    cause.finding.unread,
                    min(rows.get(each.key, len(rows)) for each in cause.job_views),
                )
            )
        return tuple(causes)

    @property
    def awaits_blame(self) -> bool:
        return any(cause.shown_blame is None for cause in self.causes)

    def _version_shown(self, group: JobGroup) -> JobGroup:
        chosen = self.viewing.get(group.key)
        return (earlier_version(self.board, group, *chosen) if chosen else None) or group

    @property
    def earlier_push(self) -> JobGroup | None:
        """The run of an earlier push that is shown in place of the commit, if there is one."""
        sha = self.board.snapshot.subject.sha
        viewed = (group for group in self.groups if group.key in self.viewing)
        return next((group for group in viewed if group.run and group.run.sha != sha), None)

    def _place_cursor(self) -> None:
        """Put the cursor on the job that the target names, or on the first failure, or on other news."""
        board = self.board
        if named := self._job_of_target():
            self.cursor = named
            return
        # Once it is on a failure that has been read and not excused, a later one does not pull it away.
        stays = self._has_settled and self._is_on_unexcused_failure()
        self._has_settled = stays or _causes_are_loaded(board)
        news = self._held_up()
        if board.causes and (board.causes[0].is_failure or not news):
            if not stays:
                first = self.causes[0] if self.awaits_blame else board.causes[0]
                self.cursor = first.job_views[0].key
        elif news:
            self.cursor = self.cursor if self.cursor in news else news[0]
        elif not (self.cursor and board.job_view(self.cursor) and board.active):
            self.cursor = None

    def _held_up(self) -> list[JobKey]:
        """Return the jobs that wait for approval, the checks that are missing, and the overdue jobs."""
        board = self.board
        job_views = list(board.job_views())
        unstarted = {each.name for each in board.unstarted}
        is_quiet = bool(board.snapshot.polls) and not board.active
        blocked = (each for each in job_views if each.state is State.BLOCKED)
        missing = (
            each
            for each in job_views
            if (each.state is State.EXPECTED and is_quiet)
            or (each.state in (State.EXPECTED, State.QUEUED) and each.job.name in unstarted)
        )
        slow = (each.job_view for each in slow_jobs(board, self.now))
        return [
            each.key
            for each in (*blocked, *missing, *slow)
            if not each.job.ended or each.state is State.BLOCKED
        ]

    def _job_of_target(self) -> JobKey | None:
        job_id = self.board.snapshot.subject.job_id
        if not job_id:
            return None
        for job_view in (each for group in self.groups for each in group.job_views):
            if any(
                job and job.id == job_id for job in (job_view.job, job_view.original, job_view.failed_before)
            ):
                return job_view.key
        return None

    def _is_on_unexcused_failure(self) -> bool:
        cause = self.board.cause_of.get(self.cursor) if self.cursor else None
        return bool(cause and cause.is_failure and cause.job_views[0].run and not cause.blame.is_excuse)

    def group(self, key: str) -> JobGroup | None:
        return next((group for group in self.groups if group.key == key), None)

    def job_view(self, key: JobKey | None) -> JobView | None:
        group = self.group(key.group) if key else None
        return group.job_view(key) if group and key else None

    @property
    def shows_summary(self) -> bool:
        """Whether the pull request is green and no job has been picked, so its summary is of more use."""
        board = self.board
        is_green = bool(board.counts) and board.counts.keys() <= GREEN and not board.active
        has_picked = (
            self.has_moved_cursor or self.is_filtered or self.viewing or board.snapshot.subject.job_id
        )
        return is_green and board.merging is not None and not has_picked

    @property
    def is_filtered(self) -> bool:
        return bool(self.words.strip()) or self.narrowing is not Narrowing.ALL

    def admits(self, job_view: JobView) -> bool:
        if self.narrowing is Narrowing.NOT_GREEN and job_view.state in GREEN:
            return False
        if self.narrowing is Narrowing.REQUIRED and not job_view.required:
            return False
        workflow = job_view.run.workflow if job_view.run else ""
        return not self.words or has_words(f"{workflow} {job_view.job.name}", self.words)

    def go_to(self, key: JobKey) -> None:
        """Put the cursor on the job, and undo any filter, fold or earlier attempt that hides it."""
        if self.earlier_push:
            self.viewing.clear()
        self.viewing.pop(key.group, None)
        self.update(self.board, self.now)
        if (job_view := self.job_view(key)) and not self.admits(job_view):
            self.words, self.narrowing = "", Narrowing.ALL
        self.cursor, self.has_moved_cursor = key, True
        self.folded.discard(key.group)

    def failures(self) -> list[JobKey]:
        """Return the jobs that `n` visits: the failed or else the cancelled, and those that are held up."""
        job_views = [each for group in self.board.groups for each in group.job_views if self.admits(each)]
        has_failed = any(each.state is State.FAILED for each in job_views)
        states = (State.FAILED,) if has_failed else (State.CANCELLED, State.BLOCKED, State.UNKNOWN)
        held_up = set(self._held_up())
        return [each.key for each in job_views if each.state in states or each.key in held_up]

    def neighbour(self, keys: list[JobKey], direction: int, order: Mapping[Any, int]) -> JobKey:
        """Return the next of the keys from the cursor, wrapping round. `order` ranks those on screen."""
        groups = {group.key: position for position, group in enumerate(self.groups)}

        def place(key: JobKey) -> tuple[int, int, JobKey]:
            return groups.get(key.group, 0), order.get(key, _FOLDED_AWAY), key

        ranked = sorted(keys, key=place, reverse=direction < 0)
        cursor = self.cursor
        if cursor is None:
            return ranked[0]
        here = place(cursor if cursor in order else heading_of(cursor.group))
        ahead = (key for key in ranked if (place(key) > here if direction > 0 else place(key) < here))
        return next(ahead, ranked[0])

    def next_version(self, key: str) -> bool:
        """Step a group back to its next attempt or older run. Return False if it has no other."""
        group = self.board.group(key)
        choices = versions(self.board, group) if group else []
        if len(choices) < 2:
            return False
        identities = [(run.id, attempt) for run, attempt in choices]
        run, attempt = self.viewing.pop(key, choices[0])
        shown = (run.id, attempt)
        at = (identities.index(shown) + 1) % len(choices) if shown in identities else 0
        if at:
            self.viewing[key] = choices[at]
        self.update(self.board, self.now)
        return True
