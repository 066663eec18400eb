"""The pane that follows the cursor."""

from collections.abc import Callable, Hashable, Iterable

from ciwatch.ui.widgets.rows import Row, RowsView

_ROOM_FOR_GAPS = 14


class DetailPane(RowsView):
    def __init__(self) -> None:
        super().__init__()
        self.shows_cursor = False
        self._about: Hashable = None

    def show(self, about: Hashable, build: Callable[[int], Iterable[Row]]) -> None:
        """It keeps its place for as long as it is about the same thing."""
        if about != self._about:
            self._about, self.cursor = about, None
            self.scroll_to(y=0, animate=False, immediate=True)
        self._build = build
        self.rebuild()

    def build(self, width: int) -> Iterable[Row]:
        rows = super().build(width)
        # Below the grid in a small terminal, every line is needed for the cause.
        return rows if self.room.height >= _ROOM_FOR_GAPS else (row for row in rows if row.spans)

    def set_active(self, active: bool) -> None:
        if active and not self.shows_cursor:
            self.cursor = next(iter(self.reading_order()), None)
        self.shows_cursor = active
        self.reveal_cursor()
        self.repaint()
