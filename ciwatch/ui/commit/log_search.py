"""Searches the logs of many jobs for one text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial

from textual.binding import Binding

from ciwatch.checks.groups import JobView
from ciwatch.fetch.log_search import LogSearch
from ciwatch.logs.search import occurrences
from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey
from ciwatch.model.text import plural
from ciwatch.model.values import Value
from ciwatch.ui import keys
from ciwatch.ui.commit.job_log import JobLogScreen
from ciwatch.ui.lines import meter, spread
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.failures import job_label
from ciwatch.wording.marks import STATE_MARKS, Span

_LINES_A_JOB = 20
_DRAW_PAUSE = 0.2
_CONTEXT = 20


class _Found(Value):
    job_view: JobView
    count: int
    lines: tuple[tuple[int, str], ...]


class SearchScreen(ListPage[tuple[JobView, int]]):
    """The matching lines of many logs, by job."""

    BINDINGS = [keys.OPEN, keys.SEARCH, keys.STOP_SEARCH]

    def __init__(
        self, watch: Watch, job_views: Sequence[JobView], mark: Callable[[frozenset[JobKey]], None]
    ) -> None:
        super().__init__()
        self._watch, self._job_views, self._mark = watch, job_views, mark
        self._search = LogSearch(watch.downloads, job_views, "")
        if not self._search.job_views:
            raise UsageError("None of these jobs has ended with a log, so there is nothing to search yet.")
        self._typed = ""
        self._found: list[_Found] = []
        # By the reason, the jobs whose logs were not read.
        self._unread: dict[str, list[str]] = {}
        self._done = self._drawn = 0
        self._awaits_confirmation = self._is_running = False

    def hints(self) -> list[Binding]:
        stop = [keys.STOP_SEARCH] if self._is_running else []
        return [*([keys.OPEN] if self._found else []), *stop, keys.SEARCH, keys.HELP, keys.BACK]

    async def on_mount(self) -> None:
        self.set_interval(_DRAW_PAUSE, lambda: self._draw() if self._done != self._drawn else None)
        await self.action_search()

    async def action_search(self) -> None:
        def take(text: str) -> None:
            self._typed = text

        await Prompt(self.rows, self._typed, take, self._prepare).open_in(self)

    def _prepare(self) -> None:
        if not self._typed.strip():
            return
        self.action_stop_search()
        self._search = LogSearch(self._watch.downloads, self._job_views, self._typed)
        self._found, self._unread, self._done = [], {}, 0
        self._mark(frozenset())
        self._awaits_confirmation = self._search.is_large
        if self._awaits_confirmation:
            self._draw()
        else:
            self._start()

    def _start(self) -> None:
        self._awaits_confirmation, self._is_running = False, True
        self.app.in_background(self, partial(self._run, self._search), "search")
        self._draw()

    async def _run(self, search: LogSearch) -> None:
        async with aclosing(search.results(in_order=False)) as results:
            async for each in results:
                self._done += 1
                if each.error:
                    self._unread.setdefault(str(each.error), []).append(job_label(each.job_view))
                elif each.numbers:
                    self._found.append(
                        _Found(each.job_view, len(each.numbers), tuple(each.lines(_LINES_A_JOB)))
                    )
                    if len(self._found) == 1:
                        self._draw()
        self._is_running = False
        self._draw()

    def action_stop_search(self) -> None:
        self.workers.cancel_group(self, "search")
        self._is_running = False
        self._draw()

    def _draw(self) -> None:
        self._drawn = self._done
        self._mark(frozenset(each.job_view.key for each in self._found))
        self.rows.rebuild()
        self.draw_bars()

    def draw_bars(self) -> None:
        super().draw_bars()
        search, total = self._search, len(self._search.job_views)
        left, right = [(f" Search {plural(total, 'log')}", "strong")], []
        if search.text and not self._awaits_confirmation:
            lines = sum(each.count for each in self._found)
            left = [
                (f" {search.text}", "strong"),
                (f"  {plural(lines, 'line')} in {plural(len(self._found), 'job')}", ""),
            ]
            read = self._done - sum(map(len, self._unread.values()))
            stopped = "stopped, " if self._done < total and not self._is_running else ""
            bar = meter(self._done / total, 12, "accent") if self._is_running else []
            right = [
                *bar,
                (f" {stopped}{read:,} of {plural(total, 'log')} ", "warning" if stopped else "muted"),
            ]
        self.banner.set_lines([(spread(left, right, self.app.size.width), "bar")])

    def build(self, width: int) -> Iterator[Row[tuple[JobView, int]]]:
        search = self._search
        if not search.text or self._awaits_confirmation:
            yield from paragraph(_cost(search), "warning" if self._awaits_confirmation else "muted", width)
            advice = "Press enter to search. For fewer jobs, press esc and filter them with / first."
            yield from paragraph(
                advice if self._awaits_confirmation else "Type a text, and press enter.", "", width
            )
            return
        for found in self._found:
            job_view, digits = found.job_view, len(str(found.lines[-1][0] + 1))
            glyph, role = STATE_MARKS[job_view.state]
            yield Row([(f"{glyph} ", role), (job_label(job_view), "strong"), (f"  {found.count:,}", "muted")])
            for number, text in found.lines:
                spans = partial(_line, f"  {number + 1:>{digits}}  ", text, search.text, width)
                yield Row(spans, (job_view.key, number), (job_view, number))
            if more := found.count - len(found.lines):
                yield Row([(f"  and {more:,} more; n steps through them in the log", "muted")])
        if not self._found and not self._is_running:
            yield Row([("No line matches in the logs that were read.", "muted")])
        yield GAP
        for reason, names in self._unread.items():
            yield from paragraph(f"Not searched: {', '.join(names)}. {reason}", "warning", width)
        if search.unfinished:
            yield from paragraph(
                f"Not searched: {plural(search.unfinished, 'unfinished job')}.", "muted", width
            )

    def action_open(self) -> None:
        if self._awaits_confirmation:
            self._start()
        elif self.rows.item:
            job_view, number = self.rows.item
            group = self._watch.board.group(job_view.key.group)
            if group is None or self._watch.board.job_view(job_view.key) is None:
                raise UsageError("That job is gone since the search; search again.")
            self.app.push_screen(
                JobLogScreen(
                    self._watch, job_view, group, job_view.executed_job, match=(self._search.text, number)
                )
            )


def _cost(search: LogSearch) -> str:
    left = "" if search.requests_left is None else f" of the {search.requests_left:,} left this hour"
    return f"Each log is downloaded, which costs {plural(search.requests, 'request')}{left}."


def _line(gutter: str, text: str, needle: str, width: int) -> list[Span]:
    """Draw a matching line, cutting its start if the match would be out of view."""
    text = text.strip()
    start, stop = next(occurrences(text, needle), (0, 0))
    before = text[:start] if len(gutter) + stop < width else f"…{text[max(start - _CONTEXT, 0) : start]}"
    return [(gutter, "muted"), (before, ""), (text[start:stop], "warning strong"), (text[stop:], "")]
