"""The screen around the log viewer, and its use for a file."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from ciwatch.logs.file import LogFile
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.runs import Step
from ciwatch.report.marks import Span
from ciwatch.ui.keys import Place
from ciwatch.ui.lines import cut, spread
from ciwatch.ui.screens.keyed import KeyedScreen, Movable
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.log_view import LogView


class _Moves:
    """The viewer's own movements, in the terms that every screen uses."""

    def __init__(self, viewer: LogView) -> None:
        self._viewer = viewer

    def move(self, dx: int, dy: int) -> None:
        if dx:
            self._viewer.pan(dx)
        else:
            self._viewer.move(dy)

    def page(self, direction: int) -> None:
        self._viewer.page(direction)

    def to_end(self, direction: int) -> None:
        (self._viewer.top if direction < 0 else self._viewer.bottom)()


class LogScreen(KeyedScreen):
    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.viewer = LogView(classes="tab")
        self.body = Container(self.viewer, id="body")
        self.file: LogFile | None = None
        self._needle = ""

    @property
    def view(self) -> Movable:
        return _Moves(self.viewer)

    def compose(self) -> ComposeResult:
        yield from (self.banner, self.body, self.footer)

    def hints(self) -> list[str]:
        back = ["back"] * (len(self.app.screen_stack) > 1)
        if self.file is None:
            return [*back, "browse", "refresh", "help", "quit"]
        return [
            *back,
            "search",
            "next_match",
            "fold",
            "source",
            "copy",
            "wrap",
            "timestamps",
            "save",
            "browse",
            "help",
            "quit",
        ]

    def heading(self) -> tuple[list[Span], str]:
        """The title, and the failure's headline if there is one."""
        raise NotImplementedError

    def after_key(self) -> None:
        super().after_key()
        title, headline = self.heading()
        step = self.viewer.status.step_name
        width = self.size.width or self.app.size.width
        right = [(f"{cut(step, width // 3)} ", "muted")] if step else []
        lines = [(spread([(" ", ""), *title], right, width), "bar")]
        self.banner.set_lines([*lines, ([(f" {headline}", "failed")], "bar")] if headline else lines)

    def on_resize(self) -> None:
        self.after_key()

    def on_log_view_moved(self) -> None:
        self.after_key()

    def on_unmount(self) -> None:
        if self.file:
            self.file.close()

    async def open(
        self, log: LogFile, steps: tuple[Step, ...], excerpt: Excerpt | None, *, plain: bool = False
    ) -> None:
        self.file = log
        line, highlight = (excerpt.headline_number, excerpt.line_numbers) if excerpt else (None, ())
        await self.viewer.load(log, steps, line, highlight, plain)
        self.viewer.search(self._needle)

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

    def typing_changed(self, text: str) -> None:
        self._needle = text
        self.viewer.search(text)

    def do_search(self) -> None:
        # Also while the log is loading, or what is typed next would be taken for commands.
        self.typed = ""
        self.typing_changed("")

    def do_back(self) -> None:
        if self.viewer.status.needle:
            self.typing_changed("")
        elif len(self.app.screen_stack) > 1:
            super().do_back()
        else:
            self.say("There is nothing to go back to; q quits.")

    def _step(self, direction: int) -> None:
        if not self.loaded.step(direction):
            self.say(
                "No line matches."
                if self.viewer.status.needle
                else "No line is marked as an error; / searches."
            )

    def do_next_match(self) -> None:
        self._step(1)

    def do_previous_match(self) -> None:
        self._step(-1)

    def do_fold(self) -> None:
        self.loaded.toggle_fold()

    def do_fold_all(self) -> None:
        self.loaded.toggle_all_folds()

    def do_timestamps(self) -> None:
        self.loaded.toggle_timestamps()

    def do_wrap(self) -> None:
        self.loaded.toggle_wrap()

    def do_copy(self) -> None:
        self.copy(self.loaded.current_text())


class FileScreen(LogScreen):
    """A saved log, or a text file from an artifact."""

    def __init__(self, log: LogFile, name: str, excerpt: Excerpt | None, *, is_preview: bool = False) -> None:
        super().__init__()
        self.file = log
        self._open = partial(self.open, log, (), excerpt, plain=is_preview)
        self._heading = ([(name, "strong")], excerpt.headline if excerpt else "")

    @property
    def place(self) -> Place:
        return Place.SAVED_LOG

    def heading(self) -> tuple[list[Span], str]:
        return self._heading

    def on_mount(self) -> None:
        self.after_key()
        self.in_background(self._open)
