"""Delivers keys one at a time, so that those typed ahead reach the screen that an earlier one opens."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.command import CommandPalette
from textual.dom import DOMNode

from ciwatch.ui.textual_internals import message_task

# A key's handler may post a message, whose handler may post another.
_MAX_ROUNDS = 6


class KeyQueue:
    """The keys that wait until the previous key has had its whole effect."""

    def __init__(self, app: App[Any], deliver: Callable[[events.Key], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._keys: deque[events.Key] = deque()
        self._arrived = asyncio.Event()
        self._hold: asyncio.Future[Any] | None = None
        self._is_held_for_dialog = False
        self.is_idle = False

    def put(self, key: events.Key) -> None:
        is_text = any(each.key == "slash" for each in self._keys)
        if self._hold and self._is_held_for_dialog:
            # A q may be a letter of a comment, and escape closes only the dialog that is to come.
            if key.key == "escape" and self._hold.cancel():
                self._keys.clear()
                return
        elif self._hold and key.key in ("q", "escape") and not is_text:
            self._hold.cancel()
            self._keys.clear()
        self._keys.append(key)
        self.is_idle = False
        self._arrived.set()

    def hold(self, until: Awaitable[Any], *, for_dialog: bool = False) -> None:
        """Hold back all keys until the awaitable is done. Pressing q or escape cancels it."""
        self._hold, self._is_held_for_dialog = asyncio.ensure_future(until), for_dialog

    async def run(self) -> None:
        try:
            while True:
                await self._settle()
                if self._hold:
                    await self._wait_out(self._hold)
                elif self._keys:
                    await self._pass_next()
                else:
                    self.is_idle = True
                    self._arrived.clear()
                    await self._arrived.wait()
                    if not self._hold:
                        await self._pass_next()
        finally:
            if self._hold:
                self._hold.cancel()

    async def _pass_next(self) -> None:
        key = self._keys.popleft()
        if not key.is_printable:
            # Wait for the palette's search, or enter would run the entry that led before the last letter.
            searches = (each.wait() for each in self._app.workers if isinstance(each.node, CommandPalette))
            await asyncio.gather(*searches, return_exceptions=True)
        await self._deliver(key)

    async def _wait_out(self, hold: asyncio.Future[Any]) -> None:
        await asyncio.wait([hold])
        self._hold = None if self._hold is hold else self._hold
        # A gather that was cancelled raises this too, though it does not count as cancelled.
        with suppress(asyncio.CancelledError):
            hold.result()

    async def _settle(self) -> None:
        """Wait until every node from the focus up to the app has handled its messages."""
        for round_ in range(_MAX_ROUNDS):
            path = self._key_path()
            for node in path:
                await _caught_up(node)
            is_quiet = not any(node.message_queue_size for node in path)
            if round_ and is_quiet and path == self._key_path():
                return

    def _key_path(self) -> list[DOMNode]:
        stack = self._app.screen_stack
        return (stack[-1].focused or stack[-1]).ancestors_with_self if stack else [self._app]


async def _caught_up(node: DOMNode) -> None:
    done = asyncio.get_running_loop().create_future()
    # Textual inspects each callback's signature, which for a built-in method takes a quarter of a key's time.
    if node.call_later(lambda: done.set_result(None)):
        # A node that is closed meanwhile never calls back.
        await asyncio.wait([done, *filter(None, [message_task(node)])], return_when=asyncio.FIRST_COMPLETED)
