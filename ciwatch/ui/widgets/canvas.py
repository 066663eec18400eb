"""Widgets on the Line API that repaint only the lines that have changed."""

import sys
from collections.abc import Sequence

from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ciwatch.report.marks import Span
from ciwatch.ui.look import look_of

# Spans, and the role that fills the line behind them.
Painted = tuple[Sequence[Span], str]
BLANK: Painted = ((), "")


class Canvas(ScrollView, inherit_bindings=False, can_focus=False):
    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._on_screen: dict[int, Painted] = {}

    @property
    def room(self) -> Size:
        return self.scrollable_content_region.size

    def move(self, dx: int, dy: int) -> None:
        """`dy` counts lines, and may be more than there are."""
        raise NotImplementedError

    def page(self, direction: int) -> None:
        self.move(0, direction * max(2, self.room.height - 3))

    def to_end(self, direction: int) -> None:
        self.move(0, direction * sys.maxsize)

    def painted(self, y: int) -> Painted:
        """What belongs on a line of the view."""
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        spans, fill = self._on_screen[y] = self.painted(y)
        return look_of(self.app).strip(spans, self.room.width, fill)

    def repaint(self) -> None:
        width, height = self.room
        for y in range(height):
            if self.painted(y) != self._on_screen.get(y):
                self.refresh(Region(0, y, width, 1))

    def set_length(self, lines: int) -> None:
        # Each change of the virtual size lays the whole screen out again, so those that fit are all alike.
        self.virtual_size = Size(1, lines if lines > self.room.height else 1)

    def reveal(self, first: int, last: int) -> None:
        """Scrolls as little as it takes to have these lines in view."""
        top = max(0, min(max(self.scroll_offset.y, last + 1 - self.room.height), first))
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)


class Banner(Widget):
    """A few lines that do not scroll. It is as tall as they are many."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: Sequence[Painted] = [BLANK]

    def set_lines(self, lines: Sequence[Painted]) -> None:
        before, self._lines = self._lines, lines
        if len(lines) != len(before):
            self.styles.height = len(lines)
            self.refresh()
            return
        for y, line in enumerate(lines):
            if line != before[y]:
                self.refresh(Region(0, y, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        spans, fill = self._lines[y] if y < len(self._lines) else BLANK
        return look_of(self.app).strip(spans, self.size.width, fill)
