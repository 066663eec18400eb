"""One job: its log at the cause, or what there is to see while GitHub has no log for it."""

import asyncio
import itertools
import shutil
from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult

from ciwatch.enrich.logs import read_log
from ciwatch.enrich.queue import retry_pause
from ciwatch.failures.locations import locations_in
from ciwatch.insight.board import Board
from ciwatch.insight.groups import Cell, Group
from ciwatch.logs.scanning import scan
from ciwatch.model.details import found
from ciwatch.model.errors import CiwatchError, TransientError, UsageError
from ciwatch.model.excerpt import Excerpt, Location
from ciwatch.model.files import claim_name, safe_name
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.report.marks import STATE_MARKS, Span, size
from ciwatch.ui.keys import Place
from ciwatch.ui.lines import meter
from ciwatch.ui.screens.keyed import Movable
from ciwatch.ui.screens.log import LogScreen
from ciwatch.ui.screens.source import SourceScreen, edit_at
from ciwatch.ui.state import ViewState
from ciwatch.ui.widgets.describe import first_location, job_rows
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph
from ciwatch.watch import Watch

_TICK = 0.25


class JobScreen(LogScreen):
    def __init__(
        self, watch: Watch, state: ViewState, cell: Cell, group: Group, earlier: Job | None = None
    ) -> None:
        """`earlier` is another attempt's job to show instead of the cell's own."""
        super().__init__()
        self._watch = watch
        self._state = state
        self._cell, self._group = cell, group
        self._earlier = earlier
        self._waiting = RowsView(self._while_waiting, classes="tab")
        self._waiting.shows_cursor = False
        self._fetching = False
        self._trouble = ""
        self._excerpt: Excerpt | None = None

    @property
    def place(self) -> Place:
        return Place.LOG

    @property
    def view(self) -> Movable:
        return super().view if self.file else self._waiting

    @property
    def _job(self) -> Job:
        return self._earlier or self._cell.source or self._cell.job

    def compose(self) -> ComposeResult:
        yield self.banner
        with self.body:
            yield self._waiting
        yield self.footer

    def on_mount(self) -> None:
        self.viewer.display = False
        self._ticker = self.set_interval(_TICK, self._waiting.rebuild)
        self.show(self._watch.board)

    def show(self, board: Board) -> None:
        # A log that is being read stays, whatever becomes of its job.
        if self.file or self._fetching:
            return
        self._cell = self._state.cell(self._cell.key) or self._cell
        self._group = self._state.group(self._cell.key.group) or self._group
        job = self._job
        has_log = job.origin is Origin.JOB and job.ended and job.state is not State.SKIPPED
        if has_log and not self._trouble and (self._earlier or self._cell.source):
            self._fetching = True
            self.in_background(partial(self._fetch, job))
        self.after_key()

    async def _fetch(self, job: Job) -> None:
        for failures in itertools.count():
            try:
                path = await self._watch.logs.fetch(job)
                break
            except CiwatchError as error:
                self._trouble = str(error)
                if not isinstance(error, TransientError):
                    self._fetching = False
                    return
                await self._watch.access.clock.sleep(
                    max(retry_pause(failures), self._watch.access.client.quota.seconds_to_afford(2))
                )
        log, self._excerpt = await scan(
            read_log, path, job, found(self._watch.board.details.excerpts, job.id)
        )
        self._ticker.stop()
        self._waiting.display, self.viewer.display = False, True
        await self.open(log, job.current_steps, self._excerpt)
        self.after_key()

    def heading(self) -> tuple[list[Span], str]:
        job, run = self._job, self._cell.run
        glyph, role = STATE_MARKS[job.state if self._earlier else self._cell.state]
        where = (
            f"  {run.workflow} #{run.number}" + f" · attempt {job.attempt}" * (run.attempt > 1) if run else ""
        )
        title = [(f"{glyph} ", role), (job.name, "strong"), (where, "muted")]
        return title, self._excerpt.headline if self._excerpt else ""

    def _while_waiting(self, width: int) -> Iterator[Row]:
        job = self._job
        if progress := self._watch.logs.progress.get(job.id):
            done, total = progress
            bar = meter(done / total, min(30, width // 2), "accent") if total else []
            yield Row([("Fetching the log  ", "muted"), *bar, (f"  {size(done)}", "muted")])
        else:
            yield from paragraph(self._why_no_log(job), "warning" if self._trouble else "accent", width)
        yield Row()
        yield from job_rows(self._cell, self._group, self._watch.board, self._watch.now(), min(width, 100))

    def _why_no_log(self, job: Job) -> str:
        if job.origin is Origin.PLACEHOLDER:
            return "GitHub lists no job for this, so there is no log. Press o for its page."
        if job.origin is not Origin.JOB:
            return "This is not an Actions job, so GitHub has no log for it. Press o for its own page."
        if job.state is State.SKIPPED:
            return "A skipped job has no log."
        if not job.ended:
            return (
                "GitHub serves no log until a job ends; it will load here then. "
                "Press o to follow it in the browser."
            )
        return f"{self._trouble} Press o for the browser." if self._trouble else "Fetching the log…"

    def _location(self) -> Location:
        """On the cursor's line, or else the failure's."""
        on_line = locations_in(self.viewer.current_text())
        location = on_line[0] if on_line else first_location(self._cell, self._watch.board)
        if location is None:
            raise UsageError("Neither this line nor the failure names a file and a line.")
        return location

    def do_source(self) -> None:
        self.app.push_screen(SourceScreen(self._watch, self._location()))

    def do_edit(self) -> None:
        self.in_background(partial(edit_at, self, self._watch, self._location()))

    def do_browse(self) -> None:
        self.browse(self._job.url)

    def do_refresh(self) -> None:
        self._trouble = ""
        self.in_background(self._watch.refresh)
        self.say("Refreshing…")

    def do_save(self) -> None:
        self.in_background(self._save)

    async def _save(self) -> None:
        if self.file is None:
            raise UsageError("There is no log here yet.")
        folder, saved = self.shell.settings.folder, None
        source = await self._watch.logs.fetch(self._job)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            saved = claim_name(folder, safe_name(self._job.name) + ".log")
            await asyncio.to_thread(shutil.copyfile, source, saved)
        except OSError as error:
            if saved:
                saved.unlink(missing_ok=True)
            raise UsageError(
                f"Cannot save the log in {folder} ({error.strerror}); choose another --dir."
            ) from None
        self.say(f"Saved {saved.resolve()}")
