"""Every use of Textual's private parts, each with its reason. Check this module when upgrading Textual."""

import asyncio
import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, Queue
from typing import IO, Any

from textual._styles_cache import StylesCache
from textual.app import App
from textual.content import Content
from textual.dom import DOMNode, NoScreen
from textual.driver import Driver
from textual.drivers._writer_thread import WriterThread
from textual.geometry import Region
from textual.messages import Prune
from textual.screen import Screen
from textual.widget import MountError, Widget
from textual.worker import WorkerFailed

from ciwatch.ui.terminal import ENTER_FULL_SCREEN

# Some minutes of a busy screen. Past that, old output is dropped and the screen is painted anew.
_MAX_QUEUED_WRITES = 1000


class PatchedApp(App[None], inherit_bindings=False):
    """An app that keeps what Textual would print or discard on exit: the exception, and the open screens."""

    failure: BaseException | None = None
    screens_at_exit: tuple[Screen[Any], ...] = ()

    def fail(self, error: Exception) -> None:
        """End the app, and keep the error in `failure`."""
        self.failure = self.failure or _unwrapped(error)
        self._exception = self._exception or error
        self._exception_event.set()
        self._close_messages_no_wait()

    def _handle_exception(self, error: Exception) -> None:
        if self._exit and isinstance(_unwrapped(error), MountError | NoScreen):
            # From `exit` on, Textual mounts nothing, so a screen that was just opening lacks its widgets.
            return
        # Textual's own report prints local variables, and one of them may hold the token.
        self.fail(error)

    async def _close_all(self) -> None:
        # Textual empties its stack here, and no public event comes before that on every way to exit.
        self.screens_at_exit = self.screens_at_exit or tuple(self.screen_stack)
        await super()._close_all()


def _unwrapped(error: Exception) -> BaseException:
    """Return the error itself, which Textual wraps when a worker has raised it."""
    return error.error if isinstance(error, WorkerFailed) else error


class StopsWorkersOnClose:
    """A mixin for screens, which cancels their workers before their widgets are removed."""

    async def on_prune(self: Any, event: Prune) -> None:
        # Textual cancels them only afterwards, and one that draws meanwhile would end the app. No public
        # event comes before the removal.
        self.workers.cancel_node(self)


def has_notifications(app: App[Any]) -> bool:
    """Return whether a notification is shown. Textual can only clear them, which costs a refresh."""
    return bool(app._notifications)


def write_raw(app: App[Any], sequence: str) -> None:
    """Send an escape sequence in order with Textual's output, which only its driver can do."""
    if app._driver:
        app._driver.write(sequence)


def clear_styles_cache() -> None:
    """Clear a cache that keeps the widgets of closed screens alive: 1.2 MB for each help dialog."""
    StylesCache.get_inner_outer.cache_clear()


def message_task(node: DOMNode) -> asyncio.Task[Any] | None:
    """Return the task that handles the node's messages. The public `task` raises when there is none."""
    return node._task


def screen_text(screen: Screen[Any]) -> list[str]:
    """Return the screen's lines as plain text. Textual exports a screen only as SVG."""
    return [strip.text.rstrip() for strip in screen._compositor.render_strips()]


def set_border_title(widget: Widget, title: str) -> None:
    """Change the title and repaint its line alone. `border_title` repaints all: a third of a key's time."""
    widget._border_title = Content(title)
    widget.refresh(Region(0, -1, widget.outer_size.width, 1))


def driver_keeping_the_screen() -> type[Driver]:
    """Return a driver for a terminal that is in full-screen mode already, which Textual has no option for."""
    # This import fails on Windows.
    from textual.drivers.linux_driver import LinuxDriver

    class ScreenKeepingDriver(LinuxDriver):
        """A driver that does not enter full-screen mode the first time, as that would wipe the screen."""

        _has_started = False

        def write(self, data: str) -> None:
            if data == ENTER_FULL_SCREEN and not self._has_started:
                self._has_started = True
            else:
                super().write(data)

    return ScreenKeepingDriver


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
        if self._queue.qsize() >= _MAX_QUEUED_WRITES:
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
def patched_terminal_io(repaint: Callable[[], object]) -> Iterator[None]:
    """Have Textual draw on stdout, through our writer and decoder. `repaint` is called from a thread.

    Textual assumes that the terminal is stderr, sends UTF-8, stays open and is read. It has no option for any
    of these, so the names in its driver's module are replaced.
    """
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
