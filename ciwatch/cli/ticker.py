"""Shows the counts on a terminal while `--wait` waits, on one line that is wiped at the end."""

import asyncio
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ciwatch.model.errors import CiwatchError
from ciwatch.model.text import shorten, to_ascii
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import text_of
from ciwatch.wording.summary import verdict_line


@asynccontextmanager
async def ticker(watch: Watch, *, only_ascii: bool) -> AsyncIterator[None]:
    def write(text: str) -> None:
        with suppress(OSError):
            print(f"\r\x1b[K{to_ascii(text) if only_ascii else text}", end="", file=sys.stderr, flush=True)

    async def follow() -> None:
        # The wait itself meets the same error, and reports it.
        with suppress(CiwatchError):
            async for board in watch.boards():
                error_text = "".join(f" · {error}" for error in list(board.snapshot.failing.values())[:1])
                line = f"Waiting: {text_of(verdict_line(board))}{error_text}"
                write(shorten(line, shutil.get_terminal_size().columns - 1))

    if not sys.stderr.isatty():
        yield
        return
    task = asyncio.create_task(follow())
    try:
        yield
    finally:
        task.cancel()
        write("")
