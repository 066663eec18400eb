"""The source around a line, as of the watched commit."""

from collections.abc import Iterator
from functools import partial
from urllib.parse import quote

from textual.binding import Binding

from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.excerpt import Location
from ciwatch.model.fetched import FetchResult
from ciwatch.model.requests import Snippet, SnippetAt
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.commit.editing import edit_at
from ciwatch.ui.commit.syntax import highlighted
from ciwatch.ui.following import follow
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch.watch import Watch


class SourceScreen(ListPage[Location]):
    """A screen of highlighted source, centred on one line."""

    BINDINGS = [keys.EDIT, keys.COPY, keys.BROWSE]

    def __init__(self, watch: Watch, location: Location) -> None:
        super().__init__()
        self._watch = watch
        self._request = SnippetAt(location)
        self._commit = watch.board.merge_commit or watch.board.snapshot.subject.sha
        self._result: FetchResult[Snippet] = FetchResult(loading=True)
        self.rows.cursor = location.line

    def hints(self) -> list[Binding]:
        return [keys.EDIT, keys.COPY, keys.BROWSE, keys.HELP, keys.BACK]

    def on_mount(self) -> None:
        follow(self, self._watch, self._show)

    def _show(self, board: Board) -> None:
        # What is being read stays through a push.
        if self._result.value is None:
            self._watch.subscribe(self, Subscription((self._request,)))
            self._result = board.fetched.get(self._request) or FetchResult(loading=True)
            self.rows.rebuild()
            self.draw_bars()
            self.call_after_refresh(self._centre)

    def draw_bars(self) -> None:
        super().draw_bars()
        title = f" {self._here.path}:{self._request.location.line}"
        self.banner.set_lines([([(title, "strong"), (f"  as of {self._commit[:7]}", "muted")], "bar")])

    def _centre(self) -> None:
        if snippet := self._result.value:
            at, half = snippet.line - snippet.first_line, self.rows.room.height // 2
            self.rows.reveal(at - half, at + half - 1)

    def build(self, width: int) -> Iterator[Row[Location]]:
        snippet, reason = self._result.value, self._result.reason
        if snippet is None:
            yield from paragraph(reason or "Loading…", "warning" if reason else "muted", width)
            return
        digits = len(str(snippet.first_line + len(snippet.lines)))
        for number, spans in enumerate(highlighted(snippet.path, snippet.lines), snippet.first_line):
            here = number == snippet.line
            gutter = (f"{number:>{digits}}{'>' if here else ' '} ", "failed" if here else "muted")
            yield Row([gutter, *spans], number, Location(snippet.path, number), "marked" if here else "")

    @property
    def _here(self) -> Location:
        return self.rows.item or self._request.location

    def action_edit(self) -> None:
        self.app.in_background(self, partial(edit_at, self.app, self._watch, self._here))

    def action_copy(self) -> None:
        self.app.copy(f"{self._here.path}:{self._here.line}")

    def action_browse(self) -> None:
        here, commit = self._here, self._commit
        self.app.browse(
            f"{self._watch.board.snapshot.subject.repository.url}/blob/{commit}/{quote(here.path)}#L{here.line}"
        )
