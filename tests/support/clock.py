"""A clock that moves only when a test moves it."""

import asyncio
import heapq
import itertools
from concurrent.futures import ThreadPoolExecutor

from ciwatch.model.clock import Clock

START = 1_790_000_000.0


class _TrackingExecutor(ThreadPoolExecutor):
    def __init__(self):
        super().__init__()
        self.jobs = []

    def submit(self, fn, /, *args, **kwargs):
        job = super().submit(fn, *args, **kwargs)
        self.jobs.append(job)
        return job


class FakeClock(Clock):
    def __init__(self, start=START):
        self._start = start
        self._elapsed = 0.0
        self._sleepers = []
        self._order = itertools.count()
        self._executor = None

    def now(self):
        return self._start + self._elapsed

    def monotonic(self):
        return self._elapsed

    def jump(self, seconds):
        """Move the wall clock alone, as a laptop's sleep does."""
        self._start += seconds

    def set(self, elapsed):
        """Move time without waking anyone, for tests with no event loop."""
        self._elapsed = elapsed

    async def sleep(self, seconds):
        alarm = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self._elapsed + max(seconds, 0), next(self._order), alarm))
        await alarm

    async def settle(self):
        """Return once nothing can happen without time passing."""
        loop = asyncio.get_running_loop()
        if self._executor is None:
            self._executor = _TrackingExecutor()
            loop.set_default_executor(self._executor)
        while True:
            await asyncio.sleep(0)
            if self._executor.jobs:
                await asyncio.gather(asyncio.wrap_future(self._executor.jobs.pop()), return_exceptions=True)
            elif not loop._ready:
                return

    async def advance(self, seconds):
        end = self._elapsed + seconds
        await self.settle()
        while self._sleepers and self._sleepers[0][0] <= end:
            due, _, alarm = heapq.heappop(self._sleepers)
            if not alarm.done():
                self._elapsed = max(self._elapsed, due)
                alarm.set_result(None)
                await self.settle()
        self._elapsed = end

    async def until(self, condition, within=600, step=0.5):
        """Play time until the condition holds, and return how long that took."""
        began = self._elapsed
        await self.settle()
        while not condition():
            assert self._elapsed - began < within, f"not reached in {within} simulated seconds"
            await self.advance(step)
        return self._elapsed - began

    async def run(self, coroutine, within=600):
        """Play time until the coroutine ends, and return its result."""
        task = asyncio.ensure_future(coroutine)
        try:
            await self.until(task.done, within)
        finally:
            task.cancel()
        return task.result()
