"""Runs fetches a few at a time and by priority, shares those in flight, and keeps their results."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext
from enum import Enum, auto
from functools import partial
from typing import Any

from msgspec import Struct, field

from ciwatch.fetch.context import FetchContext, Handler
from ciwatch.fetch.downloads import Downloads
from ciwatch.github.api import Api
from ciwatch.github.retry import retry_pause
from ciwatch.history.store import HistoryStores
from ciwatch.model.errors import CiwatchError, LowQuotaError, SkippedError, TransientError, from_os_error
from ciwatch.model.fetched import AnyRequest, FetchResult, FetchResults, Request, V
from ciwatch.target.git import Checkout
from ciwatch.triage.board import Board

# A report waits for a retry only if a rate limit ends within this many seconds.
_SHORT_PAUSE = 5.0
# A board after each of a thousand results would take quadratic time, so a backlog is announced in batches.
_BATCHES_OF_A_BACKLOG = 16


class Priority(Enum):
    """Why a request is fetched."""

    # The user is looking at it or has asked for it, so no budget applies.
    FOREGROUND = auto()
    PREFETCH = auto()


_AT_ONCE = {Priority.FOREGROUND: 6, Priority.PREFETCH: 4}


class _Entry(Struct, eq=False):
    """One request's result, and the tasks that work on it."""

    handler: Handler
    result: FetchResult[Any] = field(default_factory=lambda: FetchResult(loading=True))
    version: Hashable = None
    is_stale: bool = False
    failures: int = 0
    pushes: int = 0
    fetching: asyncio.Task[None] | None = None
    waiting_to_retry: asyncio.Task[None] | None = None


