"""The source around a line, as of the watched commit, and the way from there into an editor."""

import asyncio
from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from textual.app import ComposeResult
from textual.containers import Container

from ciwatch.model.details import Source
from ciwatch.model.errors import CiwatchError, UsageError
from ciwatch.model.excerpt import Location
from ciwatch.ui import outside
from ciwatch.ui.keys import Place
from ciwatch.ui.screens.keyed import KeyedScreen
from ciwatch.ui.syntax import highlighted
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph
from ciwatch.watch import Watch


class SourceScreen(KeyedScreen):
    def __init__(self, watch: Watch, location: Location) -> None:
        super().__init__()
        self._watch = watch
        self._location = location
        self._sha = watch.board.snapshot.subject.sha
        self._banner = Banner()
        self._rows = RowsView(self._build, classes="tab")
        self._source: Source | None = None
        self._trouble = ""

    @property
    def place(self) -> Place:
        return Place.SOURCE

    @property
    def view(self) -> RowsView:
        return self._rows

    def hints(self) -> list[str]:
        return ["back", "edit", "copy", "browse", "help", "quit"]

    def compose(self) -> ComposeResult:
        yield from (self._banner, Container(self._rows, id="body"), self.footer)

    def on_mount(self) -> None:
        self._draw_banner()
        self.in_background(self._load)

    def _draw_banner(self) -> None:
        title = f" {self._location.path}:{self._location.line}"
        self._banner.set_lines([([(title, "strong"), (f"  as of {self._sha[:7]}", "muted")], "bar")])

    async def _load(self) -> None:
        try:
            self._source = source = await self._watch.source(self._location)
            self._location = Location(source.path, source.line)
        except CiwatchError as error:
            self._trouble = str(error)
        self._draw_banner()
        self._rows.cursor = self._location.line
        self._rows.rebuild()
        self.call_after_refresh(self._centre)

    def _centre(self) -> None:
        if self._source:
            at, half = self._source.line - self._source.first_line, self._rows.room.height // 2
            self._rows.reveal(at - half, at + half - 1)

    def _build(self, width: int) -> Iterator[Row]:
        source = self._source
        if source is None:
            yield from paragraph(self._trouble or "Loading…", "warning" if self._trouble else "muted", width)
            return
        digits = len(str(source.first_line + len(source.lines)))
        for number, spans in enumerate(highlighted(source.path, source.lines), source.first_line):
            here = number == source.line
            gutter = (f"{number:>{digits}}{'>' if here else ' '} ", "failed" if here else "muted")
            yield Row([gutter, *spans], number, Location(source.path, number), "marked" * here)

    @property
    def _here(self) -> Location:
        location: Location = self._rows.item or self._location
        return location

    def do_edit(self) -> None:
        self.in_background(partial(edit_at, self, self._watch, self._here))

    def do_copy(self) -> None:
        self.copy(f"{self._here.path}:{self._here.line}")

    def do_browse(self) -> None:
        self.browse(
            f"{self._watch.repository.url}/blob/{self._sha}/{quote(self._here.path)}#L{self._here.line}"
        )


async def edit_at(screen: KeyedScreen, watch: Watch, location: Location) -> None:
    checkout, subject = watch.access.checkout, watch.board.snapshot.subject
    names = [subject.repository.full_name, subject.pull.head_repository if subject.pull else ""]
    root = await asyncio.to_thread(lambda: checkout.root if checkout.is_clone_of(*names) else None)
    if root is None:
        raise UsageError(
            f"This folder is not a checkout of {names[0]}, so there is no file to edit; v shows the source."
        )
    path = outside.file_inside(root, (await watch.source(location)).path)
    command = outside.editor_command(path, location.line, screen.shell.settings.env)
    head = await asyncio.to_thread(checkout.head)
    if head and head != subject.sha:
        # It stays until the next key, so it is there when the editor is left.
        screen.say(
            f"Your checkout is at {head[:7]}, not {subject.sha[:7]}, so the line may be off.", "failed"
        )
    try:
        await screen.shell.run_in_terminal(command)
    except OSError as error:
        raise UsageError(
            f"Cannot start the editor {command[0]} ({error.strerror}); check VISUAL and EDITOR."
        ) from None
