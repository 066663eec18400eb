"""Time, passed in so that a test can play an hour in a moment."""

import asyncio
import time

DAY = 86_400


class Clock:
    """The real time. Tests pass a subclass whose time they move."""

    def now(self) -> float:
        """Return the time by the wall clock, which may be wrong and may jump."""
        return time.time()

    def monotonic(self) -> float:
        """Return the time for schedules. It may stand still while a laptop sleeps."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        """Return when the event is set or the time is up."""
        tasks = [asyncio.ensure_future(event.wait()), asyncio.ensure_future(self.sleep(seconds))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
