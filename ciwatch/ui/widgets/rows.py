"""A list whose cursor holds a row by its key, so that no refresh moves it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, Never, TypeVar

from textual import events

from ciwatch.model.values import Value
from ciwatch.ui.lines import wrap
from ciwatch.ui.widgets.canvas import BLANK, Canvas, Painted
from ciwatch.wording.grid import CURSOR
from ciwatch.wording.marks import Span

_LINES_AROUND_CURSOR = 2
_NEAR = 8

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Row(Value, Generic[T_co]):
    """One line of a list. The cursor stops only on rows with a key.

    `spans` may be a function, which is called only when the row is in view.
    """

    spans: Sequence[Span] | Callable[[], Sequence[Span]] = ()
    key: Hashable = None
    item: T_co | None = None
    fill: str = ""
    # The row is shell code, in which no character may be drawn as a look-alike.
    is_command: bool = False


GAP: Row[Never] = Row()


def paragraph(text: str, role: str, width: int, hang: int = 0) -> list[Row[Never]]:
    return [Row([(line, role)]) for line in wrap(text, width, hang)] if text else []


class RowsView(Canvas, Generic[T]):
    """A list of the rows that a function builds for its width."""

    def __init__(self, build: Callable[[int], Iterable[Row[T]]], *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.rows: list[Row[T]] = []
        self._build = build
        self._cursor: Hashable = None
        self._positions: dict[Hashable, int] = {}
        self._stops: list[int] = []

    @property
    def cursor(self) -> Hashable:
        return self._cursor

    @cursor.setter
    def cursor(self, key: Hashable) -> None:
        self._cursor = key

    @property
    def shows_cursor(self) -> bool:
        return True

    def rebuild(self) -> None:
        was_at, top = self._positions.get(self.cursor), self.scroll_offset.y
        # Column 0 is the cursor's. Keys typed ahead need rows, so before a layout the width is guessed.
        self.rows = list(self._build(max((self.room.width or self.app.size.width - 1) - 1, 10)))
        self._positions = {row.key: at for at, row in enumerate(self.rows) if row.key is not None}
        self._stops = list(self._positions.values())
        self.set_length(len(self.rows))
        if self.cursor not in self._positions and self._stops:
            self.cursor = self.rows[min(self._stops, key=lambda at: abs(at - (was_at or 0)))].key
        at = self._positions.get(self.cursor)
        if at != was_at and (was_at is None or top <= was_at < top + self.room.height):
            self.reveal_cursor()
        self.repaint()

    def on_resize(self) -> None:
        self.rebuild()
        self.reveal_cursor()

    on_show = on_resize

    @property
    def item(self) -> T | None:
        at = self._positions.get(self.cursor)
        return None if at is None else self.rows[at].item

    def items_in_view(self) -> list[T]:
        top = self.scroll_offset.y
        return [row.item for row in self.rows[top : top + self.room.height] if row.item is not None]

    def reading_order(self) -> dict[Hashable, int]:
        return self._positions

    def select(self, key: Hashable) -> None:
        if key in self._positions:
            self.cursor = key
            self.reveal_cursor()
            self.repaint()

    def reveal_cursor(self) -> None:
        at = self._positions.get(self.cursor)
        if at is not None and self.shows_cursor and self.room.height:
            around = min(_LINES_AROUND_CURSOR, self.room.height // 3)
            self.reveal(at - around, at + around)

    def move(self, dx: int, dy: int) -> None:
        """Move by `dy` lines. Past the last row with a key, scroll, so that all text can be read."""
        at, top = self._positions.get(self.cursor), self.scroll_offset.y
        if not dy:
            return
        if at is not None and (stop := self._next_stop(at, dy)) is not None:
            self.select(self.rows[stop].key)
            if abs(dy) < len(self.rows):
                return
        self.scroll_to(y=max(0, min(top + dy, len(self.rows))), animate=False, immediate=True)
        if abs(dy) >= len(self.rows):
            self.reveal_cursor()

    def _next_stop(self, at: int, dy: int) -> int | None:
        """Return the row with a key that is nearest to `dy` lines away, or None to scroll instead."""
        stops = self._stops
        ahead = stops[bisect_right(stops, at) :] if dy > 0 else stops[: bisect_left(stops, at)]
        stop = min(ahead, key=lambda each: abs(each - at - dy), default=None)
        if stop is None or abs(dy) > 1:
            return stop
        # In a long text, a row that is far out of view is reached by scrolling and not by a leap.
        is_near = abs(stop - at) < max(self.room.height, _NEAR)
        is_in_view = -1 <= stop - self.scroll_offset.y <= self.room.height
        return stop if is_near or is_in_view else None

    def painted(self, y: int) -> Painted:
        at = y + self.scroll_offset.y
        if at >= len(self.rows):
            return BLANK
        row = self.rows[at]
        spans = row.spans() if callable(row.spans) else row.spans
        if self.shows_cursor and row.key is not None and row.key == self.cursor:
            return [(CURSOR, "accent"), *spans], "cursor"
        return [(" ", ""), *spans], row.fill

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        at = offset.y + self.scroll_offset.y if offset else len(self.rows)
        if at < len(self.rows) and self.rows[at].key is not None:
            self.cursor = self.rows[at].key
            self.repaint()
            self.picked(event)
