"""Mends what Textual assumes of a terminal: that it is stderr, sends UTF-8, stays open and is read."""

import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, Queue
from typing import IO

from textual.drivers._writer_thread import WriterThread

# Some minutes of a busy screen. Past that, old output is dropped and the screen is painted anew.
_MOST_QUEUED_WRITES = 1000


class _InputDecoder(codecs.getincrementaldecoder("utf-8")):  # type: ignore[misc]
    """Decodes keys. Terminals send other bytes for the mouse past column 95, and in an 8-bit locale."""

    def __init__(self) -> None:
        super().__init__("replace")

    def decode(self, data: bytes, final: bool = False) -> str:
        if not data:
            # The terminal has closed, and Textual would read it again and again.
            raise EOFError
        return str(super().decode(data, final))


class _Writer(WriterThread):
    """Writes to the terminal without ever holding the app up, as Textual's does once 30 writes are queued."""

    def __init__(self, repaint: Callable[[], object], file: IO[str]) -> None:
        super().__init__(file)
        self._queue = Queue()
        self._repaint = repaint
        self._has_dropped = False

    def write(self, text: str) -> None:
        if self._queue.qsize() >= _MOST_QUEUED_WRITES:
            self._has_dropped = True
            with suppress(Empty):
                self._queue.get_nowait()
        self._queue.put(text)

    def run(self) -> None:
        while (text := self._queue.get()) is not None:
            # A terminal that has closed ends the app by way of the input.
            with suppress(OSError):
                self._file.write(text)
                if self._queue.empty():
                    self._file.flush()
            if self._has_dropped and self._queue.empty():
                self._has_dropped = False
                self._repaint()
        with suppress(OSError):
            self._file.flush()


@contextmanager
def forgiving_terminal(repaint: Callable[[], object]) -> Iterator[None]:
    """Have Textual draw on stdout, through our writer and decoder. `repaint` is called from a thread."""
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        vars(linux_driver)["getincrementaldecoder"] = lambda name: _InputDecoder
        vars(linux_driver)["WriterThread"] = partial(_Writer, repaint)
    errors = sys.__stderr__
    vars(sys)["__stderr__"] = sys.__stdout__
    try:
        yield
    finally:
        vars(sys)["__stderr__"] = errors
