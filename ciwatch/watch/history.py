"""One history's life: it is read in the background, and then kept up to date."""

import asyncio
from collections.abc import AsyncIterator
from typing import Self

from ciwatch.fetch.downloads import Downloads
from ciwatch.fetch.history import HistoryReader
from ciwatch.github.api import Api
from ciwatch.github.retry import retry_pause
from ciwatch.history.overview import History
from ciwatch.history.store import HistoryStore
from ciwatch.model.branches import HistoryQuery
from ciwatch.model.errors import TransientError
from ciwatch.model.runs import Job

_POLL_PAUSE = 30.0
# The first read costs far more than any later one will.
_MOST_CHARGED_BY_A_POLL = 10


class HistoryWatch:
    """Keeps `history` up to date for one branch."""

    def __init__(self, query: HistoryQuery, api: Api, store: HistoryStore, interval: float | None) -> None:
        self.query = query
        self.session = api.session
        # The number of reads that have ended.
        self.reads = 0
        self._client = api.client
        self._store = store
        self._pause = max(interval or 0, _POLL_PAUSE)
        self._downloads = Downloads(api)
        self._reader = HistoryReader(query, api, store, self._downloads, lambda _: self._publish())
        self._changed = asyncio.Event()
        self._woken = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        # It may need hundreds of requests, which must leave room for a commit that is open.
        api.client.low_priority = True

    @property
    def history(self) -> History:
        return self._reader.history

    async def start(self) -> Self:
        """Start reading, and return once the branch has been found. Raise the error if it is not."""
        self._running = asyncio.create_task(self._run())
        self._running.add_done_callback(lambda _: self._publish())
        try:
            async for history in self.histories():
                if history.commits:
                    break
        except BaseException:
            await self.close()
            raise
        return self

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)
        self._downloads.clear()

    async def histories(self) -> AsyncIterator[History]:
        """Yield the present history, and then each new one. A slow reader skips to the latest."""
        while True:
            changed = self._changed
            if self._running and self._running.done() and not self._running.cancelled():
                self._running.result()
            yield self.history
            await changed.wait()

    async def refresh(self) -> None:
        """Read everything again, because the user asks for it and may have logged in again."""
        if self.history.records.errors:
            await self.session.renew_token()
        self.session.retry_refused_token()
        self._store.lists.expire()
        self._woken.set()

    async def read_failure(self, job: Job) -> None:
        """Read a past job's log, so that the history has its failure."""
        await self._reader.read_failure(job)

    def _publish(self) -> None:
        changed, self._changed = self._changed, asyncio.Event()
        changed.set()

    async def _run(self) -> None:
        failures = 0
        while True:
            self._woken.clear()
            charged = self._client.charged
            errors = (await self._reader.read()).records.errors
            self._downloads.clear()
            self.reads += 1
            self._publish()
            failures = failures + 1 if any(isinstance(each, TransientError) for each in errors) else 0
            pause = retry_pause(self.session, failures) if failures else self._pause
            cost = min(self._client.charged - charged, _MOST_CHARGED_BY_A_POLL)
            await self.session.clock.wait(self._woken, max(pause, self.session.quota.seconds_to_afford(cost)))
