"""Runs work side by side, or for a limited time."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

from ciwatch.model.clock import Clock

T = TypeVar("T")


async def gather(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Await all of them together. A failure is raised only when the others have ended too."""
    results = await asyncio.gather(*awaitables, return_exceptions=True)
    values = []
    for result in results:
        if isinstance(result, BaseException):
            raise result
        values.append(result)
    return values


async def within(clock: Clock, seconds: float | None, work: Coroutine[Any, Any, Any]) -> bool:
    """Run the work for at most so many seconds, and return whether it ended in time."""
    task, done = asyncio.create_task(work), asyncio.Event()
    task.add_done_callback(lambda _: done.set())
    try:
        await (done.wait() if seconds is None else clock.wait(done, seconds))
        if task.done():
            task.result()
        return task.done()
    finally:
        task.cancel()
