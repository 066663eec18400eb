"""Many pull requests on one budget: a list says which have changed, and only those are polled."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from typing import NamedTuple, Self

from ciwatch.fetch.subscriptions import ESTIMATE, INBOX_ROW, SCREEN
from ciwatch.github.cache import ANY_REPOSITORY
from ciwatch.github.client import Client
from ciwatch.github.pulls import ListedPull, PullKey, PullList, PullReader, Role
from ciwatch.github.retry import retry_pause
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, TransientError, UsageError
from ciwatch.model.subject import Repository, Subject
from ciwatch.watch.inbox_row import LIST_PAUSE, InboxEntry, InboxRow
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher

_POLLS_AT_ONCE = 6
# A stale pass is withdrawn when the list is next tried, so that must not be long.
_LONGEST_RETRY_PAUSE = 30.0
# While GitHub is working out a merge status, the list is read again early, up to so many times in a row.
_EARLY_LISTS = 2


class Place(NamedTuple):
    """Where a row stands in the list: its section, and its rank within that."""

    section: str
    rank: tuple[bool, int]


class Inbox:
    """All of a repository's pull requests, or with none the user's own and those that await their review."""

    def __init__(
        self, watcher: Watcher, repository: Repository | None, *, search: str = "", warm: bool = False
    ) -> None:
        """With `search`, it lists what that finds. If `warm`, it starts with the list that the cache has."""
        self.search = search
        self.seen = watcher.seen
        self.is_read_only = watcher.options.read_only
        # The user's own pull requests that have left the list by being merged.
        self.merged: set[PullKey] = set()
        self.repository = repository
        self.session = watcher.session
        # The list is still the one from the cache.
        self.is_remembered = False
        self.in_view: Collection[PullKey] = ()
        self.checked_at: float | None = None
        self.error = ""
        self.has_polled_all = False
        self._has_estimates = False
        self._warm = warm
        self._watcher = watcher
        self._reader = PullReader(Client(watcher.session))
        self._list = PullList()
        self._rows: dict[PullKey, InboxRow] = {}
        self._places: dict[PullKey, Place] = {}
        self._remembered_places: dict[PullKey, Place] = {}
        self._borrowers: Counter[Watch] = Counter()
        # How many lists in a row have failed, or have had an unknown merge status.
        self._failed_lists = self._incomplete_lists = 0
        self._changed = asyncio.Event()
        self._woken = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    async def start(self) -> Self:
        """Get the first list, or raise its error, and start polling the rows."""
        cached = (
            self.session.token_cache.get(self._key("inbox"), tuple[PullList, float]) if self._warm else None
        )
        if cached:
            (self._list, self.checked_at), self.is_remembered = cached, True
            self._rows = {each.key: self._new_row(each) for each in self._list.listed}
            self._remembered_places = dict(
                self.session.token_cache.get(self._key("places"), list[tuple[PullKey, Place]]) or ()
            )
        else:
            await self._read_list()
        self._running = asyncio.create_task(self._run())
        self._running.add_done_callback(lambda _: self._publish())
        return self

    def _key(self, what: str) -> tuple[str, Repository | None, str]:
        return what, self.repository, self.search

    def take_place(self, key: PullKey, present: Place, *, is_known: bool) -> Place:
        """Return and keep where to show a row. At a warm start it stays put until its place is known."""
        if key in self._remembered_places and (is_known or self._has_estimates):
            del self._remembered_places[key]
        self._places[key] = self._remembered_places.get(key, present)
        return self._places[key]

    async def close(self) -> None:
        places = [(key, place) for key, place in self._places.items() if key in self._rows]
        self.session.token_cache.put(self._key("places"), places, ANY_REPOSITORY)
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        await asyncio.gather(*(row.close() for row in self._rows.values()))

    @property
    def notices(self) -> tuple[str, ...]:
        return self._list.notices

    def entries(self) -> list[InboxEntry]:
        return [row.entry() for row in self._rows.values()]

    @property
    def watches(self) -> list[Watch]:
        return [row.watch for row in self._rows.values()]

    @property
    def is_settled(self) -> bool:
        """Whether every row has been read, with all that is fetched for it."""
        return self._has_estimates and not (self._is_fetching or self._awaits_merge_status)

    @property
    def _is_fetching(self) -> bool:
        return any(watch.is_fetching() for watch in self.watches)

    @property
    def _awaits_merge_status(self) -> bool:
        return 0 < self._incomplete_lists <= _EARLY_LISTS and not self.error

    async def changes(self) -> AsyncIterator[None]:
        """Yield now, and after each change. A slow reader skips some."""
        while True:
            changed = self._changed
            for task in (self._running, *(row.following for row in self._rows.values())):
                if task and task.done() and not task.cancelled():
                    task.result()
            yield
            await changed.wait()

    async def refresh(self) -> None:
        """Read the list and every row again, because the user asks for it and may have logged in again."""
        if self.error:
            await self.session.renew_token()
        for row in self._rows.values():
            row.polled_at = -math.inf
        self.session.retry_refused_token()
        self._woken.set()

    def open(self, key: PullKey) -> Watch:
        """Return a row's watch, which polls by itself until it is handed back."""
        row = self._rows.get(key)
        if row is None:
            raise UsageError("That pull request has just left the list.")
        if row.following.done():
            raise TransientError(str(row.error))
        self._borrowers[row.watch] += 1
        row.watch.subscribe(self, SCREEN)
        row.watch.open()
        return row.watch

    def watch_of(self, key: PullKey) -> Watch:
        return self._rows[key].watch

    def hand_back(self, watch: Watch) -> None:
        """Take back a watch that `open` has returned. A screen and a write may each have it."""
        self._borrowers -= Counter([watch])
        if self._borrowers[watch]:
            return
        watch.move_to_background()
        watch.subscribe(self, None)
        self._publish()
        for row in self._rows.values():
            if row.watch is watch and row.is_outdated:
                row.expire()
                self._woken.set()
            elif row.watch is watch and row.is_ahead_of_list:
                self._woken.set()

    def _publish(self) -> None:
        if not self._has_estimates:
            self._add_estimates()
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def _run(self) -> None:
        clock = self.session.clock
        if self.is_remembered:
            await self._try_list()
        while True:
            began = clock.monotonic()
            if not self.is_remembered:
                await self._poll_rows(until=began + LIST_PAUSE)
            self._publish()
            await clock.wait(self._woken, self._pause_before_list(clock.monotonic() - began))
            self._woken.clear()
            await self._try_list()

    def _pause_before_list(self, spent: float) -> float:
        if self._failed_lists:
            return min(retry_pause(self.session, self._failed_lists), _LONGEST_RETRY_PAUSE)
        if self._awaits_merge_status:
            return retry_pause(self.session, self._incomplete_lists)
        return max(LIST_PAUSE - spent, LIST_PAUSE / 4)

    async def _try_list(self) -> None:
        try:
            await self._read_list()
        except CiwatchError as error:
            if self.is_remembered and isinstance(error, AuthError | NotFoundError):
                # Without the cache, the start would have ended here with nothing shown.
                raise
            self.error = str(error)
            self._failed_lists += 1
            if not self.is_remembered:
                for row in self._rows.values():
                    row.take_list_error(error)
            self._publish()

    async def _read_list(self) -> None:
        reader, repository, token_cache = self._reader, self.repository, self.session.token_cache
        if self.search:
            self._list = await reader.search(self.search, repository)
        else:
            self._list = await (reader.of_repository(repository) if repository else reader.own())
        self.checked_at, self.error, self._failed_lists = self.session.now(), "", 0
        token_cache.put(self._key("inbox"), (self._list, self.checked_at), ANY_REPOSITORY)
        listed = {each.key: each for each in self._list.listed}
        listed |= {each.key: each for each in await self._reviewed_but_unlisted(listed)}
        is_incomplete = any(each.facts.pull.merge_status == "unknown" for each in listed.values())
        self._incomplete_lists = self._incomplete_lists + 1 if is_incomplete else 0
        was_remembered, self.is_remembered = self.is_remembered, False
        obsolete = [
            row for key, row in self._rows.items() if _is_obsolete(row, listed.get(key), was_remembered)
        ]
        for row in obsolete:
            await self._rows.pop(row.listed.key).close()
        for key, each in listed.items():
            if key not in self._rows:
                self._rows[key] = self._new_row(each)
            self._rows[key].take_listing(each)
        self._publish()
        for row in obsolete:
            if row.listed.role is Role.AUTHOR and row.listed.key not in listed and not was_remembered:
                await self._note_if_merged(row)

    async def _reviewed_but_unlisted(self, listed: Collection[PullKey]) -> list[ListedPull]:
        """Return the open pull requests that left the list because the user has reviewed them here.

        They stay, since the next step may well be the user's merge.
        """
        kept = []
        for key, row in list(self._rows.items()):
            if key not in listed and row.watch.writes.has_reviewed:
                with suppress(CiwatchError):
                    kept.append(
                        await self._reader.reviewed(row.watch.board.snapshot.subject.repository, key[1])
                    )
        return [each for each in kept if each.facts.pull.is_open]

    async def _note_if_merged(self, row: InboxRow) -> None:
        repository = row.watch.board.snapshot.subject.repository
        with suppress(CiwatchError):
            if (await self._reader.merge_facts(repository, row.listed.key[1])).pull.merged:
                self.merged.add(row.listed.key)
                self._publish()

    def _new_row(self, listed: ListedPull) -> InboxRow:
        pull = listed.facts.pull
        repository = Repository(self.session.credentials.host, *pull.base_repository.split("/", 1))
        subject = Subject(repository, pull.sha, pull)
        watch = self._watcher.watch_in_background(subject, INBOX_ROW, warm=self._warm)
        return InboxRow(listed, watch, self._publish)

    async def _poll_rows(self, until: float) -> None:
        """Poll the rows that are due. None starts after `until`, so that the list stays fresh."""
        due = [row for row in self._rows.values() if row.is_due()]

        def urgency(row: InboxRow) -> tuple[bool, bool, float, bool]:
            return (
                row.listed.key not in self.in_view,
                not row.is_outdated,
                row.polled_at,
                not row.listed.counts.red,
            )

        async def work() -> None:
            while due and self.session.clock.monotonic() < until:
                row = min(due, key=urgency)
                due.remove(row)
                await row.poll()
                self._publish()

        await asyncio.gather(*(work() for _ in range(_POLLS_AT_ONCE)))
        self.has_polled_all = self.has_polled_all or not any(row.polled_at == -math.inf for row in due)
        self._add_estimates()

    def _add_estimates(self) -> None:
        """Have the usual durations fetched, once that cannot delay a first poll or a red row's blame."""
        self._has_estimates = self._has_estimates or (self.has_polled_all and not self._is_fetching)
        for watch in self.watches if self._has_estimates else ():
            watch.subscribe(ESTIMATE, ESTIMATE)


def _is_obsolete(row: InboxRow, listed: ListedPull | None, was_remembered: bool) -> bool:
    """Return whether a row should be closed, because it has left the list or needs a new watch."""
    if row.watch.is_open or row.watch.writes.is_busy:
        return False
    if listed is None or (was_remembered and listed.facts.pull != row.listed.facts.pull):
        return True
    return row.following.done() and row.needs_periodic_poll
