"""Lets keys through one at a time, so that those typed ahead reach the screen that an earlier one opens."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from textual import events
from textual.app import App
from textual.command import CommandPalette
from textual.dom import DOMNode

# A key's handler may post a message, whose handler may post another.
_MOST_ROUNDS = 6


class KeyGate:
    def __init__(self, app: App[Any], deliver: Callable[[events.Key], Awaitable[None]]) -> None:
        self._app = app
        self._deliver = deliver
        self._keys: deque[events.Key] = deque()
        self._arrived = asyncio.Event()
        self._hold: asyncio.Future[Any] | None = None
        self.is_idle = False

    def put(self, key: events.Key) -> None:
        is_text = any(each.key == "slash" for each in self._keys)
        if self._hold and key.key in ("q", "escape") and not is_text:
            self._hold.cancel()
            self._keys.clear()
        self._keys.append(key)
        self.is_idle = False
        self._arrived.set()

    def hold(self, until: Awaitable[Any]) -> None:
        """No key passes meanwhile, and q or escape calls it off."""
        self._hold = asyncio.ensure_future(until)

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
            # Or enter would run the palette's entry that was first before the last letter.
            searches = (each.wait() for each in self._app.workers if isinstance(each.node, CommandPalette))
            await asyncio.gather(*searches, return_exceptions=True)
        await self._deliver(key)

    async def _wait_out(self, hold: asyncio.Future[Any]) -> None:
        await asyncio.wait([hold])
        self._hold = None if self._hold is hold else self._hold
        if not hold.cancelled():
            hold.result()

    async def _settle(self) -> None:
        """Until all that lies on a key's way, from the focus up to the app, has dealt with its messages."""
        for round_ in range(_MOST_ROUNDS):
            way = self._way()
            for node in way:
                await _caught_up(node)
            is_quiet = not any(node.message_queue_size for node in way)
            if round_ and is_quiet and way == self._way():
                return

    def _way(self) -> list[DOMNode]:
        stack = self._app.screen_stack
        return (stack[-1].focused or stack[-1]).ancestors_with_self if stack else [self._app]


async def _caught_up(node: DOMNode) -> None:
    done = asyncio.get_running_loop().create_future()
    # Textual inspects each callback's signature, which for a built-in method takes a quarter of a key's time.
    if node.call_later(lambda: done.set_result(None)):
        # A node that is closed meanwhile never calls back.
        await asyncio.wait([done, *filter(None, [node._task])], return_when=asyncio.FIRST_COMPLETED)
