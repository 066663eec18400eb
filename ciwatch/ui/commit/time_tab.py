"""The Time tab: when each job queued and ran, and what it all adds up to."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache, partial
from typing import cast

from textual.binding import Binding

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.timing import Totals, critical_path, job_seconds, queue_seconds, totals
from ciwatch.grid.shortening import distinct_names
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Origin
from ciwatch.model.state import State
from ciwatch.triage.board import Board
from ciwatch.triage.forecast import is_late, slow_jobs
from ciwatch.ui import keys
from ciwatch.ui.commit.detail_rows import outlook_rows, step_rows
from ciwatch.ui.commit.failure_rows import Rows
from ciwatch.ui.commit.jobs_tab import JobListTab
from ciwatch.ui.commit.selection import Selection
from ciwatch.ui.commit.state import ViewState, heading_of
from ciwatch.ui.lines import padded, spread
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import Span, aligned_duration, duration, mark_of

_SLOWEST_STEPS = 5
_RUNNERS_LISTED = 8
_NARROWEST_SCALE = 26


class _Timeline(RowsView[JobKey]):
    """The rows of the Time tab, which share their cursor with the Jobs tab."""

    def __init__(self, build: Callable[[int], Iterator[Row[JobKey]]], state: ViewState) -> None:
        super().__init__(build, classes="view")
        self._state = state

    @property
    def cursor(self) -> Hashable:
        key = self._state.cursor
        return heading_of(key.group) if key and key.group in self._state.folded else key

    @cursor.setter
    def cursor(self, key: Hashable) -> None:
        self._state.cursor, self._state.has_moved_cursor = cast(JobKey, key), True


class TimeTab(JobListTab):
    """A timeline of each run's jobs."""

    BINDINGS = [keys.SORT]
    view: _Timeline

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__("Time", watch, state)
        self.view = _Timeline(self._build, state)
        self._by_duration = False

    @property
    def cursor(self) -> JobKey | None:
        return self.view.item

    def on_show(self) -> None:
        """Go to the slowest job, unless the user has chosen another."""
        state = self.state
        slow = [each.job_view for each in slow_jobs(state.board, state.now) if state.admits(each.job_view)]
        if slow and not state.has_moved_cursor and not state.viewing:
            state.go_to(min(slow, key=lambda each: each.job.ended).key)
            self.changed()
            self.view.reveal_cursor()

    def tick(self) -> None:
        self.redraw()

    def hints(self) -> list[Binding]:
        return [keys.SORT, *super().hints()]

    def describe(self, width: int) -> Iterable[Row[Selection]]:
        chosen, state = self.chosen(), self.state
        return _detail(chosen.job_view, chosen.group, state.board, state.now, width) if chosen.group else ()

    def action_sort(self) -> None:
        self._by_duration = not self._by_duration
        self.changed()

    def _build(self, width: int) -> Iterator[Row[JobKey]]:
        state = self.state
        whole = _commit_totals(state.board, state.now)
        yield from paragraph(_totals_line(whole), "", width)
        if whole.copied:
            again = duration(whole.job + whole.copied)
            note = f"GitHub's usage page counts carried-over jobs again: {again}."
            yield from paragraph(note, "muted", width)
        order = "duration" if self._by_duration else "start"
        yield Row([("─ queued  ━ running  » critical path", "muted"), (f"  by {order}", "accent")])
        groups = [group for group in state.groups if group.run]
        longest = max((len(name) for group in groups for name in group.names), default=0)
        name_width = min(longest, max(12, (width - 12) * 2 // 3))
        for group in groups:
            yield from self._group(group, state, name_width, width)
        if not groups:
            yield from (GAP, *paragraph("No Actions runs on this commit.", "muted", width))

    def _group(self, group: JobGroup, state: ViewState, name_width: int, width: int) -> Iterator[Row[JobKey]]:
        job_views = [each for each in group.job_views if each.job.origin is Origin.JOB]
        spans = {each.key: _moments(each, state.now) for each in job_views}
        shown = [each for each in job_views if state.admits(each)]
        if not group.run or (state.is_filtered and not shown):
            return
        time = totals([group.run], state.board.fetched, state.now)
        folded = group.key in state.folded
        yield GAP
        title = [("▸ " if folded else "▾ ", "muted"), (group.title, "strong")]
        figures = (
            f"{duration(time.wall)} · job time {duration(time.job)}" if width > 64 else duration(time.job)
        )
        yield Row(spread(title, [(figures, "muted")], width), heading_of(group.key), heading_of(group.key))
        if folded:
            return
        axis = _Axis([span for span in spans.values() if span])
        if width - name_width >= _NARROWEST_SCALE:
            # Each run has its own scale.
            scale = spread([("0", "muted")], [(duration(axis.length), "muted")], width - name_width - 12)
            yield Row([(" " * (name_width + 12), ""), *scale])
        critical = critical_path(group, state.now)
        if self._by_duration:
            shown.sort(key=lambda job_view: -(job_seconds(job_view.job, state.now) or 0))
        else:
            shown.sort(
                key=lambda job_view: (
                    job_view.state is State.QUEUED,
                    (spans[job_view.key] or (0, state.now + 1, 0))[1],
                )
            )
        for job_view in shown:
            draw = partial(_job, job_view, group, state, name_width, width, axis, job_view.key in critical)
            yield Row(draw, job_view.key, job_view.key)


@lru_cache(maxsize=1)
def _commit_totals(board: Board, now: float) -> Totals:
    return totals(board.runs, board.fetched, now)


def _moments(job_view: JobView, now: float) -> tuple[float, float, float] | None:
    """Return when the job was queued, started and ended."""
    job = job_view.executed_job
    queued, seconds = queue_seconds(job, now) or 0, job_seconds(job, now)
    if job_view.state is State.QUEUED:
        return now - queued, now, now
    if seconds is None or job.started_at is None or job_view.state is State.UNKNOWN:
        return None
    return job.started_at - queued, job.started_at, job.started_at + seconds


class _Axis:
    """A run's time, with long idle stretches closed up, as between one attempt and the next."""

    def __init__(self, spans: list[tuple[float, float, float]]) -> None:
        self._stretches: list[list[float]] = []
        for start, _, end in sorted(spans):
            if self._stretches and start <= self._stretches[-1][1] + 60:
                self._stretches[-1][1] = max(self._stretches[-1][1], end)
            else:
                self._stretches.append([start, end])
        self.length = sum(end - start for start, end in self._stretches) or 1

    def share(self, moment: float) -> float:
        return sum(max(0.0, min(moment, end) - start) for start, end in self._stretches) / self.length


def _job(
    job_view: JobView,
    group: JobGroup,
    state: ViewState,
    name_width: int,
    width: int,
    axis: _Axis,
    critical: bool,
) -> list[Span]:
    glyph, role = mark_of(job_view, late=is_late(job_view, state.board.fetched, state.now))
    spans = [
        ("»" if critical else " ", "accent"),
        (f"{glyph} ", role),
        (padded(distinct_names(group.names, name_width)[job_view.job.name], name_width + 1), ""),
        (aligned_duration(job_seconds(job_view.job, state.now)) + " ", "muted"),
    ]
    room = width - name_width - 12
    if room > 0 and (moments := _moments(job_view, state.now)):
        queued, started, ended = (min(round(axis.share(moment) * room), room) for moment in moments)
        running = 0 if job_view.state is State.QUEUED else max(1, ended - started)
        started = min(started, room - running)
        queued = min(queued, started)
        spans += [(" " * queued, ""), ("─" * (started - queued), "muted"), ("━" * running, role)]
    return spans


def _totals_line(time: Totals) -> str:
    parts = [
        f"Elapsed {duration(time.wall)}",
        f"job time {duration(time.job)}",
        f"queued {duration(time.queued)}",
    ]
    return " · ".join([*parts, f"lost {duration(time.lost)}"] if time.lost else parts)


def _detail(job_view: JobView | None, group: JobGroup, board: Board, now: float, width: int) -> Rows:
    def figure(label: str, seconds: float | None) -> Row[Selection]:
        return Row(spread([(label, "muted")], [("–" if seconds is None else duration(seconds), "")], width))

    def figures(title: str, time: Totals) -> Rows:
        yield from paragraph(title, "strong", width)
        yield figure("Elapsed", time.wall)
        yield figure("Job time", time.job)
        yield figure("Queued", time.queued)
        yield figure("Lost to cancels and retries", time.lost)

    if job_view:
        yield from paragraph(job_view.job.name, "strong", width)
        yield figure("Queued", queue_seconds(job_view.executed_job, now))
        yield figure("Ran", job_seconds(job_view.job, now))
        if job_view.job.steps:
            yield from (GAP, Row([("Slowest steps", "strong")]))
            yield from list(step_rows(job_view.job, now, width, slowest_first=True))[:_SLOWEST_STEPS]
        yield GAP
    if group.run:
        yield from figures(group.title, totals([group.run], board.fetched, now))
    yield from (GAP, Row([("Job time by runner, all runs", "strong")]))
    by_runner = _commit_totals(board, now).by_runner
    for label, seconds in sorted(by_runner.items(), key=lambda each: -each[1])[:_RUNNERS_LISTED]:
        yield figure(label, seconds)
    yield from outlook_rows(board, now, width)
