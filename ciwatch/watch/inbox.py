"""Many pull requests on one budget: a list says which have changed, and only those are polled."""

import asyncio
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from typing import Self

from ciwatch.checks.confirmation import awaits_merge_state, unconfirmed_reasons
from ciwatch.fetch.interest import INBOX_ROW, SCREEN, Subscription
from ciwatch.fetch.merging import ListedFacts
from ciwatch.github.cache import ANY_REPOSITORY
from ciwatch.github.client import Client
from ciwatch.github.pulls import Listed, PullList, PullReader
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, TransientError, UsageError
from ciwatch.model.state import Verdict
from ciwatch.model.subject import Repository, Subject
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher

PAUSE = 40.0
_POLLS_AT_ONCE = 6
_ROUNDS_AFTER_A_DISPUTE = 8
# In case the list has missed a change.
_LONGEST_REST = 1800.0
# Left for the pull request that is open.
_RESERVE = 60
_SHORT_OF_QUOTA = "not checked, to spare the quota"

Key = tuple[str, int]


class Entry(Value):
    """A row as it stands. With no board, it has not been read, or what was read is out of date."""

    listed: Listed
    board: Board | None
    trouble: str = ""
    remembered: Board | None = None

    @property
    def verdict(self) -> Verdict:
        return self.board.verdict if self.board else Verdict.PENDING


def _signs(listed: Listed) -> tuple[object, ...]:
    """A new rule changes no check, and shows only in whether GitHub would merge."""
    pull = listed.facts.pull
    return listed.checks_fingerprint, pull.merge_status, pull.base_branch


@dataclass(eq=False)
class _Row:
    listed: Listed
    watch: Watch
    following: asyncio.Task[None] = field(init=False)
    # What the list said when it was last polled, and when that was.
    polled: Listed | None = None
    polled_at: float = 0.0
    # GitHub's other answers may lag behind a change in the list, so the row is polled for some more rounds.
    extra_rounds: int = 0
    trouble: str = ""

    @property
    def is_outdated(self) -> bool:
        return not self.watch.is_open and (self.polled is None or _signs(self.polled) != _signs(self.listed))

    def entry(self) -> Entry:
        board = self.watch.board
        is_current = board.snapshot.polls and (
            self.watch.is_open or board.snapshot.subject.sha == self.listed.facts.pull.sha
        )
        # For the moment between a change and its poll, a red or running row may stay as it was.
        has_lost_its_pass = (
            board.snapshot.is_expired and board.verdict is Verdict.PENDING and not board.active
        )
        is_doubtful = self.trouble or has_lost_its_pass
        trouble = self.trouble or next(map(str, board.snapshot.failing.values()), "")
        return Entry(
            self.listed,
            board if is_current and not is_doubtful else None,
            trouble,
            board if board.snapshot.remembered_at else None,
        )


