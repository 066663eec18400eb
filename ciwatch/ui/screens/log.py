"""The screen around the log viewer, and its use for a file."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from ciwatch.logs.file import LogFile
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.runs import Step
from ciwatch.present.marks import Span
from ciwatch.ui import keys
from ciwatch.ui.lines import cut, spread
from ciwatch.ui.screens.page import Page
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.log_view import LogView
from ciwatch.ui.widgets.prompt import Prompt


class LogScreen(Page):
    BINDINGS = [keys.SEARCH, keys.NEXT_MATCH, keys.PREVIOUS_MATCH, keys.COPY]

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.viewer = LogView(classes="view")
        self.body = Container(self.viewer, id="body")
        self.file: LogFile | None = None

    def compose(self) -> ComposeResult:
        yield from (self.banner, self.body, self.key_bar)

    @property
    def _is_the_only_screen(self) -> bool:
        return self.app.screen_stack[:1] == [self]

    def hints(self) -> list[Binding]:
        reading = [keys.SEARCH, keys.NEXT_MATCH, keys.FOLD_STEP, keys.COPY, keys.WRAP, keys.TIMESTAMPS]
        way_out = keys.LEAVE if self._is_the_only_screen else keys.BACK
        return [*(reading if self.file else ()), *self.more_hints(), keys.HELP, way_out]

    def more_hints(self) -> list[Binding]:
        return []

    def heading(self) -> tuple[list[Span], str]:
        """The title, and the failure's headline if there is one."""
        raise NotImplementedError

    def draw_frame(self) -> None:
        super().draw_frame()
        title, headline = self.heading()
        step = self.viewer.status.step_name
        width = self.size.width or self.app.size.width
        right = [(f"{cut(step, width // 3)} ", "muted")] if step else []
        lines = [(spread([(" ", ""), *title], right, width), "bar")]
        self.banner.set_lines([*lines, ([(f" {headline}", "failed")], "bar")] if headline else lines)

    def on_log_view_moved(self) -> None:
        self.draw_frame()

    def on_unmount(self) -> None:
        if self.file:
            self.file.close()

    async def open(
        self, log: LogFile, steps: tuple[Step, ...], excerpt: Excerpt | None, *, plain: bool = False
    ) -> None:
        self.file = log
        self.draw_frame()
        line, highlight = (excerpt.headline_number, excerpt.line_numbers) if excerpt else (None, ())
        await self.viewer.load(log, steps, line, highlight, plain)

    def status(self) -> list[Span]:
        status, spans = self.viewer.status, []
        if status.needle:
            found = f"{status.match_index:,} of {status.match_count:,}" if status.match_count else "no match"
            spans.append(
                (f"{'searching' if status.searching and not status.match_count else found}  ", "warning")
            )
        return [*spans, (f"{status.line:,}/{status.total_lines:,} ", "muted")] if self.file else []

    @property
    def loaded(self) -> LogView:
        if self.file is None:
            raise UsageError("There is no log here yet.")
        return self.viewer

    async def action_search(self) -> None:
        # Also while the log is loading, or what is typed next would be taken for commands.
        await Prompt(self.viewer, "", self.viewer.search).open_in(self)

    def action_back(self) -> None:
        if self.viewer.status.needle:
            self.viewer.search("")
        elif self._is_the_only_screen:
            self.app.say("There is nothing to go back to; q quits.")
        else:
            self.dismiss()

    def action_leave(self) -> None:
        if self._is_the_only_screen:
            self.app.exit()
        else:
            self.dismiss()

    def action_next_match(self, direction: int) -> None:
        if not self.loaded.step(direction):
            is_search = self.viewer.status.needle
            self.app.say("No line matches." if is_search else "No line is marked as an error; / searches.")

    def action_copy(self) -> None:
        self.app.copy(self.loaded.current_text())


class FileScreen(LogScreen):
    """A saved log, or a text file from an artifact."""

    def __init__(self, log: LogFile, name: str, excerpt: Excerpt | None, *, is_preview: bool = False) -> None:
        super().__init__()
        self.file = log
        self._open = partial(self.open, log, (), excerpt, plain=is_preview)
        self._heading = ([(name, "strong")], excerpt.headline if excerpt else "")

    def heading(self) -> tuple[list[Span], str]:
        return self._heading

    def on_mount(self) -> None:
        self.app.in_background(self, self._open)
