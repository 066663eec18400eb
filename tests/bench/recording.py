"""A command in a real pseudo-terminal. Output is timed as it is read, and emulated only when asked for."""

import math
import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import psutil
import pyte

from tests.bench.figures import MB
from tests.support.terminal import Terminal

SIZE = (120, 40)
# A program that asks for the cursor's position waits for the answer, which a real terminal gives at once.
_WHERE_IS_THE_CURSOR, _AT_THE_TOP = b"\x1b[6n", b"\x1b[1;1R"


class Frame(NamedTuple):
    at: float
    text: str


class Recording:
    """Times are seconds since the command was started."""

    def __init__(self, command, env):
        self.began = time.monotonic()
        self._terminal = Terminal(command, env, size=SIZE)
        self._process = psutil.Process(self._terminal.process.pid)
        self._reads = []
        self._frames = []
        self._screen = pyte.Screen(*SIZE)
        self._stream = pyte.ByteStream(self._screen)
        self._lines = [""] * SIZE[1]
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._terminal.process.terminate()
        self._reader.join(5)
        self._terminal.__exit__()

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._terminal.master, 1 << 20):
                self._reads.append((self.now, data))
                if _WHERE_IS_THE_CURSOR in data:
                    os.write(self._terminal.master, _AT_THE_TOP)

    @property
    def now(self):
        return time.monotonic() - self.began

    def press(self, key):
        """Returns when it was pressed."""
        at = self.now
        self._terminal.press(key)
        return at

    def check_running(self):
        if self._terminal.process.poll() is not None:
            raise RuntimeError(f"{self._terminal.process.args} ended early:\n{self.last_screen()}")

    def cpu_seconds(self):
        self.check_running()
        times = self._process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system

    def resident_mb(self):
        self.check_running()
        return self._process.memory_info().rss / MB

    def output(self):
        """What was written, read by read, whether or not it stayed in view."""
        return [Frame(at, data.decode(errors="replace")) for at, data in self._reads[:]]

    def screens(self):
        """The screen after each read. This is slow, so call it when nothing is being timed."""
        for at, data in self._reads[len(self._frames) :]:
            self._stream.feed(data)
            for y in self._screen.dirty:
                row = self._screen.buffer[y]
                self._lines[y] = "".join(row[x].data for x in range(SIZE[0]))
            self._screen.dirty.clear()
            self._frames.append(Frame(at, "\n".join(self._lines)))
        return self._frames

    def last_screen(self):
        return self.screens()[-1].text if self._reads else ""


def first_time(frames, condition):
    return next((frame.at for frame in frames if condition(frame.text)), math.inf)
