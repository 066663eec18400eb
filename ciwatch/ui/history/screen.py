"""The screen of a branch's history: its header, its two tabs, and the actions that belong to neither."""

import asyncio
from functools import partial

from textual.binding import Binding
from textual.timer import Timer

from ciwatch.report.history import markdown_history
from ciwatch.ui import keys
from ciwatch.ui.history.commits_tab import CommitsTab
from ciwatch.ui.history.flaky_tab import FlakyTab
from ciwatch.ui.history.tab import HistoryTab
from ciwatch.ui.lines import spread, wrap
from ciwatch.ui.screens.tabbed import TabbedScreen
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.watch.history import HistoryWatch
from ciwatch.wording.history import history_notices, history_title, status_line
from ciwatch.wording.marks import Span, ago, text_of

_TICK = 5
_REDRAW_PAUSE = 0.05
# A cursor that is passing over a failure should not cost a request.
_READ_DELAY = 0.25
_NOTICE_LINES = 3


class HistoryScreen(TabbedScreen[HistoryTab]):
    """The tabbed screen that follows a history."""

    BINDINGS = [*keys.HISTORY_TABS, keys.REFRESH, keys.COPY_SUMMARY]

    def __init__(self, watch: HistoryWatch, job: tuple[int, str] | None = None) -> None:
        """Show the history, with the cursor on `job`, which is a workflow's id and a job's name."""
        self._banner = Banner()
        self._commits_tab = CommitsTab(watch.history, job)
        super().__init__(self._banner, [self._commits_tab, FlakyTab(watch.history)])
        self.watched = watch
        self.release = watch.close
        self._read_timer: Timer | None = None

    def on_mount(self) -> None:
        self.run_worker(self._follow)  # type: ignore[arg-type]
        self.set_interval(_TICK, self._draw_header)

    def on_resize(self) -> None:
        self._draw_header()

    def on_screen_resume(self) -> None:
        self._draw_header()

    async def _follow(self) -> None:
        async for history in self.watched.histories():
            for tab in self.tabs.values():
                tab.show(history)
            self.tab.redraw()
            self._draw_header()
            self.draw_bars()
            await asyncio.sleep(_REDRAW_PAUSE)

    def _draw_header(self) -> None:
        history, now, width = self.tab.history, self.watched.session.now(), self.app.size.width - 2
        right = [("simulated  ", "warning")] if self.app.settings.simulated else []
        if history.records.checked_at and (history.is_complete or not history.records.is_loading):
            right.append((ago(now - history.records.checked_at), "muted"))
        else:
            right.append(("loading" if history.records.is_loading else "", "muted"))
        title, status = history_title(history), status_line(history, now)
        notices = [
            [(line, role)] for text, role in history_notices(history, now) for line in wrap(text, width)
        ]
        lines = [spread(title, right, width), *_wrapped(status, width), *notices[:_NOTICE_LINES]]
        self._banner.set_lines([([(" ", ""), *line], "") for line in lines])
        self.draw_tab_labels()
        if self.is_active:
            self.app.set_terminal_title(f"{status[0][0].rstrip(',')} · {title[0][0]}")

    def hints(self) -> list[Binding]:
        return [*([keys.REFRESH] if self.tab.history.records.errors else []), *super().hints()]

    def on_key(self) -> None:
        self._commits_tab.is_touched = True

    on_mouse_down = on_key

    def on_changed(self) -> None:
        if self._read_timer:
            self._read_timer.stop()
        self._read_timer = self.set_timer(_READ_DELAY, self._read_log)

    def _read_log(self) -> None:
        job = self.tab.failed_job()
        if job and job.id not in self.tab.history.records.failures:
            self.app.in_background(self, partial(self.watched.read_failure, job))

    async def back_from_tab(self) -> None:
        if self.tab is self._commits_tab:
            await super().back_from_tab()
        else:
            await self.action_show_tab("commits")

    def action_refresh(self) -> None:
        self.app.in_background(self, self.watched.refresh)
        self.app.show_message("Refreshing…")

    def action_copy_summary(self) -> None:
        self.app.copy(markdown_history(self.tab.history, self.watched.session.now()))


def _wrapped(status: list[Span], width: int) -> list[list[Span]]:
    """Return the status on up to two lines, since its end names the author."""
    word, role = status[0]
    first, *rest = wrap(text_of(status), width, hang=2)
    lines = [[(first[: len(word)], role), (first[len(word) :], "")]]
    return lines + ([[(f"  {' '.join(line.strip() for line in rest)}", "")]] if rest else [])
