"""Wires a watch to the screen, and swaps it for another."""

import asyncio
import time
from collections.abc import Awaitable

from textual.screen import Screen

from ciwatch.enrich.planner import SCREEN
from ciwatch.insight.board import Board
from ciwatch.model.errors import CiwatchError
from ciwatch.model.text import plural
from ciwatch.report.marks import text_of
from ciwatch.report.plain import parting_summary
from ciwatch.report.summary import subject_name, verdict_line
from ciwatch.target.parse import Target
from ciwatch.ui import outside
from ciwatch.ui.alerts import Alerts
from ciwatch.ui.screens.keyed import KeyedScreen
from ciwatch.ui.screens.main import MainScreen
from ciwatch.ui.settings import Settings
from ciwatch.ui.shell import Shell
from ciwatch.watch import Watch

# Boards come in bursts while things load. Resting as long as the last one took leaves half the time to keys.
_LONGEST_REST = 0.2


class WatchApp(Shell):
    def __init__(self, opening: Awaitable[Watch], settings: Settings) -> None:
        super().__init__(settings)
        self.current: Watch | None = None
        self.main = MainScreen()
        self._opening = opening
        self._warned_of = ""
        self.unsent = ""

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self.run_worker(self._open_first())

    async def _open_first(self) -> None:
        self._begin(await self._opening)

    def on_main_screen_switch_wanted(self, message: MainScreen.SwitchWanted) -> None:
        # In a worker, since keys pass through the same queue as this message.
        self.run_worker(self._switch(message.target), group="switch", exclusive=True)

    async def _switch(self, target: Target) -> None:
        old = self.main.watched
        try:
            # The old watch goes on until the new target is known to exist.
            new = await old.access.watch(target, SCREEN)
        except CiwatchError as error:
            self.main.say(str(error), "failed")
            return
        unsent = _unsent(old)
        self._begin(new)
        self.main.say(unsent, "failed")

    def leave(self, screen: KeyedScreen) -> None:
        """Asks once before it drops a download or a held re-run."""
        unfinished = self.unfinished_work()
        if unfinished and unfinished != self._warned_of:
            self._warned_of = unfinished
            screen.say(f"Quitting drops {unfinished}. Press q again to quit.", "failed")
        else:
            self.exit()

    def unfinished_work(self) -> str:
        held = self.current.dispatcher.unsent_names if self.current else ""
        downloads = len(self.main.downloads.under_way)
        return " and ".join(
            [f"the order for {held}"] * bool(held) + [plural(downloads, "download")] * bool(downloads)
        )

    def _begin(self, watch: Watch) -> None:
        # A question or a log that was opened meanwhile is about the old target.
        while self.current and len(self.screen_stack) > 1:
            self.pop_screen()
        self.current = watch
        watch.tell = lambda outcome: self._keyed_screens()[-1].say(
            outcome.text, "failed" if outcome.failed else ""
        )
        self.main.begin(watch)
        self.run_worker(self._follow(watch), group="follow", exclusive=True)

    def _keyed_screens(self) -> list[KeyedScreen]:
        over = (each for each in self.screen_stack[1:] if isinstance(each, KeyedScreen) and each.is_mounted)
        return [self.main, *over]

    async def _follow(self, watch: Watch) -> None:
        alerts = Alerts()
        try:
            async for board in watch.boards():
                began = time.perf_counter()
                for screen in self._keyed_screens():
                    screen.show(board)
                self._announce(
                    board,
                    alerts.news(
                        board,
                        settled=not watch.is_looking_up(),
                        reruns_to_come=watch.dispatcher.has_reruns_to_come,
                    ),
                )
                await asyncio.sleep(min(_LONGEST_REST, time.perf_counter() - began))
        finally:
            self.unsent = _unsent(watch) if watch is self.current else ""
            await watch.close()

    def _announce(self, board: Board, news: str | None) -> None:
        self.set_terminal_title(f"{text_of(verdict_line(board))} · {subject_name(board.snapshot.subject)}")
        if news and self.settings.notify:
            self.write_to_terminal(outside.notification_sequence(news, self.settings.env))


async def run_watch(opening: Awaitable[Watch], settings: Settings) -> str:
    """The summary to leave in the terminal."""
    app = WatchApp(opening, settings)
    await app.run_to_the_end()
    if app.current is None:
        return ""
    summary = parting_summary(app.current.board, app.current.now())
    return f"{summary}\n{app.unsent or _unsent(app.current)}".rstrip()


def _unsent(watch: Watch) -> str:
    names = watch.dispatcher.unsent_names
    return f"The order for {names} was still waiting, and was not sent." if names else ""
