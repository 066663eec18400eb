"""Stacks inboxes and pull requests on the screen, and tells their news."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Label

from ciwatch.actions.dispatcher import WriteOutcome
from ciwatch.fetch.interest import SCREEN
from ciwatch.model.text import plural
from ciwatch.report.plain import parting_summary
from ciwatch.target.parse import Target
from ciwatch.triage.board import Board
from ciwatch.ui import keys, terminal
from ciwatch.ui.alerts import Alerts, InboxAlerts
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.downloads import Downloads
from ciwatch.ui.first_picture import FirstPicture
from ciwatch.ui.following import follow
from ciwatch.ui.main_screen import MainScreen
from ciwatch.ui.screens.inbox import InboxScreen
from ciwatch.ui.settings import Settings
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher
from ciwatch.wording.inbox import title_of
from ciwatch.wording.marks import text_of
from ciwatch.wording.summary import subject_name, verdict_line

_NOT_SENT = "The order for {} was still waiting, and was not sent."


class _Opening(Screen[None], inherit_bindings=False):
    BINDINGS = [Binding(keys.LEAVE.key, "app.quit")]

    def compose(self) -> ComposeResult:
        yield Label(" ciwatch\n Asking GitHub…")


class WatchApp(BaseApp):
    def __init__(
        self,
        watcher: Watcher,
        opening: Awaitable[Watch | Inbox],
        settings: Settings,
        picture: FirstPicture | None = None,
    ) -> None:
        super().__init__(settings)
        self._picture = picture
        self._pictured: MainScreen | None = None
        # While the first picture is up, nothing else is painted.
        self._picture_hold = ExitStack()
        if picture and picture.is_shown:
            from ciwatch.ui.handover import HandoverDriver

            self.driver_class = HandoverDriver
            self._picture_hold.enter_context(self.batch_update())
        self._watcher = watcher
        self._opening = opening
        self._downloads = Downloads(self)
        self._warned_of = ""
        # What became of the orders that the end of the app interrupted, to be printed afterwards.
        self.unfinished_orders: list[str] = []
        self._has_begun = asyncio.Event()
        # The screens that hold a watch or an inbox, from the bottom up, each with what ends its hold.
        self._levels: dict[MainScreen | InboxScreen, Callable[[], Awaitable[None]]] = {}

    @property
    def main(self) -> MainScreen | None:
        """The pull request that is open."""
        top = next(reversed(self._levels), None)
        return top if isinstance(top, MainScreen) else None

    def get_default_screen(self) -> Screen[None]:
        return _Opening()

    def on_mount(self) -> None:
        self.run_worker(self._open_first())
        self.key_gate.hold(self._has_begun.wait())

    async def _open_first(self) -> None:
        first = await self._opening
        await (self._show_watch(first, first.close) if isinstance(first, Watch) else self._show_inbox(first))
        self._pictured = self.main
        self._picture_hold.close()
        self._has_begun.set()

    def _keep_picture(self) -> None:
        if self._picture and self._pictured and self._pictured.is_active:
            self._picture.keep(self._pictured.state.board, self.size, self._pictured.body_text())

    async def _show_watch(
        self, watch: Watch, end: Callable[[], Awaitable[None]], way_back: Target | None = None
    ) -> None:
        screen = MainScreen(watch, self._downloads, way_back, is_first=not self._levels)
        watch.tell = self._tell_outcomes
        await self._push(screen, end)
        follow(screen, watch, partial(self._announce, screen, Alerts()))

    def _tell_outcomes(self, outcomes: Sequence[WriteOutcome]) -> None:
        """Show them as one message, bad news first, since each message takes the place of the one before."""
        ordered = sorted(outcomes, key=lambda each: not each.failed)
        text = " ".join(each.text for each in ordered)
        if self.return_code is None and not self.failure:
            self.say(text, "error" if ordered[0].failed else "information")
        else:
            self.unfinished_orders += [
                each.text for each in outcomes if each.text not in self.unfinished_orders
            ]

    async def _show_inbox(self, inbox: Inbox) -> None:
        announce = partial(self._announce_inbox, inbox, InboxAlerts())
        await self._push(InboxScreen(inbox, announce, is_first=not self._levels), inbox.close)

    async def _push(self, screen: MainScreen | InboxScreen, end: Callable[[], Awaitable[None]]) -> None:
        self.clear_notifications()
        self._levels[screen] = end
        await self.push_screen(screen, lambda _: self._end(screen))

    def _end(self, screen: MainScreen | InboxScreen) -> None:
        """A watch that goes back to its inbox keeps its held orders. Any other that is left drops them."""
        held = self._unsent()
        end = self._levels.pop(screen)
        if held != self._unsent():
            self.say(_NOT_SENT.format(held), "error")
        self.run_worker(end())

    def _close_down_to(self, screen: Screen[None]) -> None:
        while self.screen is not screen:
            top = self.screen
            self.pop_screen()
            if isinstance(top, MainScreen | InboxScreen):
                self._end(top)

    def _navigate(self, work: Callable[[], Awaitable[None]]) -> None:
        self.workers.cancel_group(self, "navigation")
        self.in_background(self, work, "navigation")

    async def on_inbox_screen_pull_chosen(self, message: InboxScreen.PullChosen) -> None:
        async def hand_back() -> None:
            message.inbox.hand_back(watch)

        with self.telling_failures("error"):
            watch = message.inbox.open(message.key)
            await self._show_watch(watch, hand_back)

    def on_main_screen_list_wanted(self) -> None:
        asking = self.main
        repository = asking.watched.repository if asking else None

        async def open_list() -> None:
            inbox = await Inbox(self._watcher, repository).start()
            if asking and self.main is asking:
                self._close_down_to(asking)
                await asyncio.shield(self._show_inbox(inbox))
            else:
                await inbox.close()

        lists = (each for each in self._levels if isinstance(each, InboxScreen))
        if below := next((each for each in lists if each.inbox.repository == repository), None):
            self._close_down_to(below)
        else:
            self.say("Listing the pull requests…")
            self._navigate(open_list)
            listing = [each.wait() for each in self.workers if each.group == "navigation"]
            self.key_gate.hold(asyncio.gather(*listing, return_exceptions=True))

    def on_main_screen_switch_wanted(self, message: MainScreen.SwitchWanted) -> None:
        asking = self.main

        async def switch() -> None:
            # The old watch goes on until the new target is known to exist.
            watch = await self._watcher.watch(message.target, SCREEN)
            if asking is None or self.main is not asking:
                await watch.close()
                return
            held = self._unsent()
            with self.batch_update():
                self._close_down_to(self.screen_stack[self.screen_stack.index(asking) - 1])
                await asyncio.shield(self._show_watch(watch, watch.close, message.way_back))
            self.say(_NOT_SENT.format(held) if held != self._unsent() else "", "error")

        self._navigate(switch)

    def _watches(self) -> list[Watch]:
        watches = (
            watch
            for level in self._levels
            for watch in ([level.watched] if isinstance(level, MainScreen) else level.inbox.watches)
        )
        return list(dict.fromkeys(watches))

    def _unsent(self) -> str:
        return ", ".join(filter(None, (watch.dispatcher.unsent_names for watch in self._watches())))

    def on_page_quit_wanted(self) -> None:
        """Asks once before it drops a download or a held re-run."""
        held, downloads = self._unsent(), len(self._downloads.under_way)
        losses = (f"the order for {held}" if held else "", plural(downloads, "download") if downloads else "")
        unfinished = " and ".join(filter(None, losses))
        if unfinished and unfinished != self._warned_of:
            self._warned_of = unfinished
            self.say(f"Quitting drops {unfinished}. Press q again to quit.", "error")
        else:
            self._keep_picture()
            self.exit()

    def _announce(self, screen: MainScreen, alerts: Alerts, board: Board) -> None:
        watch = screen.watched
        if screen is self.main:
            self.set_terminal_title(
                f"{text_of(verdict_line(board))} · {subject_name(board.snapshot.subject)}"
            )
        if self._picture and self._picture.is_due() and not watch.is_looking_up():
            screen.call_after_refresh(self._keep_picture)
        news = alerts.news(
            board, settled=not watch.is_looking_up(), reruns_to_come=watch.dispatcher.has_reruns_to_come
        )
        self._ring(alerts.merge_news(board) or news)

    def _announce_inbox(self, inbox: Inbox, alerts: InboxAlerts) -> None:
        top = next(reversed(self._levels), None)
        if isinstance(top, InboxScreen) and top.inbox is inbox:
            self.set_terminal_title(title_of(inbox, top.lines))
        # A pull request that is open rings for itself, and so does one that a lower inbox lists.
        lowest = next((each.inbox for each in self._levels if isinstance(each, InboxScreen)), None)
        opened = (each.state.board.snapshot.subject for each in self._levels if isinstance(each, MainScreen))
        own = {(subject.repository.full_name, subject.pull.number) for subject in opened if subject.pull}
        for key, text in alerts.news(inbox.entries()):
            self._ring(text if inbox is lowest and key not in own else None)

    def _ring(self, news: str | None) -> None:
        if news and self.settings.notify:
            self.write_to_terminal(terminal.notification_sequence(news, self.settings.env))

    def parting_words(self) -> str:
        """What stays in the terminal."""
        watch = self.main.watched if self.main else None
        return parting_summary(watch.board, watch.now()) if watch else ""

    async def end_all(self) -> None:
        for watch in self._watches():
            if held := await watch.stop_sending():
                self.unfinished_orders.append(_NOT_SENT.format(held))
        while self._levels:
            await self._levels.popitem()[1]()


async def run_watch(
    watcher: Watcher,
    opening: Awaitable[Watch | Inbox],
    settings: Settings,
    picture: FirstPicture,
    on_unfinished_order: Callable[[str], None],
) -> str:
    """Run the screen, and return the summary to leave in the terminal."""
    app = WatchApp(watcher, opening, settings, picture)
    try:
        await app.run_to_the_end()
        return app.parting_words()
    finally:
        await app.end_all()
        for text in app.unfinished_orders:
            on_unfinished_order(text)
