"""A log on disk, read on demand through an index of offsets."""

import os
import threading
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Self

from ciwatch.logs.line import Line, parse_line
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.errors import TooLargeError, UsageError

MAX_BYTES = 1_000_000_000
# The index has one entry for each block of whole lines, so its size does not depend on their number.
# A block is also the most that one call into C works on, which keeps the GIL free for the screen.
BLOCK_BYTES = 64 * 1024


def too_large(name: str) -> TooLargeError:
    """Return the error for a log that is over `MAX_BYTES`."""
    return TooLargeError(
        f"{name} is over {MAX_BYTES / 1e9:g} GB, the most that ciwatch reads: "
        "open it in the browser, or pass only its end."
    )


class LogFile:
    """A log file that any thread may read by line. Lines end at LF, CRLF or a lone CR, as for the runner."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_closed = False
        self._open()
        self._lock = threading.Lock()
        self._offsets = array("Q", [0])
        self._first_lines = array("Q", [0])
        self._split_block = lru_cache(maxsize=16)(lambda index: self._block(index).splitlines())
        try:
            self.size = os.fstat(self._file.fileno()).st_size
            if self.size > MAX_BYTES:
                raise too_large("The log")
            self._index()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        try:
            self._file = self.path.open("rb", buffering=0)
        except OSError as error:
            raise UsageError(f"Cannot read {self.path.name} ({error.strerror}): check the path.") from error
        # A screen that is left while a thread opens its log never gets to close it.
        weakref.finalize(self, self._file.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._first_lines[-1]

    def close(self) -> None:
        """Close the file. A thread that is still reading sees empty lines from here on."""
        self._is_closed = True
        self.release()

    def release(self) -> None:
        """Close the file until it is next read. A run may have more logs than a process may have open."""
        with self._lock:
            self._file.close()
        self._split_block.cache_clear()

    def line(self, number: int, *, colours: bool = True) -> Line:
        """Return the line at a zero-based position."""
        if not 0 <= number < len(self):
            raise IndexError(number)
        index = bisect_right(self._first_lines, number) - 1
        lines, position = self._split_block(index), number - self._first_lines[index]
        raw = lines[position] if position < len(lines) else b""
        return parse_line(raw.decode(errors="replace"), colours=colours)

    def lines(self, start: int = 0, stop: int | None = None, *, colours: bool = True) -> Iterator[Line]:
        for first, block in self.blocks(start, stop):
            for raw in block.splitlines()[max(start - first, 0) : None if stop is None else stop - first]:
                yield parse_line(raw.decode(errors="replace"), colours=colours)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, bytes]]:
        """Yield the blocks that hold these lines, each with its first line's number and with LF endings.

        A line that is longer than a block is cut to that length.
        """
        stop = len(self) if stop is None else min(stop, len(self))
        index = bisect_right(self._first_lines, start) - 1
        while start < stop and self._first_lines[index] < stop:
            yield self._first_lines[index], self._block(index)
            index += 1
            yield_or_cancel()

    def _block(self, index: int) -> bytes:
        offset = self._offsets[index]
        return _with_line_feeds(self._read(offset, min(self._offsets[index + 1] - offset, BLOCK_BYTES)))

    def _read(self, offset: int, size: int) -> bytes:
        with self._lock:
            if self._is_closed:
                return b""
            if self._file.closed:
                self._open()
            self._file.seek(offset)
            return self._file.read(min(size, self.size - offset))

    def _index(self) -> None:
        offset = 0
        while data := self._read(offset, BLOCK_BYTES):
            # A CR in the last byte may be half of a CRLF.
            length = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if length:
                count = _with_line_feeds(data[:length]).count(b"\n")
                offset += length
            else:
                count, offset = 1, self._end_of_line(offset)
            self._offsets.append(offset)
            self._first_lines.append(len(self) + count)
            yield_or_cancel()

    def _end_of_line(self, offset: int) -> int:
        while data := self._read(offset, BLOCK_BYTES):
            if breaks := [found for found in (data.find(b"\n"), data.find(b"\r")) if found >= 0]:
                offset += min(breaks)
                return offset + (2 if self._read(offset, 2) == b"\r\n" else 1)
            offset += len(data)
            yield_or_cancel()
        return offset


def _with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
