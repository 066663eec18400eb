"""The pane that follows the cursor."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar, cast

from rich.cells import cell_len

from ciwatch.model.text import shell_to_ascii
from ciwatch.model.values import replace
from ciwatch.ui.terminal_app import TerminalApp
from ciwatch.ui.textual_internals import set_border_title
from ciwatch.ui.widgets.rows import Row, RowsView

_ROOM_FOR_GAPS = 14

T = TypeVar("T")


class DetailPane(RowsView[T]):
    """The rows that describe what a tab's cursor is on. It shows a cursor only while it has the focus."""

    def __init__(self, describe: Callable[[int], Iterable[Row[T]]]) -> None:
        super().__init__(self._fitted)
        self._describe = describe
        self._about: Hashable = None
        self._title = ""

    @property
    def shows_cursor(self) -> bool:
        return self.is_attached and self.screen.focused is self

    @property
    def _only_ascii(self) -> bool:
        return self.is_attached and cast(TerminalApp, self.app).settings.ascii

    def show(self, about: Hashable) -> None:
        """Rebuild the rows, keeping the scroll position for as long as they are about the same thing."""
        if about != self._about:
            self._about, self.cursor = about, None
            self.scroll_to(y=0, animate=False, immediate=True)
        self.rebuild()

    def _fitted(self, width: int) -> Iterable[Row[T]]:
        rows = [_in_ascii(row) if self._only_ascii else row for row in self._describe(width)]
        names = [_name_in(row) for row in rows[:2]]
        # A name that fits on one line moves up into the pane's title.
        is_short = names and names[0] and not any(names[1:]) and cell_len(names[0]) < width - 4
        title = names[0] if is_short else "Details"
        if title != self._title:
            self._title = title
            set_border_title(self, title)
        rows = rows[1:] if is_short else rows
        # In a small terminal, every line is needed for the cause.
        return rows if self.room.height >= _ROOM_FOR_GAPS else (row for row in rows if row.spans)


def _in_ascii(row: Row[T]) -> Row[T]:
    """Convert a command here, before the screen's own filter straightens its curly quotes."""
    if not row.is_command or callable(row.spans):
        return row
    return replace(row, spans=[(shell_to_ascii(text), role) for text, role in row.spans])


def _name_in(row: Row[T]) -> str:
    spans = () if callable(row.spans) else row.spans
    return spans[0][0] if len(spans) == 1 and spans[0][1] == "strong" else ""
