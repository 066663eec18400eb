"""The pane that follows the cursor."""

from collections.abc import Callable, Hashable, Iterable

from ciwatch.ui.selection import Selection
from ciwatch.ui.widgets.rows import Row, RowsView

_ROOM_FOR_GAPS = 14


class DetailPane(RowsView[Selection]):
    def __init__(self, describe: Callable[[int], Iterable[Row[Selection]]]) -> None:
        super().__init__(self._fitted)
        self._describe = describe
        self._about: Hashable = None

    @property
    def shows_cursor(self) -> bool:
        return self.is_attached and self.screen.focused is self

    def show(self, about: Hashable) -> None:
        """It keeps its place for as long as it is about the same thing."""
        if about != self._about:
            self._about, self.cursor = about, None
            self.scroll_to(y=0, animate=False, immediate=True)
        self.rebuild()

    def _fitted(self, width: int) -> Iterable[Row[Selection]]:
        rows = self._describe(width)
        # Below the grid in a small terminal, every line is needed for the cause.
        return rows if self.room.height >= _ROOM_FOR_GAPS else (row for row in rows if row.spans)
