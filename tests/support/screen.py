"""Drives the real app through Textual's pilot, on a world whose clock the test moves."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key, key_to_character

from ciwatch.model.branches import HistoryQuery
from ciwatch.ui.app import WatchApp
from ciwatch.ui.history.screen import HistoryScreen
from ciwatch.ui.inbox.screen import InboxScreen
from ciwatch.ui.settings import Settings
from ciwatch.ui.textual_internals import message_task, screen_text
from ciwatch.watch.inbox import Inbox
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
        return screen_text(self.app.screen)

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def detail(self):
        """The detail pane's whole text as one line, so that wrapping does not matter."""
        rows = self.app.commit_screen.tab.detail.rows
        spans = (row.spans() if callable(row.spans) else row.spans for row in rows)
        return _as_one_line("".join(text for text, _ in each).removeprefix("│") for each in spans)

    @property
    def view(self):
        """The lines of the tab's own pane."""
        x, y, width, height = self.app.commit_screen.tab.view.content_region
        return [line[x : x + width] for line in self.lines[y : y + height]]

    @property
    def dialog(self):
        """What is inside the dialog's frame, as one line."""
        frames = self.app.screen.query("#dialog")
        x, y, width, height = frames.first().content_region if frames else (0, 0, 0, 0)
        return _as_one_line(line[x : x + width].strip("▸") for line in self.lines[y : y + height])

    @property
    def message(self):
        return " ".join(each.message for each in self.app._notifications)

    @property
    def job(self):
        """The name of the job under the cursor."""
        job_view = self.app.commit_screen.tab.selection.job_view
        return job_view.job.name if job_view else None

    async def press(self, *keys):
        for key in keys:
            self.type_ahead(key)
            await self.pilot.pause()
            await self.until(lambda: self.app.key_queue.is_idle or self.app.return_code is not None)
        await self.pilot.pause()

    def type_ahead(self, *keys):
        """All at once, as a fast typist's keys arrive."""
        for key in keys:
            character = key if len(key) == 1 else key_to_character(key)
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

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
        await self.until(self._has_caught_up)
        await self.world.clock.advance(seconds)
        # What the screen has seen may make it want more.
        seen = None
        while self.app.commit_screen and seen is not self.app.commit_screen.watched.board:
            seen = self.app.commit_screen.watched.board
            await self.until(self._has_caught_up)
            await self.world.clock.advance(0)
            await self.pilot.pause()

    def _has_caught_up(self):
        screen = self.app.commit_screen
        if screen is None:
            return any(isinstance(each, InboxScreen | HistoryScreen) for each in self.app.screen_stack)
        return screen.is_mounted and screen.state.board is screen.watched.board and not screen.subscribe_timer


def _as_one_line(lines):
    return " ".join(" ".join(lines).split())


@asynccontextmanager
async def on_screen(
    world, size=(120, 40), *, target=None, inbox=False, history=False, read_only=False, **settings
):
    target = world.target(f"https://github.com/{world.scene.repository}" if history else target)
    await world.clock.settle()
    async with world.watcher(target, read_only=read_only) as watcher:
        if history:
            opening = asyncio.ensure_future(watcher.history(HistoryQuery(target.repository)))
        else:
            opening = asyncio.ensure_future(
                Inbox(watcher, None, warm=True).start() if inbox else watcher.watch_warm(target, LIVE)
            )
        app = WatchApp(watcher, opening, Settings(**settings))
        try:
            async with app.run_test(size=size, notifications=True) as pilot:
                driver = Driver(pilot, world)
                await (driver.until("Inbox") if inbox else driver.play())
                yield driver
                # A real exit ends the app's messages and workers first, and `run_test` the screens first.
                app.exit()
                await asyncio.wait([message_task(app)], timeout=_PATIENCE)
        finally:
            await app.release_all()
            await (await opening).close()
