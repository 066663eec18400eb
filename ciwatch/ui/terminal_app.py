"""Takes the terminal, lends it to other programs and restores it, also after a crash."""

import asyncio
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from rich.segment import Segment
from textual.app import SuspendNotSupported
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.color import Color
from textual.filter import LineFilter

from ciwatch.model.errors import UsageError
from ciwatch.model.text import to_ascii
from ciwatch.ui import terminal
from ciwatch.ui.settings import Settings
from ciwatch.ui.styles import THEME
from ciwatch.ui.textual_internals import PatchedApp, clear_styles_cache, patched_terminal_io, write_raw

_SCREENS_BETWEEN_COLLECTIONS = 20


class _AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [each if each.text.isascii() else each._replace(text=to_ascii(each.text)) for each in segments]


class TerminalApp(PatchedApp, inherit_bindings=False):
    """An app that owns the terminal's theme, title and state."""

    CSS_PATH = Path(__file__).with_name("styles.tcss")
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("ctrl+c", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._ascii = [_AsciiOnly()] if settings.ascii else []
        # Textual's greys for NO_COLOR are too dark to read; the terminal's own colours are not.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        # Textual gives the terminal back as it found it, so the start must undo its own changes first.
        self.before_taking_terminal: Callable[[], None] = lambda: None
        self._screens_closed = 0
        self._title_shown = ""
        self._deferred_output: list[str] | None = None
        self.register_theme(THEME)
        if settings.theme and settings.theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise UsageError(f"There is no theme called {settings.theme}; choose one of {names}.")
        self.theme = "ansi-dark" if self.no_color else settings.theme or THEME.name

    def on_load(self) -> None:
        self.before_taking_terminal()

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def pop_screen(self) -> AwaitComplete:
        clear_styles_cache()
        # A closed screen is full of reference cycles, and so old that Python would seldom collect it.
        self._screens_closed += 1
        if self._screens_closed % _SCREENS_BETWEEN_COLLECTIONS == 0:
            gc.collect()
        return super().pop_screen()

    def panic(self, *renderables: object) -> None:
        """Fail with an error.

        Textual's input thread calls this, which would print its variables and exit 0.
        """
        self.fail(UsageError("The terminal can no longer be read; start ciwatch again."))

    async def run_until_exit(self) -> None:
        """Run the app, restore the terminal however it ends, and then raise what ended it."""
        with patched_terminal_io(partial(self.call_later, self._repaint_all)):
            await self._run_and_restore()

    def _repaint_all(self) -> None:
        self.screen.refresh(layout=True)

    async def _run_and_restore(self) -> None:
        running = asyncio.create_task(self.run_async())
        try:
            await asyncio.shield(running)
        except asyncio.CancelledError:
            self.exit()
            await asyncio.wait([running], timeout=3)
            raise
        finally:
            if self._title_shown:
                with suppress(OSError):
                    print(terminal.RESTORE_TITLE, end="", file=sys.__stderr__, flush=True)
        if self.failure:
            raise self.failure

    def write_to_terminal(self, sequence: str) -> None:
        if self._deferred_output is not None:
            self._deferred_output.append(sequence)
        else:
            write_raw(self, sequence)

    async def run_in_terminal(self, command: list[str]) -> None:
        """Give the terminal to a program. Polls and downloads go on meanwhile, and nothing is drawn."""
        failure: BaseException | None = None
        deferred: list[str] = []
        self._deferred_output = deferred
        with ExitStack() as stack:
            stack.enter_context(self.batch_update())
            with suppress(SuspendNotSupported):
                stack.enter_context(self.suspend())
            try:
                await (await asyncio.create_subprocess_exec(*command)).wait()
            except (OSError, asyncio.CancelledError) as error:
                # An exception that left the suspension would keep the screen from coming back.
                failure = error
        self._deferred_output = None
        self.write_to_terminal("".join(deferred))
        if failure:
            raise failure

    def set_terminal_title(self, text: str) -> None:
        text = to_ascii(text) if self.settings.ascii else text
        if text != self._title_shown:
            self.write_to_terminal(
                ("" if self._title_shown else terminal.SAVE_TITLE) + terminal.title_sequence(text)
            )
            self._title_shown = text
