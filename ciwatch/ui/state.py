"""What the user has chosen to see of a board: the cursor, filters, folds and attempts."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Run
from ciwatch.model.state import GREEN, State
from ciwatch.model.topics import EXCERPTS
from ciwatch.triage.board import Board, earlier_version, versions

_FOLDED_AWAY = 10**9


class Narrowing(StrEnum):
    ALL = "all"
    NOT_GREEN = "not green"
    REQUIRED = "required"


def heading_of(group: str) -> JobKey:
    """The cursor can rest on a group's heading as well as on its jobs."""
    return JobKey(group, "", -1)


def has_words(text: str, words: str) -> bool:
    text = text.casefold()
    return all(word in text for word in words.casefold().split())


class ViewState(Struct):
    board: Board
    now: float
    # It may name a job that is not listed just now, as after a push, and finds it when it comes.
    cursor: JobKey | None = None
    # After the user's first key, only the user moves the cursor or folds anything.
    touched: bool = False
    words: str = ""
    narrowing: Narrowing = Narrowing.ALL
    folded: set[str] = field(default_factory=set)
    marked: frozenset[JobKey] = frozenset()
    # By group: the earlier run and attempt that stands in its place.
    viewing: dict[str, tuple[Run, int]] = field(default_factory=dict)
    groups: tuple[JobGroup, ...] = ()
    _has_settled: bool = False

    def take(self, board: Board, now: float) -> None:
        before = {group.key: group.run for group in self.board.groups}
        self.board, self.now = board, now
        for group in board.groups:
            was = before.get(group.key)
            # A new attempt or commit is news, which history must not cover.
            if group.run and not (was and (was.id, was.attempt) == (group.run.id, group.run.attempt)):
                self.viewing.pop(group.key, None)
        self.groups = tuple(self._version_shown(group) for group in board.groups)
        if not self.touched:
            self._place_cursor()

    def _version_shown(self, group: JobGroup) -> JobGroup:
        chosen = self.viewing.get(group.key)
        return (earlier_version(self.board, group, *chosen) if chosen else None) or group

    def _place_cursor(self) -> None:
        board = self.board
        if job_id := board.snapshot.subject.job_id:
            for job_view in (job_view for group in self.groups for job_view in group.job_views):
                if job_id in (job_view.job.id, job_view.original and job_view.original.id):
                    self.cursor = job_view.key
                    return
        present = board.cause_of.get(self.cursor) if self.cursor else None
        # Once it rests on a failure that has been read and not excused, a later one does not pull it away.
        is_news = present and present.is_failure and present.job_views[0].run and not present.blame.is_excuse
        stays = self._has_settled and is_news
        self._has_settled = bool(
            stays
            or (
                board.snapshot.polls
                and not any(each.finding.loading or each.judgement.ruling.loading for each in board.causes)
                and board.fetched.table(EXCERPTS)
            )
        )
        if board.causes and not stays:
            self.cursor = board.causes[0].job_views[0].key
        elif not board.causes and not (self.cursor and board.job_view(self.cursor) and board.active):
            self.cursor = next(
                (job_view.key for job_view in board.job_views() if job_view.state is State.BLOCKED), None
            )

    def group(self, key: str) -> JobGroup | None:
        return next((group for group in self.groups if group.key == key), None)

    def job_view(self, key: JobKey | None) -> JobView | None:
        group = self.group(key.group) if key else None
        return group.job_view(key) if group and key else None

    @property
    def is_filtered(self) -> bool:
        return bool(self.words.strip()) or self.narrowing is not Narrowing.ALL

    def admits(self, job_view: JobView) -> bool:
        if self.narrowing is Narrowing.NOT_GREEN and job_view.state in GREEN:
            return False
        if self.narrowing is Narrowing.REQUIRED and not job_view.required:
            return False
        return not self.words or has_words(
            f"{job_view.run.workflow if job_view.run else ''} {job_view.job.name}", self.words
        )

    def go_to(self, key: JobKey) -> None:
        """Takes away whatever hides the job."""
        self.viewing.pop(key.group, None)
        self.take(self.board, self.now)
        if (job_view := self.job_view(key)) and not self.admits(job_view):
            self.words, self.narrowing = "", Narrowing.ALL
        self.cursor = key
        self.folded.discard(key.group)

    def failures(self) -> list[JobKey]:
        """What `n` visits. Where nothing has failed, that is whatever else keeps the verdict from green."""
        job_views = [
            job_view for group in self.board.groups for job_view in group.job_views if self.admits(job_view)
        ]
        for states in ((State.FAILED,), (State.CANCELLED, State.BLOCKED, State.UNKNOWN)):
            if keys := [job_view.key for job_view in job_views if job_view.state in states]:
                return keys
        return []

    def neighbour(self, keys: list[JobKey], direction: int, order: Mapping[Any, int]) -> JobKey:
        """The next of the keys from the cursor, going round. `order` places those that are on screen."""
        groups = {group.key: position for position, group in enumerate(self.groups)}

        def place(key: JobKey) -> tuple[int, int, JobKey]:
            return groups.get(key.group, 0), order.get(key, _FOLDED_AWAY), key

        ranked = sorted(keys, key=place, reverse=direction < 0)
        cursor = self.cursor
        if cursor is None:
            return ranked[0]
        here = place(cursor if cursor in order else heading_of(cursor.group))
        return next(
            (key for key in ranked if (place(key) > here if direction > 0 else place(key) < here)), ranked[0]
        )

    def next_version(self, key: str) -> tuple[int, int] | None:
        """Steps a group to its next attempt or older run. Its position and their number, if it has others."""
        group = self.board.group(key)
        choices = versions(self.board, group) if group else []
        if len(choices) < 2:
            return None
        identities = [(run.id, attempt) for run, attempt in choices]
        shown = self.viewing.pop(key, choices[0])
        at = (
            (identities.index((shown[0].id, shown[1])) + 1) % len(choices)
            if (shown[0].id, shown[1]) in identities
            else 0
        )
        if at:
            self.viewing[key] = choices[at]
        self.take(self.board, self.now)
        return at, len(choices)
