"""Runs look-ups a few at a time, most wanted first, and keeps their answers."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct, field

from ciwatch.fetch.query import AnyQuery, FetchContext, Lifetime, Query
from ciwatch.model.clock import Clock
from ciwatch.model.errors import CiwatchError, TransientError, from_the_system
from ciwatch.model.fetched import FetchResults, K, Lookup, Topic, V

_AT_ONCE = 4
# Two are kept free for what the user is looking at.
_AT_ONCE_IF_ASKED = 6
_RETRY_PAUSES = (2.0, 4.0, 8.0, 16.0, 30.0, 60.0)
# Left for the polls, which matter more.
QUOTA_MARGIN = 12
_SHORT_PAUSE = 5.0
# A board after each of a thousand answers would take quadratic time, so a long backlog is told in batches.
_BATCHES_OF_A_BACKLOG = 16

_Slot = tuple[Topic[Any, Any], Hashable]


class _Entry(Struct, eq=False):
    query: AnyQuery
    lookup: Lookup[Any] = field(default_factory=lambda: Lookup(loading=True))
    # It is fetched again when it is next wanted.
    is_due: bool = False
    failures: int = 0
    fetching: asyncio.Task[None] | None = None
    resting: asyncio.Task[None] | None = None


class LookupQueue:
    def __init__(self, context: FetchContext, clock: Clock, changed: Callable[[], None]) -> None:
        self._means = context
        self._clock = clock
        self._quota = context.api.client.quota
        self._changed = changed
        self._entries: dict[_Slot, _Entry] = {}
        self._fetched: FetchResults | None = None
        self._waiting: deque[tuple[AnyQuery, bool]] = deque()
        self._running: set[_Entry] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._spent: Counter[type[AnyQuery]] = Counter()
        self._answered_in_a_row = self._untold = 0
        self._crash: BaseException | None = None

    @property
    def fetched(self) -> FetchResults:
        if self._fetched is None:
            tables: dict[Topic[Any, Any], dict[Hashable, Lookup[Any]]] = defaultdict(dict)
            for (topic, key), entry in self._entries.items():
                tables[topic][key] = entry.lookup
            self._fetched = FetchResults(tables)
        return self._fetched

    def is_busy(self, retries: int = 0) -> bool:
        """Counting those that wait to be tried again, up to so many times."""
        worth_a_wait = self._quota.pause() <= _SHORT_PAUSE and self._quota.spendable() >= QUOTA_MARGIN
        resting = (entry for entry in self._entries.values() if entry.resting)
        return bool(self._running) or (worth_a_wait and any(each.failures <= retries for each in resting))

    def offer(self, asked: Iterable[AnyQuery], unasked: Iterable[AnyQuery]) -> None:
        """All that is wanted now, in order. Unasked queries run within their budgets, on spare quota."""
        if self._crash:
            raise self._crash
        asked = list(asked)
        in_use = {_slot(query) for query in asked}
        self._drop(lambda query: query.lifetime is Lifetime.WHILE_WANTED and _slot(query) not in in_use)
        wanted = chain(((query, True) for query in asked), ((query, False) for query in unasked))
        self._waiting = deque(each for each in wanted if self._needs_fetching(each[0]))
        if self._start_waiting():
            self._changed()

    async def answer(self, query: Query[K, V]) -> V:
        """At once and afresh unless it is known, for a caller that cannot go on without it."""
        entry = self._entries.get(_slot(query))
        if (
            entry is None
            or (entry.lookup.value is None and not entry.fetching)
            or self._needs_fetching(query)
        ):
            entry = self._start(query)
        if entry.fetching:
            await asyncio.wait([entry.fetching])
        value: V | None = entry.lookup.value
        if value is None:
            raise self._crash or entry.lookup.error or TransientError("A push came in between; try again.")
        return value

    def _needs_fetching(self, query: AnyQuery) -> bool:
        entry = self._entries.get(_slot(query))
        if entry is None or entry.fetching:
            return entry is None
        is_gone = entry.lookup.value is not None and query.is_gone(entry.lookup.value)
        return (
            entry.is_due
            or (is_gone and not entry.lookup.error)
            or query.version not in (None, entry.query.version)
        )

    def _start_waiting(self) -> bool:
        started = False
        while self._waiting and len(self._running) < (_AT_ONCE_IF_ASKED if self._waiting[0][1] else _AT_ONCE):
            query, is_asked = self._waiting.popleft()
            if self._needs_fetching(query) and (is_asked or self._take_budget(query)):
                self._start(query)
                started = True
        return started

    def _take_budget(self, query: AnyQuery) -> bool:
        if query.is_free(self._means):
            return True
        is_new = _slot(query) not in self._entries
        is_spent = is_new and self._spent[type(query)] >= query.budget
        if is_spent or self._quota.spendable() < QUOTA_MARGIN or self._quota.pause():
            return False
        if is_new:
            self._spent[type(query)] += 1
        return True

    def _start(self, query: AnyQuery) -> _Entry:
        entry = self._entries.setdefault(_slot(query), _Entry(query))
        entry.query, entry.is_due, self._fetched = query, False, None
        entry.fetching = self._track(asyncio.create_task(self._fetch(entry)))
        self._running.add(entry)
        return entry

    def _track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _fetch(self, entry: _Entry) -> None:
        def show_early(value: object) -> None:
            entry.lookup, self._fetched = Lookup(value, loading=True), None
            self._changed()

        try:
            entry.lookup, entry.failures = (
                Lookup(await entry.query.fetch_in_stages(self._means, show_early)),
                0,
            )
        except (CiwatchError, OSError) as error:
            failure = from_the_system(error) if isinstance(error, OSError) else error
            # Its traceback would keep every frame of the fetch alive.
            entry.lookup = Lookup(entry.lookup.value, failure.with_traceback(None))
            if entry.lookup.retrying and not entry.resting:
                entry.resting = self._track(asyncio.create_task(self._rest(entry)))
        except Exception as error:
            # Raised again by the next offer, where it ends the watch and does not vanish with this task.
            self._crash = error
        finally:
            entry.fetching = self._fetched = None
            self._running.discard(entry)
        self._go_on()

    def _go_on(self) -> None:
        self._untold += 1
        self._answered_in_a_row = self._answered_in_a_row + 1 if self._waiting else 0
        if self._untold > self._answered_in_a_row // _BATCHES_OF_A_BACKLOG or not self._start_waiting():
            self._untold = 0
            self._changed()

    async def _rest(self, entry: _Entry) -> None:
        pause = _RETRY_PAUSES[min(entry.failures, len(_RETRY_PAUSES) - 1)]
        entry.failures += 1
        await self._clock.sleep(max(pause, self._quota.pause()))
        entry.resting, entry.is_due = None, True
        self._changed()

    def _drop(self, is_over: Callable[[AnyQuery], bool]) -> None:
        for slot in [slot for slot, entry in self._entries.items() if is_over(entry.query)]:
            entry, self._fetched = self._entries.pop(slot), None
            self._running.discard(entry)
            for task in filter(None, (entry.fetching, entry.resting)):
                task.cancel()
            if entry.lookup.value is not None:
                entry.query.discard(entry.lookup.value)
            self._changed()

    def leave_commit(self) -> None:
        self._drop(lambda query: query.lifetime is Lifetime.COMMIT)
        self._waiting.clear()
        self._spent.clear()
        self.retry_unavailable()

    def retry_unavailable(self, *also: Topic[Any, Any]) -> None:
        """Fetch again what has failed, and every answer of the topics in `also`, when it is next wanted."""
        for entry in self._entries.values():
            entry.is_due = entry.is_due or entry.lookup.error is not None or entry.query.topic in also
        self._changed()

    async def close(self) -> None:
        self._waiting.clear()
        self._drop(lambda query: True)
        await asyncio.gather(*self._tasks, return_exceptions=True)


def _slot(query: AnyQuery) -> _Slot:
    return query.topic, query.key
