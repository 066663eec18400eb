"""The cursor and the scrolling of a log, whose rows fold and may each take several screen lines."""

from textual import events
from textual.cache import LRUCache
from textual.geometry import Size
from textual.scroll_view import ScrollView

from ciwatch.logs.outline import Outline
from ciwatch.ui import keys
from ciwatch.ui.log.folds import Folds, Position


class LogScroller(ScrollView, inherit_bindings=False, can_focus=True):
    """A view that scrolls by rows of `Folds`, not by screen lines, so that only rows in view are wrapped."""

    BINDINGS = [*keys.MOVES, keys.FOLD_STEP, keys.FOLD_ALL]

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.wrap = False
        self._folds = Folds(Outline(), 0)
        self._cursor = Position(0)
        # Screen lines of the cursor's row that are scrolled off the top, when it is taller than the view.
        self._skipped = 0
        self._wants_centring = False
        # Until the user moves, the opening line stays in its place through every change of size.
        self._opened_at: Position | None = None
        self._heights: LRUCache[Position, int] = LRUCache(512)

    def _measure(self, place: Position) -> int:
        """Return how many screen lines the row takes when wrapped."""
        raise NotImplementedError

    def _pan(self, direction: int) -> None:
        raise NotImplementedError

    def _changed(self) -> None:
        raise NotImplementedError

    def _open_at(self, folds: Folds, cursor: Position) -> None:
        self._folds, self._cursor, self._wants_centring = folds, cursor, True
        self._rearrange(0)
        self._opened_at = self._cursor

    def action_move(self, columns: int, rows: int) -> None:
        if columns:
            self._pan(columns)
        elif abs(rows) != 1 or not self._scroll_within_row(rows):
            self._go_to_row(self._cursor_row + rows)

    def action_page(self, direction: int) -> None:
        if self._scroll_within_row(direction * self._height):
            return
        top = self._top_row
        if direction > 0:
            distance = max(len({place for place, _ in self._layout_from(top)}) - 1, 1)
        else:
            distance = min(self._top_for(top, self._height - 1) - top, -1) if top else -self._height
        self._scroll_to_row(top + distance)
        self._go_to_row(self._cursor_row + distance)

    def action_to_end(self, direction: int) -> None:
        self._go_to_row(0 if direction < 0 else len(self._folds) - 1)

    def action_fold(self) -> None:
        above = self._cursor_row - self._top_row
        self._folds.toggle(self._cursor)
        self._rearrange(above)

    def action_fold_all(self) -> None:
        above = self._cursor_row - self._top_row
        self._folds.toggle_all()
        self._rearrange(above)

    def on_resize(self) -> None:
        self._wants_centring = self._wants_centring or self._cursor == self._opened_at
        self._rearrange(self._cursor_row - self._top_row)

    def on_click(self, event: events.Click) -> None:
        offset, layout = event.get_content_offset(self), self._layout_from(self._top_row)
        if offset is None or offset.y >= len(layout):
            return
        place = layout[offset.y][0]
        self._go_to_row(self._folds.row_of(place))
        group = self._folds.outline.group_at(place.line)
        if not place.is_line or (group and group.start == place.line):
            self.action_fold()

    @property
    def _cursor_row(self) -> int:
        return self._folds.row_of(self._cursor)

    @property
    def _top_row(self) -> int:
        return self.scroll_offset.y

    @property
    def _height(self) -> int:
        return max(self.size.height, 1)

    def _screen_lines_of(self, place: Position) -> int:
        """Return the row's height from a cache of its own, since every key needs that of every row."""
        if (height := self._heights.get(place)) is None:
            height = self._heights[place] = self._measure(place)
        return height

    def _height_of(self, row: int) -> int:
        return self._screen_lines_of(self._folds.place_at(row)) if self.wrap and row < len(self._folds) else 1

    def _layout_from(self, top: int) -> list[tuple[Position, int]]:
        """Return for each screen line its place, and which of that row's screen lines it is."""
        layout: list[tuple[Position, int]] = []
        room = self._height
        for row in range(top, len(self._folds)):
            height = self._height_of(row)
            first = min(self._skipped, height - 1) if row == top == self._cursor_row else 0
            layout += [(self._folds.place_at(row), part) for part in range(first, height)]
            if len(layout) >= room:
                break
        return layout[:room]

    def _top_for(self, row: int, room: int) -> int:
        """Return the earliest row from which those before `row` fit in `room` screen lines."""
        while row > 0 and (room := room - self._height_of(row - 1)) >= 0:
            row -= 1
        return row

    def _top_ending_at(self, row: int) -> int:
        return self._top_for(row, self._height - self._height_of(row))

    def _scroll_to_row(self, row: int) -> None:
        self.scroll_target_y = self.scroll_y = max(min(row, self.max_scroll_y), 0)

    def _scroll_within_row(self, lines: int) -> bool:
        skipped = max(min(self._skipped + lines, self._height_of(self._cursor_row) - self._height), 0)
        if skipped == self._skipped:
            return False
        self._skipped = skipped
        self._scroll_to_row(self._cursor_row)
        self.refresh()
        return True

    def _go_to_row(self, row: int) -> None:
        if self._folds:
            row = max(min(row, len(self._folds) - 1), 0)
            if (place := self._folds.place_at(row)) != self._cursor:
                self._cursor, self._skipped = place, 0
            self._scroll_to_row(max(min(self._top_row, row), self._top_ending_at(row)))
        self._changed()

    def _jump_to(self, line: int) -> None:
        top = self._folds.place_at(min(self._top_row, len(self._folds) - 1))
        self._folds.reveal(line)
        self._heights.clear()
        self._cursor = Position(line)
        row, top_row = self._cursor_row, self._folds.row_of(top)
        self._wants_centring = not self._top_ending_at(row) <= top_row <= row
        self._rearrange(row - top_row)

    def _rearrange(self, rows_above_cursor: int) -> None:
        """Put the cursor back where it was on screen, after the rows or their heights have changed."""
        self._skipped = 0
        self._heights.clear()
        last_top = self._top_ending_at(len(self._folds) - 1) if self._folds else 0
        self.virtual_size = Size(0, last_top + self._height)
        row = self._cursor_row
        if self._wants_centring and self.size.height:
            self._wants_centring = False
            rows_above_cursor = row - self._top_for(row, self._height // 3)
        self._scroll_to_row(row - rows_above_cursor)
        self._go_to_row(row)
