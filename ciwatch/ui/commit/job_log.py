"""One job: its log at the cause, or what there is to see while GitHub has no log for it."""

from functools import partial
from pathlib import Path

from textual.binding import Binding

from ciwatch.blame.requests import GreenComparisonOf, job_to_compare
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.diagnose.finding import finding_in
from ciwatch.diagnose.locations import locations_in
from ciwatch.fetch.log_reading import read_log
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.logs.export import save_plain
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.requests import ExcerptOf
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.commit.detail_rows import job_rows
from ciwatch.ui.commit.editing import edit_at
from ciwatch.ui.commit.failure_rows import Rows
from ciwatch.ui.commit.selection import first_location
from ciwatch.ui.commit.source import SourceScreen
from ciwatch.ui.following import follow
from ciwatch.ui.lines import meter
from ciwatch.ui.log.screen import LogScreen
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording import failures
from ciwatch.wording.marks import STATE_MARKS, Span, size

_TICK = 0.25


class JobLogScreen(LogScreen):
    """The log of one job of a watch, which loads once the job has ended."""

    BINDINGS = [keys.SOURCE, keys.EDIT, keys.BROWSE, keys.REFRESH, keys.SAVE]
    AUTO_FOCUS = "RowsView"

    def __init__(
        self,
        watch: Watch,
        job_view: JobView,
        group: JobGroup,
        earlier: Job | None = None,
        test: FailedTest | None = None,
        match: tuple[str, int] | None = None,
    ) -> None:
        """Show the job, or `earlier`, which is its job in another attempt. `match` is a text and its line."""
        super().__init__()
        self._watch = watch
        self._job_view, self._group = job_view, group
        self._earlier, self._test, self._match = earlier, test, match
        self._is_earlier_run = watch.board.job_view(job_view.key) != job_view and not group.deciding
        self._waiting = RowsView(self._while_waiting, classes="view")
        self._is_loading = self._is_loaded = False
        self._error = ""

    @property
    def _job(self) -> Job:
        return self._earlier or self._job_view.executed_job

    def more_hints(self) -> list[Binding]:
        if self.file is None:
            return [keys.BROWSE, keys.REFRESH] if self._job.url else [keys.REFRESH]
        return [keys.DIM, keys.REPRODUCE, keys.SOURCE, keys.SAVE, keys.BROWSE]

    async def on_mount(self) -> None:
        self.viewer.display = False
        await self.body.mount(self._waiting)
        self._ticker = self.set_interval(_TICK, self._waiting.rebuild)
        follow(self, self._watch, self._show)

    def _show(self, board: Board) -> None:
        # A log that is being read stays, whatever becomes of its job.
        if self._is_loaded:
            return
        if not self._is_loading and not self._is_earlier_run:
            self._job_view = board.job_view(self._job_view.key) or self._job_view
            self._group = board.group(self._group.key) or self._group
        self._watch.subscribe(self, Subscription(live_job=self._job_view.job))
        job = self._job
        has_log = job.origin is Origin.JOB and job.ended and job.state is not State.SKIPPED
        if has_log and (self._earlier or self._job_view.original) and not self._is_loading:
            self._start_loading()
        self._waiting.rebuild()
        self.draw_bars()

    def _start_loading(self) -> None:
        self._is_loading = True
        self.workers.cancel_group(self, "download")
        self.app.in_background(self, self._load, "download")

    async def _load(self) -> None:
        job = self._job
        try:
            path = await self._watch.downloads.log_with_retries(job, self._show_error)
        except CiwatchError as error:
            self._show_error(error)
            return
        self._is_loaded = True
        await self._read(path, job)

    def _show_error(self, error: CiwatchError) -> None:
        self._error = str(error)
        self._waiting.rebuild()

    async def _read(self, path: Path, job: Job) -> None:
        known = self._watch.board.fetched.value(ExcerptOf(job.id))
        log, excerpt = await scan(read_log, path, job, known)
        cause = self._watch.board.cause_of.get(self._job_view.key)
        of_cause = cause.finding.excerpt if cause and cause.job_views[0].executed_job.id == job.id else None
        if of_cause and not of_cause.is_partial:
            excerpt = of_cause
        # The same test is on another line in each job's log.
        lines = {test.name: test.log_line for test in excerpt.tests.tests} if excerpt else {}
        worst = cause.judgement.worst_test if cause and cause.judgement.is_mixed else None
        self._ticker.stop()
        self._waiting.display, self.viewer.display = False, True
        if self.focused is self._waiting:
            self.set_focus(self.viewer)
        at = self._match[1] if self._match else lines.get(self._test.name if self._test else worst or "")
        await self.open(log, job.current_steps, excerpt, at=at)
        if self._match:
            self.viewer.search(self._match[0])

    def heading(self) -> tuple[list[Span], str]:
        job, run = self._job, self._job_view.run
        glyph, role = STATE_MARKS[job.state if self._earlier else self._job_view.state]
        where = f"  {run.workflow} #{run.number}" if run else ""
        where += f" · attempt {job.attempt}" if run and run.attempt > 1 else ""
        title = [(f"{glyph} ", role), (job.name, "strong"), (where, "muted")]
        return title, failures.brief(finding_in(self.excerpt)) if self.excerpt else ""

    def _while_waiting(self, width: int) -> Rows:
        job = self._job
        if progress := self._watch.downloads.log_progress.get(job.id):
            done, total = progress
            bar = meter(done / total, min(30, width // 2), "accent") if total else []
            yield Row([("Fetching the log  ", "muted"), *bar, (f"  {size(done)}", "muted")])
        else:
            yield from paragraph(self._why_no_log(job), "warning" if self._error else "accent", width)
        yield GAP
        yield from job_rows(
            self._job_view, self._group, self._watch.board, self._watch.session.now(), min(width, 100)
        )

    def _why_no_log(self, job: Job) -> str:
        page = " Press o for its page." if job.url else ""
        if job.origin is Origin.PLACEHOLDER:
            return f"GitHub lists no job for this, so there is no log.{page}"
        if job.origin is not Origin.JOB:
            return f"This is not an Actions job, so GitHub has no log for it.{page}"
        if job.state is State.SKIPPED:
            return "A skipped job has no log."
        if not job.ended:
            return (
                "GitHub serves no log until a job ends; it will load here then. "
                "Press o to follow it in the browser."
            )
        return f"{self._error} Press o for the browser." if self._error else "Fetching the log…"

    def _location(self) -> Location:
        """Return the location on the cursor's line, or else the failure's."""
        on_line = locations_in(self.viewer.current_text())
        location = on_line[0] if on_line else first_location(self._job_view, self._watch.board)
        if location is None:
            raise UsageError("Neither this line nor the failure names a file and a line.")
        return location

    def action_dim(self) -> None:
        self.app.in_background(self, self._dim)

    async def _dim(self) -> None:
        pull = self._watch.board.snapshot.subject.pull
        if self.file is None or pull is None or self._job_view.run is None:
            raise UsageError("Only the log of a pull request's job is compared with a green one.")
        request = GreenComparisonOf(job_to_compare(self._job_view, self.excerpt, self._watch.board.snapshot))
        if self._watch.board.fetched.value(request) is None:
            self.app.show_message("Fetching the last green log…")
        try:
            comparison = await self._watch.fetch(request)
        except CiwatchError as error:
            raise UsageError(f"There is no green log to compare with. {error}") from None
        self.toggle_dimming(comparison.passing_lines)

    def action_source(self) -> None:
        self.app.push_screen(SourceScreen(self._watch, self._location()))

    def action_edit(self) -> None:
        self.app.in_background(self, partial(edit_at, self.app, self._watch, self._location()))

    def action_browse(self) -> None:
        self.app.browse(self._job.url)

    def action_refresh(self) -> None:
        self.app.in_background(self, self._refresh_watch)
        self.app.show_message("Refreshing…")

    async def _refresh_watch(self) -> None:
        await self._watch.refresh()
        if self._is_loading and not self._is_loaded:
            self._start_loading()

    def action_save(self) -> None:
        self.app.in_background(self, self._save)

    async def _save(self) -> None:
        if self.file is None:
            raise UsageError("There is no log here yet.")
        source = await self._watch.downloads.log(self._job)
        saved = await scan(save_plain, source, self.app.settings.folder, self._job.name)
        self.app.show_message(f"Saved {saved.resolve()}")
