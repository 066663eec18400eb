"""The app that opens and closes inboxes, commits and histories, and raises their alerts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Label

from ciwatch.actions.outcomes import WriteOutcome
from ciwatch.fetch.subscriptions import SCREEN
from ciwatch.model.subject import Subject
from ciwatch.model.text import plural
from ciwatch.report.history import history_summary
from ciwatch.report.plain import exit_summary_text
from ciwatch.target.parse import Target
from ciwatch.triage.board import Board
from ciwatch.ui import keys, terminal
from ciwatch.ui.alerts import InboxAlerts, RunAlerts, StepAlerts
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.cached_frame import CachedFrame
from ciwatch.ui.commit.downloads import DownloadQueue
from ciwatch.ui.commit.screen import CommitScreen
from ciwatch.ui.following import follow
from ciwatch.ui.history.screen import HistoryScreen
from ciwatch.ui.history.tab import HistoryTab
from ciwatch.ui.inbox.screen import InboxScreen
from ciwatch.ui.settings import Settings
from ciwatch.ui.textual_internals import driver_keeping_the_screen
from ciwatch.ui.writes.asking import Asker
from ciwatch.ui.writes.questions import WriteRequested
from ciwatch.watch.history import HistoryWatch
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher
from ciwatch.wording.inbox import title_of
from ciwatch.wording.marks import text_of
from ciwatch.wording.summary import subject_name, verdict_line

T = TypeVar("T", Inbox, HistoryWatch)

_LiveScreen = CommitScreen | InboxScreen | HistoryScreen
_NOT_SENT = "The request for {} was still waiting, and was not sent."


class _LoadingScreen(Screen[None], inherit_bindings=False):
    BINDINGS = [Binding(keys.LEAVE.key, "app.quit")]

    def compose(self) -> ComposeResult:
        yield Label(" ciwatch\n Asking GitHub…")


class WatchApp(BaseApp):
    """The app that moves between commits, inboxes and histories, and releases what their screens hold."""

    def __init__(
        self,
        watcher: Watcher,
        opening: Awaitable[Watch | Inbox | HistoryWatch],
        settings: Settings,
        cached_frame: CachedFrame | None = None,
    ) -> None:
        super().__init__(settings)
        self._cached_frame = cached_frame
        self._first_screen: CommitScreen | None = None
        # While the cached frame is up, nothing else is painted.
        self._painting_paused = ExitStack()
        if cached_frame and cached_frame.is_shown:
            self.driver_class = driver_keeping_the_screen()
            self._painting_paused.enter_context(self.batch_update())
        self._watcher = watcher
        self._opening = opening
        self._downloads = DownloadQueue(self)
        self._asker = Asker(self)
        self._warned_of = ""
        # What became of the write requests that the exit interrupted, to be printed afterwards.
        self.unfinished_writes: list[str] = []
        self._has_begun = asyncio.Event()

    @property
    def _live_screens(self) -> list[_LiveScreen]:
        """Return the screens that hold something live, bottom first. After exit, those that did."""
        stack = self.screens_at_exit or self.screen_stack
        return [screen for screen in stack if isinstance(screen, _LiveScreen)]

    @property
    def _inbox_screens(self) -> list[InboxScreen]:
        return [screen for screen in self._live_screens if isinstance(screen, InboxScreen)]

    @property
    def commit_screen(self) -> CommitScreen | None:
        """Return the screen of the commit that is open, unless an inbox or a history covers it."""
        top = next(reversed(self._live_screens), None)
        return top if isinstance(top, CommitScreen) else None

    def get_default_screen(self) -> Screen[None]:
        return _LoadingScreen()

    def on_mount(self) -> None:
        self.run_worker(self._open_first())
        self.key_queue.hold(self._has_begun.wait())

    async def _open_first(self) -> None:
        first = await self._opening
        if isinstance(first, Watch):
            await first.wait_for_remembered()
            await self._show_watch(first, first.close)
        elif isinstance(first, Inbox):
            await self._show_inbox(first)
        else:
            await self.push_screen(HistoryScreen(first))
        self._first_screen = self.commit_screen
        self._painting_paused.close()
        self._has_begun.set()

    def _save_cached_frame(self) -> None:
        screen = self._first_screen
        if self._cached_frame and screen and screen.is_active:
            self._cached_frame.save(screen.state.board, self.size, screen.body_text())

    async def _show_watch(
        self, watch: Watch, release: Callable[[], Awaitable[None]], previous_target: Target | None = None
    ) -> None:
        screen = CommitScreen(watch, release, self._downloads, previous_target)
        self.clear_notifications()
        await self.push_screen(screen)
        alerts = StepAlerts() if watch.board.merging else RunAlerts()
        follow(screen, watch, partial(self._announce, screen, alerts))

    def on_write_requested(self, message: WriteRequested) -> None:
        message.target.watch.writes.on_outcome = self._show_outcomes
        self._asker.ask(message.question, message.target)

    def _show_outcomes(self, outcomes: Sequence[WriteOutcome]) -> None:
        """Show the outcomes as one message, failures first, since each message replaces the last."""
        ordered = sorted(outcomes, key=lambda each: not each.failed)
        text = " ".join(each.text for each in ordered)
        if self.return_code is None and not self.failure:
            self.show_message(text, "error" if ordered[0].failed else "information")
        else:
            self.unfinished_writes += [
                each.text for each in outcomes if each.text not in self.unfinished_writes
            ]

    async def _show_inbox(self, inbox: Inbox) -> None:
        announce = partial(self._announce_inbox, inbox, InboxAlerts(inbox))
        self.clear_notifications()
        await self.push_screen(InboxScreen(inbox, announce))

    def pop_screen(self) -> AwaitComplete:
        """Close the top screen, and release its watch or inbox.

        A watch that goes back to its inbox keeps its held write requests. Any other drops them.
        """
        screen, held = self.screen, self._unsent()
        popped = super().pop_screen()
        if isinstance(screen, _LiveScreen):
            if held != self._unsent():
                self.show_message(_NOT_SENT.format(held), "error")
            self.run_worker(screen.release())
        return popped

    def _close_down_to(self, screen: Screen[None]) -> None:
        while self.screen is not screen:
            self.pop_screen()

    def _navigate(self, work: Callable[[], Awaitable[None]]) -> None:
        self.workers.cancel_group(self, "navigation")
        self.in_background(self, work, "navigation")

    async def on_inbox_screen_pull_chosen(self, message: InboxScreen.PullChosen) -> None:
        async def hand_back() -> None:
            message.inbox.hand_back(watch)

        with self.showing_errors("error"):
            watch = message.inbox.open(message.key)
            await self._show_watch(watch, hand_back)

    def on_commit_screen_list_requested(self) -> None:
        origin = self.commit_screen
        repository = origin.watched.board.snapshot.subject.repository if origin else None
        if below := next((each for each in self._inbox_screens if each.inbox.repository == repository), None):
            self._close_down_to(below)
        else:
            self.show_message("Listing the pull requests…")
            self._open_above(origin, Inbox(self._watcher, repository).start, self._show_inbox)

    def on_commit_screen_history_requested(self, message: CommitScreen.HistoryRequested) -> None:
        async def show(watch: HistoryWatch) -> None:
            self.clear_notifications()
            await self.push_screen(HistoryScreen(watch, message.job))

        for screen in (each for each in self._live_screens if isinstance(each, HistoryScreen)):
            shown = screen.watched.query
            if shown.repository == message.query.repository and message.query.branch in ("", shown.branch):
                self._close_down_to(screen)
                return
        self.show_message("Reading the history…")
        self._open_above(self.commit_screen, partial(self._watcher.history, message.query), show)

    def _open_above(
        self,
        origin: CommitScreen | None,
        start: Callable[[], Awaitable[T]],
        show: Callable[[T], Awaitable[None]],
    ) -> None:
        """Start an inbox or a history, and show it unless the user has left the commit. Keys wait for it."""

        async def start_and_show() -> None:
            started = await start()
            if origin is not None and self.commit_screen is origin:
                self._close_down_to(origin)
                await asyncio.shield(show(started))
            else:
                await started.close()

        self._navigate(start_and_show)
        starting = [each.wait() for each in self.workers if each.group == "navigation"]
        self.key_queue.hold(asyncio.gather(*starting, return_exceptions=True))

    async def on_history_tab_open_requested(self, message: HistoryTab.OpenRequested) -> None:
        place = message.destination
        job_id = place.job.id if place.job else None
        subject = Subject(message.repository, place.sha, run_id=place.run_id, job_id=job_id)
        watch = self._watcher.watch_subject(subject, SCREEN)
        await self._show_watch(watch, watch.close)

    def on_commit_screen_switch_requested(self, message: CommitScreen.SwitchRequested) -> None:
        origin = self.commit_screen

        async def switch() -> None:
            # The old watch goes on until the new target is known to exist.
            watch = await self._watcher.watch(message.target, SCREEN)
            if origin is None or self.commit_screen is not origin:
                await watch.close()
                return
            held = self._unsent()
            with self.batch_update():
                self._close_down_to(self.screen_stack[self.screen_stack.index(origin) - 1])
                await asyncio.shield(self._show_watch(watch, watch.close, message.previous_target))
            self.show_message(_NOT_SENT.format(held) if held != self._unsent() else "", "error")

        self._navigate(switch)

    def _watches(self) -> list[Watch]:
        watches: list[Watch] = []
        for screen in self._live_screens:
            if isinstance(screen, CommitScreen):
                watches.append(screen.watched)
            elif isinstance(screen, InboxScreen):
                watches += screen.inbox.watches
        return list(dict.fromkeys(watches))

    def _unsent(self) -> str:
        return ", ".join(filter(None, (watch.writes.unsent_names for watch in self._watches())))

    def on_page_quit_requested(self) -> None:
        """Quit, but ask once before dropping a download, a held re-run or a draft."""
        held, downloads = self._unsent(), len(self._downloads.in_progress)
        losses = (
            f"the request for {held}" if held else "",
            plural(downloads, "download") if downloads else "",
            f"your draft for {', '.join(self._asker.drafts)}" if self._asker.drafts else "",
        )
        unfinished = " and ".join(filter(None, losses))
        if unfinished and unfinished != self._warned_of:
            self._warned_of = unfinished
            self.show_message(f"Quitting drops {unfinished}. Press q again to quit.", "error")
        else:
            self._save_cached_frame()
            self.exit()

    def _announce(self, screen: CommitScreen, alerts: StepAlerts | RunAlerts, board: Board) -> None:
        watch = screen.watched
        if screen is self.commit_screen:
            self._watcher.seen.note(board)
            self.set_terminal_title(
                f"{text_of(verdict_line(board))} · {subject_name(board.snapshot.subject)}"
            )
        if self._cached_frame and self._cached_frame.is_due() and not watch.is_fetching():
            screen.call_after_refresh(self._save_cached_frame)
        settled, reruns_to_come = not watch.is_fetching(), watch.writes.has_reruns_to_come
        self._alert(alerts.news(board, watch.session.now(), settled=settled, reruns_to_come=reruns_to_come))

    def _announce_inbox(self, inbox: Inbox, alerts: InboxAlerts) -> None:
        screens = self._live_screens
        top = screens[-1] if screens else None
        if isinstance(top, InboxScreen) and top.inbox is inbox:
            self.set_terminal_title(title_of(inbox, top.lines))
        # A pull request that is open raises its own alerts, and the lowest inbox those of the others.
        lowest = next((screen.inbox for screen in self._inbox_screens), None)
        subjects = (each.state.board.snapshot.subject for each in screens if isinstance(each, CommitScreen))
        opened = {(each.repository.full_name, each.pull.number) for each in subjects if each.pull}
        for key, text in alerts.news():
            if inbox is lowest and key not in opened:
                self._alert(text)

    def _alert(self, text: str | None) -> None:
        if text and self.settings.notify:
            self.write_to_terminal(terminal.notification_sequence(text, self.settings.env))

    def exit_summary(self) -> str:
        """Return the summary to leave in the terminal."""
        top, now = next(reversed(self._live_screens), None), self._watcher.session.now()
        if isinstance(top, HistoryScreen):
            return history_summary(top.watched.history, now)
        return exit_summary_text(top.watched.board, now) if isinstance(top, CommitScreen) else ""

    def unsent_drafts(self) -> list[str]:
        """Return the drafts to leave in the terminal, so that nothing that the user wrote is lost."""
        return [
            f"Your unsent draft for {name}:\n\n{draft.text}" for name, draft in self._asker.drafts.items()
        ]

    async def release_all(self) -> None:
        """Stop sending, and release every watch and inbox that was open at exit."""
        for watch in self._watches():
            if held := await watch.writes.stop():
                self.unfinished_writes.append(_NOT_SENT.format(held))
        for screen in reversed(self._live_screens):
            await screen.release()


async def run_watch(
    watcher: Watcher,
    opening: Awaitable[Watch | Inbox | HistoryWatch],
    settings: Settings,
    cached_frame: CachedFrame,
    on_unfinished_write: Callable[[str], None],
    before_taking_terminal: Callable[[], None],
) -> str:
    """Run the screen, and return the summary to leave in the terminal."""
    app = WatchApp(watcher, opening, settings, cached_frame)
    app.before_taking_terminal = before_taking_terminal
    try:
        await app.run_until_exit()
        return app.exit_summary()
    finally:
        await app.release_all()
        for text in (*app.unfinished_writes, *app.unsent_drafts()):
            on_unfinished_write(text)
