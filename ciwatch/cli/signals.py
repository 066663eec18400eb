"""Signals that ask ciwatch to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

# An exit code is this plus the signal's number.
SIGNALLED = 128


def stop_signals() -> list[int]:
    numbers = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))
    # nohup asks for a hang-up to be ignored.
    return [number for number in numbers if number and signal.getsignal(number) is not signal.SIG_IGN]


async def until_signalled(work: Coroutine[Any, Any, int | None]) -> int:
    """Turns a signal into a cancellation, so that the terminal is restored and temporary files go."""
    task = asyncio.create_task(work)
    received: list[int] = []

    def stop(number: int) -> None:
        if not received:
            task.cancel()
        received.append(number)

    for number in stop_signals():
        # Windows has no such handlers.
        with suppress(NotImplementedError):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        code = await task
    except asyncio.CancelledError:
        if not received:
            raise
    return SIGNALLED + received[0] if received else code or 0
