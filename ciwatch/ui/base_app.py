"""What both apps share: the theme, the way of keys and messages, the terminal and crashes."""

import asyncio
import gc
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from rich.segment import Segment
from textual import events
from textual._styles_cache import StylesCache
from textual.app import App, SuspendNotSupported, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.color import Color
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.theme import Theme
from textual.worker import WorkerFailed

from ciwatch.model.errors import CiwatchError, UsageError, from_the_system
from ciwatch.model.text import clean, plural, shorten, to_ascii
from ciwatch.ui import desktop, keys, terminal
from ciwatch.ui.key_gate import KeyGate
from ciwatch.ui.settings import Settings

_MESSAGE_SECONDS = 5.0
_CHARACTERS_READ_A_SECOND = 20
# Long enough for someone who was away when an order failed.
_BAD_NEWS_SECONDS = 3600.0
_SCREENS_BETWEEN_COLLECTIONS = 20
_THEME = Theme(
    name="ciwatch",
    primary="#4493f8",
    foreground="#e6edf3",
    background="#0d1117",
    surface="#161b22",
    panel="#21262d",
    success="#3fb950",
    warning="#d29922",
    error="#f85149",
    variables={
        "text-success": "#56c467",
        "text-error": "#ff7b72",
        "text-warning": "#e3b341",
        "text-primary": "#79b8ff",
    },
)


class _AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [each if each.text.isascii() else each._replace(text=to_ascii(each.text)) for each in segments]


class BaseApp(App[None], inherit_bindings=False):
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
        self.failure: BaseException | None = None
        self.key_gate = KeyGate(self, self._deliver)
        self._screens_closed = 0
        self._title_shown = ""
        self._held_back: list[str] | None = None
        self.register_theme(_THEME)
        if settings.theme and settings.theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise UsageError(f"There is no theme called {settings.theme}; choose one of {names}.")
        self.theme = "ansi-dark" if self.no_color else settings.theme or _THEME.name

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_mount(self) -> None:
        self.run_worker(self.key_gate.run)  # type: ignore[arg-type]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and event.key not in ("ctrl+c", "ctrl+z"):
            self.key_gate.put(event)
        elif not isinstance(event, events.AppBlur):
            # Textual would drop the focus, and the screen is mostly watched from another window.
            await super().on_event(event)

    async def _deliver(self, key: events.Key) -> None:
        if self._notifications:
            self.clear_notifications()
        is_text = self.focused and self.focused.check_consume_key(key.key, key.character)
        if not is_text and key.key not in self.screen.active_bindings:
            self.say(keys.meaning_elsewhere(key.key))
        await super().on_event(key)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """An action that cannot be done raises why."""
        with self.telling_failures("warning"):
            return await super().run_action(*arguments, **options)
        return True

    def in_background(
        self, owner: DOMNode, work: Callable[[], Awaitable[None]], group: str = "default"
    ) -> None:
        """It is cancelled with its owner, and an expected failure is shown as a message."""

        async def guarded() -> None:
            with self.telling_failures("error"):
                await work()

        owner.run_worker(cast(Any, guarded), group=group)

    @contextmanager
    def telling_failures(self, severity: SeverityLevel) -> Iterator[None]:
        try:
            yield
        except CiwatchError as error:
            self.say(str(error), severity)
        except OSError as error:
            self.say(str(from_the_system(error)), "error")

    def say(self, text: str, severity: SeverityLevel = "information") -> None:
        """Any key takes it away."""
        if text:
            self.clear_notifications()
            seconds = _MESSAGE_SECONDS + len(text) / _CHARACTERS_READ_A_SECOND
            seconds = _BAD_NEWS_SECONDS if severity == "error" else seconds
            self.notify(clean(text), severity=severity, timeout=seconds, markup=False)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.in_background(
            self, partial(asyncio.to_thread, desktop.copy_with_system_tool, text, self.settings.env)
        )
        lines = text.count("\n") + 1
        self.say(f"Copied {shorten(text, 200) if lines == 1 else plural(lines, 'line')}")

    def browse(self, url: str) -> None:
        if url and self.settings.simulated:
            self.say(f"Not opened, since this GitHub is simulated: {url}")
        elif desktop.open_in_browser(url, self.settings.env):
            self.say(f"Opened {url}")
        else:
            self.copy(url)
            self.say(f"There is no browser here, so the link was copied: {url}")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """The palette's entries."""
        active = {
            (each.binding.action, each.binding.tooltip): each.node for each in screen.active_bindings.values()
        }
        for key in keys.KEYS:
            if (node := active.get((key.action, key.tooltip))) and key not in (*keys.MOVES, keys.PALETTE):
                yield SystemCommand(
                    key.tooltip, keys.shown(key)[0], partial(self.run_action, key.action, node)
                )
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)

    def pop_screen(self) -> AwaitComplete:
        # This cache of Textual's keeps the widgets of closed screens alive: 1.2 MB for each help screen.
        StylesCache.get_inner_outer.cache_clear()
        # A screen is all cycles, and is old enough by now for Python to take long to look at it again.
        self._screens_closed += 1
        if self._screens_closed % _SCREENS_BETWEEN_COLLECTIONS == 0:
            gc.collect()
        return super().pop_screen()

    def _handle_exception(self, error: Exception) -> None:
        # Textual's own report prints local variables, and one of them may hold the token.
        self.failure = self.failure or (error.error if isinstance(error, WorkerFailed) else error)
        self._exception = self._exception or error
        self._exception_event.set()
        self._close_messages_no_wait()

    def panic(self, *renderables: object) -> None:
        """Textual's input thread ends with this, which would print its variables and exit with 0."""
        self._handle_exception(UsageError("The terminal can no longer be read; start ciwatch again."))

    async def run_to_the_end(self) -> None:
        """Restores the terminal however it ends, and then raises what ended it."""
        with terminal.forgiving_terminal():
            await self._run_and_restore()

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
        if self._held_back is not None:
            self._held_back.append(sequence)
        elif self._driver:
            self._driver.write(sequence)

    async def run_in_terminal(self, command: list[str]) -> None:
        """Gives the terminal to a program. Polls and downloads go on meanwhile, and nothing is drawn."""
        trouble: BaseException | None = None
        held_back: list[str] = []
        self._held_back = held_back
        with ExitStack() as stack:
            stack.enter_context(self.batch_update())
            with suppress(SuspendNotSupported):
                stack.enter_context(self.suspend())
            try:
                await (await asyncio.create_subprocess_exec(*command)).wait()
            except (OSError, asyncio.CancelledError) as error:
                # An exception that left the suspension would keep the screen from coming back.
                trouble = error
        self._held_back = None
        self.write_to_terminal("".join(held_back))
        if trouble:
            raise trouble

    def set_terminal_title(self, text: str) -> None:
        text = to_ascii(text) if self.settings.ascii else text
        if text != self._title_shown:
            self.write_to_terminal(
                ("" if self._title_shown else terminal.SAVE_TITLE) + terminal.title_sequence(text)
            )
            self._title_shown = text
