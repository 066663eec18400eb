"""Drives the real app through Textual's pilot, on a world whose clock the test moves."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events

from ciwatch.ui.app import WatchApp
from ciwatch.ui.settings import Settings
from tests.support.world import LIVE

_PATIENCE = 30


class Driver:
    def __init__(self, pilot, world=None):
        self.pilot = pilot
        self.app = pilot.app
        self.world = world
        # What went to the terminal beside the screen: titles, bells and notifications.
        self.sequences = []
        self.app.write_to_terminal = self.sequences.append

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def detail(self):
        """The detail pane's whole text as one line, so that wrapping does not matter."""
        return _as_one_line(self.app.main.detail.rows)

    @property
    def dialog(self):
        return _as_one_line(self.app.screen.rows.rows)

    @property
    def message(self):
        message = self.app.screen.footer.message
        return message[0] if message else ""

    @property
    def job(self):
        """The name of the job under the cursor."""
        cell = self.app.main.selection.cell
        return cell.job.name if cell else None

    async def press(self, *keys):
        await self.pilot.press(*keys)

    def type_ahead(self, *keys):
        """All at once, as a fast typist's keys arrive."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def until(self, condition):
        """`condition` is text to see, or a function. No simulated time passes."""
        deadline = time.monotonic() + _PATIENCE
        while not (condition() if callable(condition) else condition in self.text):
            if self.app.failure:
                raise self.app.failure
            assert time.monotonic() < deadline, f"gave up waiting for {condition!r} at:\n{self.text}"
            await self.pilot.pause()
            if self.world:
                await self.world.clock.advance(0)

    async def play(self, seconds=0):
        """Lets simulated time pass, and returns when the screen shows all that has come of it."""
        await self.world.clock.advance(seconds)
        main = self.app.main
        await self.until(lambda: self.app.current and main.state.board is self.app.current.board)
        main.attend()
        await self.world.clock.advance(0)
        await self.until(lambda: main.state.board is self.app.current.board)
        main.show(self.app.current.board)
        await self.pilot.pause()


def _as_one_line(rows):
    spans = (row.spans() if callable(row.spans) else row.spans for row in rows)
    return " ".join(" ".join("".join(text for text, _ in each).removeprefix("│") for each in spans).split())


@asynccontextmanager
async def on_screen(world, size=(120, 40), *, target=None, read_only=False, **settings):
    target = world.target(target)
    await world.clock.settle()
    async with world.watcher(target, read_only=read_only) as watcher:
        opening = asyncio.ensure_future(watcher.watch(target, LIVE))
        app = WatchApp(opening, Settings(**settings))
        try:
            async with app.run_test(size=size) as pilot:
                driver = Driver(pilot, world)
                await driver.play()
                yield driver
        finally:
            if app.current:
                await app.current.close()
