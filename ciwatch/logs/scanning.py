"""Runs a long pass over a log in a thread that stops when nobody waits for it any more."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


async def scan(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` in a thread, and make its `yield_or_cancel` raise once nobody waits for it.

    A thread cannot be cancelled from outside, and Python would wait for it at exit.
    """
    abandoned = threading.Event()
    token = _abandoned.set(abandoned)
    try:
        return await asyncio.to_thread(work, *args, **kwargs)
    finally:
        abandoned.set()
        _abandoned.reset(token)


def yield_or_cancel() -> None:
    """End the scan if it is abandoned, and else hand the GIL over. Every loop of a scan calls this.

    A read frees the GIL too briefly for the screen's thread to wake and take it.
    """
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise asyncio.CancelledError
    time.sleep(0)