class Inbox:
    """With a repository, all of its pull requests. With none, the user's own and those that await them."""

    def __init__(self, watcher: Watcher, repository: Repository | None, *, warm: bool = False) -> None:
        """One that is `warm` starts with what it remembers."""
        self.repository = repository
        self.is_remembered = False
        self._warm = warm
        self.in_view: Collection[Key] = ()
        self.checked_at: float | None = None
        self.trouble = ""
        self.rounds = 0
        self._watcher = watcher
        self._reader = PullReader(Client(watcher.session))
        self._list = PullList()
        self._rows: dict[Key, _Row] = {}
        self._changed = asyncio.Event()
        self._woken = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    async def start(self) -> Self:
        """Raises if there is no first list. The rows are read afterwards."""
        seen = (
            self._watcher.session.token_cache.get(("inbox", self.repository), tuple[PullList, float])
            if self._warm
            else None
        )
        if seen:
            (self._list, self.checked_at), self.is_remembered = seen, True
            self._rows = {each.key: self._new_row(each) for each in self._list.listed}
        else:
            await self._read_list()
        self._running = asyncio.create_task(self._run())
        self._running.add_done_callback(lambda _: self._publish())
        return self

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        await asyncio.gather(*map(self._close_row, self._rows.values()))

    def now(self) -> float:
        return self._watcher.session.quota.now()

    @property
    def notices(self) -> tuple[str, ...]:
        return self._list.notices

    def entries(self) -> list[Entry]:
        return [row.entry() for row in self._rows.values()]

    @property
    def watches(self) -> list[Watch]:
        return [row.watch for row in self._rows.values()]

    @property
    def is_settled(self) -> bool:
        return bool(self.rounds) and not any(watch.is_looking_up() for watch in self.watches)

    async def changes(self) -> AsyncIterator[None]:
        """Now, and after each change. A slow reader skips some."""
        while True:
            changed = self._changed
            for task in (self._running, *(row.following for row in self._rows.values())):
                if task and task.done() and not task.cancelled():
                    task.result()
            yield
            await changed.wait()

    async def refresh(self) -> None:
        """The user asks for it, perhaps having logged in again."""
        if self.trouble:
            await self._watcher.session.renew_token()
        for row in self._rows.values():
            row.polled_at = -_LONGEST_REST
        self._watcher.session.retry_refused_token()
        self._woken.set()

    def open(self, key: Key) -> Watch:
        """With what is known already. It polls by itself until it is handed back."""
        row = self._rows.get(key)
        if row is None:
            raise UsageError("That pull request has just left the list.")
        if row.following.done():
            raise TransientError(row.trouble)
        row.watch.want(self, SCREEN)
        row.watch.set_open(True)
        return row.watch

    def hand_back(self, watch: Watch) -> None:
        watch.set_open(False)
        for row in self._rows.values():
            if row.watch is watch:
                if row.is_outdated:
                    watch.expire()
                    self._woken.set()
                # The list may be older than what the watch has seen for itself.
                watch.want(self, Subscription())

    def _publish(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def _run(self) -> None:
        clock = self._watcher.clock
        while self.is_remembered:
            await self._try_list()
            if self.trouble:
                await clock.wait(self._woken, PAUSE / 4)
                self._woken.clear()
        while True:
            began = clock.monotonic()
            await self._poll_rows()
            self.rounds += 1
            self._publish()
            await clock.wait(self._woken, max(PAUSE - (clock.monotonic() - began), PAUSE / 4))
            self._woken.clear()
            await self._try_list()

    async def _try_list(self) -> None:
        try:
            await self._read_list()
        except CiwatchError as error:
            if self.is_remembered and isinstance(error, AuthError | NotFoundError):
                # Without the cache, the start would have ended here with nothing shown.
                raise
            self.trouble = str(error)
            # A review may come meanwhile, so nothing is ready on the strength of an old list.
            for row in (
                each for each in self._rows.values() if not each.watch.is_open and not self.is_remembered
            ):
                facts = row.listed.facts
                row.watch.want(
                    self,
                    Subscription((ListedFacts(replace(facts, pull=replace(facts.pull, merge_status=""))),)),
                )
            self._publish()

    async def _read_list(self) -> None:
        reader, repository, token_cache = self._reader, self.repository, self._watcher.session.token_cache
        self._list = await (reader.of_repository(repository) if repository else reader.own())
        self.checked_at, self.trouble = self.now(), ""
        token_cache.put(("inbox", repository), (self._list, self.checked_at), ANY_REPOSITORY)
        was_remembered, self.is_remembered = self.is_remembered, False
        listed = {each.key: each for each in self._list.listed}
        for key, row in list(self._rows.items()):
            is_in_use = row.watch.is_open or row.watch.dispatcher.has_reruns_to_come
            is_over = key not in listed or (
                was_remembered and listed[key].facts.pull != row.listed.facts.pull
            )
            if not is_in_use and (is_over or (row.following.done() and self._is_rested(row))):
                await self._close_row(self._rows.pop(key))
        for key, each in listed.items():
            row = self._rows[key] = self._rows.get(key) or self._new_row(each)
            row.listed = each
            row.watch.listed_counts = {each.facts.pull.sha: each.counts}
            if not row.watch.is_open:
                row.watch.want(self, Subscription((ListedFacts(each.facts),)))
                if row.is_outdated:
                    row.watch.expire()
                elif each.checks_fingerprint is not None and not row.trouble:
                    row.watch.confirm_unchanged()
        self._publish()

    def _new_row(self, listed: Listed) -> _Row:
        pull = listed.facts.pull
        repository = Repository(self._watcher.host, *pull.base_repository.split("/", 1))
        row = _Row(
            listed, self._watcher.behind(Subject(repository, pull.sha, pull), INBOX_ROW, warm=self._warm)
        )
        row.following = asyncio.create_task(self._follow(row))
        row.following.add_done_callback(lambda _: self._publish())
        return row

    async def _follow(self, row: _Row) -> None:
        try:
            async for _ in row.watch.boards():
                self._publish()
        except CiwatchError as error:
            row.trouble = str(error)

    async def _close_row(self, row: _Row) -> None:
        row.following.cancel()
        await row.watch.close()

    def _is_rested(self, row: _Row) -> bool:
        return self._watcher.clock.monotonic() - row.polled_at >= _LONGEST_REST

    def _is_due(self, row: _Row) -> bool:
        if row.watch.is_open or row.following.done():
            return False
        board = row.watch.board
        is_unsettled = (
            board.active
            or row.extra_rounds
            or any(unconfirmed_reasons(board.snapshot))
            or row.watch.dispatcher.has_reruns_to_come
        )
        is_untold = (
            row.listed.checks_fingerprint is None
            or self.trouble
            or row.listed.facts.queue_position is not None
        )
        return bool(row.is_outdated or is_unsettled or is_untold or self._is_rested(row))

    async def _poll_rows(self) -> None:
        due = [row for row in self._rows.values() if self._is_due(row)]

        async def work() -> None:
            while due:
                row = min(due, key=lambda each: (each.listed.key not in self.in_view, not each.is_outdated))
                due.remove(row)
                await self._poll(row)
                self._publish()

        await asyncio.gather(*(work() for _ in range(_POLLS_AT_ONCE)))

    async def _poll(self, row: _Row) -> None:
        row.trouble = _SHORT_OF_QUOTA if self._watcher.session.quota.spendable() < _RESERVE else ""
        if row.trouble:
            row.watch.expire()
            return
        listed, watch = row.listed, row.watch
        known, said = watch.board.snapshot.subject.pull, listed.facts.pull
        # Only the pull request's own page names the base of a stack, whose rules are those that count.
        is_stacked = row.polled is None and said.base_branch != said.default_branch
        has_changed = known and (known.mergeable, known.base_branch) != (said.mergeable, said.base_branch)
        may_have_new_rules = row.polled and (
            row.polled.facts.pull.merge_status != said.merge_status or self._is_rested(row)
        )
        await watch.poll(with_pull=bool(is_stacked or has_changed or may_have_new_rules))
        snapshot = watch.board.snapshot
        is_unconfirmed = snapshot.loading or snapshot.failing or awaits_merge_state(snapshot)
        if is_unconfirmed and not row.following.done():
            await watch.poll()
        row.extra_rounds = max(row.extra_rounds - 1, 0)
        if row.polled is not None and _signs(row.polled) != _signs(listed):
            # The rollup keeps superseded failures, so its red check may or may not be one that was seen.
            is_disputed = listed.counts.red and watch.board.verdict is Verdict.PASSED
            row.extra_rounds = _ROUNDS_AFTER_A_DISPUTE if is_disputed else 1
        row.polled, row.polled_at = listed, self._watcher.clock.monotonic()
