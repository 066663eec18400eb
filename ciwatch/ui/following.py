"""Keeps a screen in step with a watch."""

import asyncio
import time
from collections.abc import Callable

from textual.dom import DOMNode

from ciwatch.triage.board import Board
from ciwatch.watch.watch import Watch

# Boards come in bursts while things load. Pausing as long as the last one took leaves half the time to keys.
_MAX_PAUSE = 0.2


def follow(screen: DOMNode, watch: Watch, show: Callable[[Board], None]) -> None:
    """Call `show` with each board until the screen closes, and then drop the screen's subscription."""

    async def show_each() -> None:
        try:
            async for board in watch.boards():
                began = time.perf_counter()
                show(board)
                await asyncio.sleep(min(_MAX_PAUSE, time.perf_counter() - began))
        finally:
            watch.subscribe(screen, None)

    screen.run_worker(show_each)  # type: ignore[arg-type]
