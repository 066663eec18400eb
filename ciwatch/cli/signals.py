"""Signals that ask ciwatch to stop, which it obeys even while nothing reads its output."""

import asyncio
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import FrameType
from typing import Any

# An exit code is this plus the signal's number.
SIGNALLED = 128
# How long a stream has to take our last output after a signal.
_OUTPUT_GRACE = 1.0


def exit_on_signals() -> None:
    """Turn a signal into SystemExit, so that temporary files go."""
    _on_first_signal(lambda number: sys.exit(SIGNALLED + number))


async def until_signalled(work: Coroutine[Any, Any, int | None]) -> int:
    """Turn a signal into a cancellation, so that the terminal is restored and temporary files go."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    received: list[int] = []

    def stop(number: int) -> None:
        if task.done():
            sys.exit(SIGNALLED + number)
        received.append(number)
        loop.call_soon_threadsafe(task.cancel)

    _on_first_signal(stop)
    try:
        code = await task
    except asyncio.CancelledError:
        if not received:
            raise
    return SIGNALLED + received[0] if received else code or 0


def _on_first_signal(stop: Callable[[int], None]) -> None:
    """Set handlers that Python runs itself. The event loop's would wait while a write blocks the loop."""
    is_stopping = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            if sys.platform != "win32":
                signal.signal(signal.SIGALRM, lambda number, frame: None)
                threading.Thread(target=_release_blocked_writes, daemon=True).start()
            stop(number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        # nohup asks for a hang-up to be ignored, and a shell does the same for a job in the background.
        if number and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, handle)


def _release_blocked_writes() -> None:
    """Send each stream that takes no more output to the null device, until the process ends."""
    while True:
        time.sleep(_OUTPUT_GRACE)
        streams = [1, 2]
        _, writable, _ = select.select([], streams, [], 0)
        for stream in set(streams) - set(writable):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            # Python repeats a write that a signal has interrupted, and the repeat goes to the new target.
            for thread in threading.enumerate():
                with suppress(OSError):
                    signal.pthread_kill(thread.ident or threading.get_ident(), signal.SIGALRM)
