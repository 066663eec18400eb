"""The base of `WatchApp` and `LogApp`: it handles keys and actions, and shows their messages."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

from textual import events
from textual.app import SystemCommand
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.screen import Screen

from ciwatch.model.errors import CiwatchError, from_os_error
from ciwatch.model.text import clean, plural, shorten
from ciwatch.ui import desktop, keys
from ciwatch.ui.key_queue import KeyQueue
from ciwatch.ui.settings import Settings
from ciwatch.ui.terminal_app import TerminalApp
from ciwatch.ui.textual_internals import has_notifications

_MESSAGE_SECONDS = 5.0
_CHARACTERS_READ_A_SECOND = 20
# Long enough for someone who was away when a write request failed.
_ERROR_SECONDS = 3600.0


class BaseApp(TerminalApp):
    """An app that delivers keys in order and shows expected errors as messages."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.key_queue = KeyQueue(self, self._deliver)
        # When the key that is being handled came from the terminal, by `time.monotonic`.
        self.key_typed_at = 0.0

    def on_mount(self) -> None:
        self.run_worker(self.key_queue.run)  # type: ignore[arg-type]

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and event.key not in ("ctrl+c", "ctrl+z"):
            # Until Textual has set the terminal up, it turns enter into a line feed, which reads as ctrl+j.
            key = events.Key("enter", "\r") if event.key == "ctrl+j" else event
            key.time = event.time
            self.key_queue.put(key)
        elif isinstance(event, events.AppBlur):
            # Textual would clear the focus, and people often read this screen while another window is active.
            return
        else:
            await super().on_event(event)

    async def _deliver(self, key: events.Key) -> None:
        self.key_typed_at = key.time
        if has_notifications(self):
            self.clear_notifications()
        is_text = self.focused and self.focused.check_consume_key(key.key, key.character)
        if not is_text and key.key not in self.screen.active_bindings:
            self.show_message(keys.hint_for_unbound_key(key.key))
        await super().on_event(key)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """Run an action. If it raises an expected error, show that as the reason why it cannot act."""
        with self.showing_errors("warning"):
            return await super().run_action(*arguments, **options)
        return True

    def in_background(
        self, owner: DOMNode, work: Callable[[], Awaitable[None]], group: str = "default"
    ) -> None:
        """Run the work until it ends or its owner closes, and show an expected error as a message."""

        async def guarded() -> None:
            with self.showing_errors("error"):
                await work()

        owner.run_worker(cast(Any, guarded), group=group)

    @contextmanager
    def showing_errors(self, severity: SeverityLevel) -> Iterator[None]:
        try:
            yield
        except CiwatchError as error:
            self.show_message(str(error), severity)
        except OSError as error:
            self.show_message(str(from_os_error(error)), "error")

    def show_message(self, text: str, severity: SeverityLevel = "information") -> None:
        """Show a message in place of the last one. Any key takes it away."""
        if text:
            self.clear_notifications()
            seconds = _MESSAGE_SECONDS + len(text) / _CHARACTERS_READ_A_SECOND
            seconds = _ERROR_SECONDS if severity == "error" else seconds
            self.notify(clean(text), severity=severity, timeout=seconds, markup=False)

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.in_background(
            self, partial(asyncio.to_thread, desktop.copy_with_system_tool, text, self.settings.env)
        )
        lines = text.count("\n") + 1
        self.show_message(f"Copied {shorten(text, 200) if lines == 1 else plural(lines, 'line')}")

    def browse(self, url: str) -> None:
        if url and self.settings.simulated:
            self.show_message(f"Not opened, since this GitHub is simulated: {url}")
        elif desktop.open_in_browser(url, self.settings.env):
            self.show_message(f"Opened {url}")
        else:
            self.copy(url)
            self.show_message(f"There is no browser here, so the link was copied: {url}")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """List the command palette's entries: the keys that are active on the screen, and themes."""
        active = {
            (each.binding.action, each.binding.tooltip): each.node for each in screen.active_bindings.values()
        }
        for key in keys.KEYS:
            if (node := active.get((key.action, key.tooltip))) and key not in (*keys.MOVES, keys.PALETTE):
                yield SystemCommand(
                    key.tooltip, keys.shown(key)[0], partial(self.run_action, key.action, node)
                )
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