class Fetcher:
    """Fetches the requests of one watch. It calls `on_change` whenever `results` has changed."""

    def __init__(
        self,
        handlers: Mapping[type[AnyRequest], Handler],
        api: Api,
        checkout: Checkout,
        downloads: Downloads,
        stores: HistoryStores,
        board: Callable[[], Board],
        on_change: Callable[[], None],
    ) -> None:
        self._handlers = handlers
        self._new_context = partial(FetchContext, api, checkout, downloads, stores)
        self._session = api.session
        self._board = board
        self._on_change = on_change
        self._entries: dict[AnyRequest, _Entry] = {}
        self._results: FetchResults | None = None
        self._queue: deque[tuple[AnyRequest, Priority]] = deque()
        self._slots = {priority: asyncio.Semaphore(_AT_ONCE[priority]) for priority in Priority}
        self._in_flight: dict[_Entry, Priority] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._prefetched: Counter[type[AnyRequest]] = Counter()
        self._backlog_done = self._unannounced = 0
        self._crash: BaseException | None = None

    @property
    def results(self) -> FetchResults:
        """The present results. It is the same object until one of them changes."""
        if self._results is None:
            self._results = FetchResults({request: each.result for request, each in self._entries.items()})
        return self._results

    def is_busy(self, retries: int = 0) -> bool:
        """Return whether a fetch is running, or waits for one of its first `retries` retries."""
        quota = self._session.quota
        can_retry_soon = quota.pause() <= _SHORT_PAUSE and quota.allows_prefetch()
        return any(
            each.fetching or (can_retry_soon and each.waiting_to_retry and each.failures <= retries)
            for each in self._entries.values()
        )

    def schedule(self, foreground: Iterable[AnyRequest], prefetch: Iterable[AnyRequest]) -> None:
        """Replace the queue with these requests, in their order. Fetches that have started go on."""
        if self._crash:
            raise self._crash
        self._queue = deque(
            (request, priority)
            for priority, requests in ((Priority.FOREGROUND, foreground), (Priority.PREFETCH, prefetch))
            for request in requests
            if self._is_due(request, priority)
        )
        if self._start_queued():
            self._on_change()

    async def fetch(self, request: Request[V]) -> V:
        """Return the request's value now, or raise its error. One that has failed before is tried again."""
        entry = self._entries.get(request)
        if entry and entry.result.error:
            entry.is_stale = True
        return await self._value_of(request, Priority.FOREGROUND)

    async def fetch_anew(self, request: Request[V]) -> V:
        """Return a value that was asked for after this call, or raise the error of that fetch."""
        entry = self._entries.get(request)
        if entry and entry.fetching:
            await asyncio.wait([entry.fetching])
        if entry:
            entry.is_stale = True
        value = await self._value_of(request, Priority.FOREGROUND)
        result = self.results.get(request)
        if result and result.error:
            raise result.error
        return value

    def provide(self, request: Request[V], value: V) -> None:
        """Store a value that came by another way. It is fetched anew as soon as it is scheduled."""
        entry = self._entries.setdefault(request, _Entry(self._handlers[type(request)]))
        entry.is_stale = True
        if entry.result.value != value or entry.result.error:
            self._set_result(entry, FetchResult(value))
            self._on_change()

    def mark_stale(self, *kinds: type[AnyRequest]) -> None:
        """Have what has failed, and all requests of these classes, fetched again when next scheduled."""
        for request, entry in self._entries.items():
            if entry.result.error or type(request) in kinds:
                entry.is_stale = True
        self._on_change()

    def leave_commit(self) -> None:
        """Drop the results that belong to the old commit, and renew the budgets."""
        for entry in self._entries.values():
            entry.pushes += 1
        self._drop(
            [
                request
                for request, each in self._entries.items()
                if each.pushes > each.handler.pushes_kept or each.result.loading
            ]
        )
        self._prefetched.clear()
        self.mark_stale()

    async def close(self) -> None:
        self._drop(list(self._entries))
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _value_of(self, request: Request[V], priority: Priority) -> V:
        if self._is_due(request, priority):
            if priority is Priority.PREFETCH and (refusal := self._charge_budget(request)):
                raise refusal
            self._start(request, priority)
        entry = self._entries[request]
        if entry.fetching:
            await asyncio.wait([entry.fetching])
        result: FetchResult[V] = entry.result
        if result.value is None or result.loading:
            raise self._crash or result.error or TransientError("A push came in between; try again.")
        return result.value

    def _is_due(self, request: AnyRequest, priority: Priority) -> bool:
        entry = self._entries.get(request)
        if entry is None:
            return True
        if entry.fetching:
            return False
        was_skipped = isinstance(entry.result.error, SkippedError)
        if entry.is_stale or (was_skipped and priority is Priority.FOREGROUND):
            return True
        return entry.handler.version(self._board(), request) not in (None, entry.version)

    def _charge_budget(self, request: AnyRequest) -> SkippedError | None:
        """Count a prefetch against its budget, or return the reason why it may not run."""
        handler = self._handlers[type(request)]
        budget = handler.budget
        if budget is None or (handler.needs_token and self._session.anonymous):
            return None
        is_new = request not in self._entries
        if is_new and self._prefetched[type(request)] >= budget:
            return SkippedError("It is past the budget for one commit.")
        if not self._session.quota.allows_prefetch() or self._session.quota.pause():
            return LowQuotaError("Too little of GitHub's quota is left.")
        self._prefetched[type(request)] += is_new
        return None

    def _has_room(self, priority: Priority) -> bool:
        if priority is Priority.PREFETCH:
            return len(self._in_flight) < _AT_ONCE[priority]
        return sum(each is priority for each in self._in_flight.values()) < _AT_ONCE[priority]

    def _start_queued(self) -> bool:
        """Start as many of the queued requests as there is room for. Return whether any was started."""
        has_started = False
        while self._queue and self._has_room(self._queue[0][1]):
            request, priority = self._queue.popleft()
            if not self._is_due(request, priority):
                continue
            if priority is Priority.FOREGROUND or not self._charge_budget(request):
                self._start(request, priority)
                has_started = True
        return has_started

    def _start(self, request: AnyRequest, priority: Priority) -> None:
        entry = self._entries.setdefault(request, _Entry(self._handlers[type(request)]))
        board = self._board()
        entry.version, entry.is_stale = entry.handler.version(board, request), False
        context = self._new_context(
            board, partial(self._value_of, priority=priority), partial(self._publish_partial, entry)
        )
        entry.fetching = self._track(asyncio.create_task(self._run(request, entry, context, priority)))
        self._results = None
        if not entry.handler.is_composite:
            self._in_flight[entry] = priority

    def _track(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _set_result(self, entry: _Entry, result: FetchResult[Any]) -> None:
        entry.result, self._results = result, None

    def _publish_partial(self, entry: _Entry, value: object) -> None:
        # While a complete value is being refreshed, a partial one would make the screen flicker.
        if entry.result.loading or entry.result.error:
            self._set_result(entry, FetchResult(value, entry.result.error, entry.result.loading))
            self._on_change()

    async def _run(
        self, request: AnyRequest, entry: _Entry, context: FetchContext, priority: Priority
    ) -> None:
        try:
            async with nullcontext() if entry.handler.is_composite else self._slots[priority]:
                value = await entry.handler.fetch(context, request)
            self._set_result(entry, FetchResult(value))
            entry.failures = 0
        except (CiwatchError, OSError) as error:
            failure = from_os_error(error) if isinstance(error, OSError) else error
            # Its traceback would keep every frame of the fetch alive.
            self._set_result(entry, FetchResult(entry.result.value, failure.with_traceback(None)))
            if entry.result.retrying and not entry.waiting_to_retry:
                entry.failures += 1
                entry.waiting_to_retry = self._track(asyncio.create_task(self._wait_to_retry(entry)))
        except Exception as error:
            # `schedule` raises it again, so that a bug ends the watch and does not vanish with this task.
            self._crash = error
        finally:
            entry.fetching = None
            self._in_flight.pop(entry, None)
        self._after_fetch()

    def _after_fetch(self) -> None:
        """Announce the new result, or go straight on to the next request while there is a long backlog."""
        self._unannounced += 1
        self._backlog_done = self._backlog_done + 1 if self._queue else 0
        is_batch_full = self._unannounced > self._backlog_done // _BATCHES_OF_A_BACKLOG
        if is_batch_full or not self._start_queued():
            self._unannounced = 0
            self._on_change()

    async def _wait_to_retry(self, entry: _Entry) -> None:
        await self._session.clock.sleep(retry_pause(self._session, entry.failures))
        entry.waiting_to_retry, entry.is_stale = None, True
        self._on_change()

    def _drop(self, requests: Iterable[AnyRequest]) -> None:
        self._queue.clear()
        self._results = None
        for request in requests:
            entry = self._entries.pop(request)
            self._in_flight.pop(entry, None)
            for task in filter(None, (entry.fetching, entry.waiting_to_retry)):
                task.cancel()
