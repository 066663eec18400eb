"""The screen around the log viewer, and its use for a file."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from ciwatch.diagnose.finding import finding_in
from ciwatch.diagnose.known import LineSet
from ciwatch.diagnose.saved import SavedJob
from ciwatch.logs.file import LogFile
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.runs import Step
from ciwatch.ui import keys
from ciwatch.ui.lines import cut, spread
from ciwatch.ui.log.view import LogView
from ciwatch.ui.screens.page import Page
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.wording import failures
from ciwatch.wording.marks import Span

_MAX_LINES_COPIED = 5000


class LogScreen(Page):
    """The base class of screens that show a log under a heading."""

    BINDINGS = [keys.SEARCH, keys.NEXT_MATCH, keys.PREVIOUS_MATCH, keys.COPY, keys.REPRODUCE, keys.DIM]

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.viewer = LogView(classes="view")
        self.body = Container(self.viewer, id="body")
        self.file: LogFile | None = None
        self.owns_file = True
        self.excerpt: Excerpt | None = None

    def compose(self) -> ComposeResult:
        yield from (self.banner, self.body, self.key_bar)

    def hints(self) -> list[Binding]:
        reading = [keys.SEARCH, keys.NEXT_MATCH, keys.FOLD_STEP, keys.COPY, keys.SELECT]
        return [
            *(reading if self.file else ()),
            *self.more_hints(),
            *((keys.WRAP, keys.TIMESTAMPS) if self.file else ()),
            keys.HELP,
            self.exit_key,
        ]

    def more_hints(self) -> list[Binding]:
        return []

    def heading(self) -> tuple[list[Span], str]:
        """Return the title, and the failure's headline if there is one."""
        raise NotImplementedError

    def draw_bars(self) -> None:
        super().draw_bars()
        title, headline = self.heading()
        step = self.viewer.status.step_name
        width = self.size.width or self.app.size.width
        right = [(f"{cut(step, width // 3)} ", "muted")] if step else []
        lines = [(spread([(" ", ""), *title], right, width), "bar")]
        self.banner.set_lines([*lines, ([(f" {headline}", "failed")], "bar")] if headline else lines)

    def on_log_view_moved(self) -> None:
        self.draw_bars()

    def on_unmount(self) -> None:
        if self.file and self.owns_file:
            self.file.close()

    async def open(
        self,
        log: LogFile,
        steps: tuple[Step, ...],
        excerpt: Excerpt | None,
        *,
        at: int | None = None,
        plain: bool = False,
    ) -> None:
        self.file, self.excerpt = log, excerpt
        self.draw_bars()
        line, highlight = (excerpt.headline_number, excerpt.line_numbers) if excerpt else (None, ())
        tests = (
            [test.log_line for test in excerpt.tests.tests if test.log_line is not None] if excerpt else []
        )
        await self.viewer.load(log, steps, line if at is None else at, highlight, plain, tests)

    def action_reproduce(self) -> None:
        """Copy the command for the test at the cursor, or else for all tests, or else for the step."""
        excerpt, line = self.excerpt, self.loaded.status.line - 1
        tests = excerpt.tests.tests if excerpt else ()
        above = [test for test in tests if test.log_line is not None and test.log_line <= line]
        command = failures.command_of([max(above, key=lambda test: test.log_line or 0)]) if above else None
        command = command or (failures.reproduction(finding_in(excerpt)) if excerpt else None)
        if not command:
            raise UsageError("No failed test or script is known here.")
        self.app.copy(command)

    def toggle_dimming(self, known: LineSet) -> None:
        self.loaded.dim(None if self.viewer.is_dimming else known.is_new)
        self.app.show_message(
            "Lines that the green log has too are dimmed." if self.viewer.is_dimming else ""
        )

    def status(self) -> list[Span]:
        status, spans = self.viewer.status, []
        if status.lines_selected:
            spans.append((f"{status.lines_selected:,} selected  ", "accent"))
        if status.needle:
            found = f"{status.match_index:,} of {status.match_count:,}" if status.match_count else "no match"
            if status.searching and not status.match_count:
                found = "searching"
            spans.append((f"{found}  ", "warning"))
        return [*spans, (f"{status.line:,}/{status.total_lines:,} ", "muted")] if self.file else []

    @property
    def loaded(self) -> LogView:
        if self.file is None:
            raise UsageError("There is no log here yet.")
        return self.viewer

    async def action_search(self) -> None:
        # The prompt opens while the log is loading too, or what is typed next would be taken for commands.
        await Prompt(self.viewer, "", self.viewer.search).open_in(self)

    def action_back(self) -> None:
        if self.viewer.selected:
            self.viewer.action_select()
        elif self.viewer.status.needle:
            self.viewer.search("")
        else:
            super().action_back()

    def action_next_match(self, direction: int) -> None:
        if not self.loaded.step(direction):
            is_search = self.viewer.status.needle
            self.app.show_message(
                "No line matches." if is_search else "No line is marked as an error; / searches."
            )

    def action_copy(self) -> None:
        lines = self.loaded.selected
        if not (lines and self.file):
            self.app.copy(self.loaded.current_text())
            return
        if len(lines) > _MAX_LINES_COPIED:
            raise UsageError(f"At most {_MAX_LINES_COPIED:,} lines can be copied; choose fewer.")
        self.viewer.action_select()
        self.app.copy(
            "\n".join(line.text for line in self.file.lines(lines.start, lines.stop, colours=False))
        )


class FileScreen(LogScreen):
    """A saved log, or a text file from an artifact."""

    def __init__(self, name: str, job: SavedJob, *, is_preview: bool = False) -> None:
        super().__init__()
        self._job, self._is_preview = job, is_preview
        self._heading = ([(name, "strong")], failures.brief(job.finding) if job.finding else "")

    def heading(self) -> tuple[list[Span], str]:
        return self._heading

    def more_hints(self) -> list[Binding]:
        return [keys.DIM] if self._job.known else []

    def on_mount(self) -> None:
        log, finding = self._job.log, self._job.finding
        assert log
        self.file, self.owns_file = log, self._is_preview
        self.app.in_background(
            self, partial(self.open, log, (), finding.excerpt if finding else None, plain=self._is_preview)
        )
        self.app.show_message(failures.changes_sentence(self._job.changes))

    def action_dim(self) -> None:
        if self._job.known is None:
            raise UsageError("There is no green log to compare with; give one with --against.")
        self.toggle_dimming(self._job.known)
