"""Puts a watch on the screen, and swaps it for another."""

import asyncio
from collections.abc import Awaitable
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Label

from ciwatch.insight.board import Board
from ciwatch.lookups.interest import SCREEN
from ciwatch.model.text import plural
from ciwatch.present.marks import text_of
from ciwatch.present.summary import subject_name, verdict_line
from ciwatch.report.plain import parting_summary
from ciwatch.target.parse import Target
from ciwatch.ui import keys, terminal
from ciwatch.ui.alerts import Alerts
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.downloads import Downloads
from ciwatch.ui.following import follow
from ciwatch.ui.main_screen import MainScreen
from ciwatch.ui.settings import Settings
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher


class _Opening(Screen[None], inherit_bindings=False):
    BINDINGS = [Binding(keys.LEAVE.key, "app.quit")]

    def compose(self) -> ComposeResult:
        yield Label(" ciwatch\n Asking GitHub…")


class WatchApp(BaseApp):
    def __init__(self, watcher: Watcher, opening: Awaitable[Watch], settings: Settings) -> None:
        super().__init__(settings)
        self.main: MainScreen | None = None
        self._watcher = watcher
        self._opening = opening
        self._downloads = Downloads(self)
        self._warned_of = ""
        self._has_begun = asyncio.Event()

    def get_default_screen(self) -> Screen[None]:
        return _Opening()

    def on_mount(self) -> None:
        self.run_worker(self._open_first())
        self.key_gate.hold(self._has_begun.wait())

    async def _open_first(self) -> None:
        await self._begin(await self._opening)

    def on_main_screen_switch_wanted(self, message: MainScreen.SwitchWanted) -> None:
        self.workers.cancel_group(self, "switch")
        self.in_background(self, partial(self._switch, message.target, message.way_back), "switch")

    async def _switch(self, target: Target, way_back: Target | None) -> None:
        # The old watch goes on until the new target is known to exist.
        await asyncio.shield(self._begin(await self._watcher.watch(target, SCREEN), way_back))

    async def _begin(self, watch: Watch, way_back: Target | None = None) -> None:
        old, self.main = self.main, MainScreen(watch, self._downloads, way_back)
        watch.tell = lambda outcome: self.say(outcome.text, "error" if outcome.failed else "information")
        self.clear_notifications()
        with self.batch_update():
            # A question or a log that was opened meanwhile is about the old target.
            while len(self.screen_stack) > 1:
                self.pop_screen()
            await self.push_screen(self.main)
        follow(self.main, watch, partial(self._announce, watch, Alerts()))
        self._has_begun.set()
        if old:
            self.say(_unsent(old.watched), "error")
            await old.watched.close()

    def on_main_screen_leave_wanted(self) -> None:
        """Asks once before it drops a download or a held re-run."""
        held = self.main.watched.dispatcher.unsent_names if self.main else ""
        downloads = len(self._downloads.under_way)
        losses = (f"the order for {held}" if held else "", plural(downloads, "download") if downloads else "")
        unfinished = " and ".join(filter(None, losses))
        if unfinished and unfinished != self._warned_of:
            self._warned_of = unfinished
            self.say(f"Quitting drops {unfinished}. Press q again to quit.", "error")
        else:
            self.exit()

    def _announce(self, watch: Watch, alerts: Alerts, board: Board) -> None:
        self.set_terminal_title(f"{text_of(verdict_line(board))} · {subject_name(board.snapshot.subject)}")
        news = alerts.news(
            board, settled=not watch.is_looking_up(), reruns_to_come=watch.dispatcher.has_reruns_to_come
        )
        if news and self.settings.notify:
            self.write_to_terminal(terminal.notification_sequence(news, self.settings.env))


async def run_watch(watcher: Watcher, opening: Awaitable[Watch], settings: Settings) -> str:
    """The summary to leave in the terminal."""
    app = WatchApp(watcher, opening, settings)
    try:
        await app.run_to_the_end()
        watch = app.main.watched if app.main else None
        return f"{parting_summary(watch.board, watch.now())}\n{_unsent(watch)}".rstrip() if watch else ""
    finally:
        if app.main:
            await app.main.watched.close()


def _unsent(watch: Watch) -> str:
    names = watch.dispatcher.unsent_names
    return f"The order for {names} was still waiting, and was not sent." if names else ""
