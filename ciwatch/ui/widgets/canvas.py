"""Widgets on the Line API that repaint only the lines that have changed."""

import sys
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Self

from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from ciwatch.ui import keys
from ciwatch.ui.styles import styles_of
from ciwatch.wording.marks import Span

# Spans, and the role that fills the line behind them.
Painted = tuple[Sequence[Span], str]
BLANK: Painted = ((), "")


class Changed(Message):
    """What a view shows, or where its cursor is, has changed."""


class Canvas(ScrollView, inherit_bindings=False, can_focus=True):
    """A scrolling view with a cursor, which paints its own lines.

    DataTable takes 253 ms to fill with 300 jobs and OptionList 570 ms with 10,000 rows; this takes 15.
    """

    BINDINGS = [*keys.MOVES]

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._on_screen: dict[int, Painted] = {}
        self.length = 0
        # In a tab, the most room that it can get. It is then given only what it uses.
        self.max_size: Size | None = None

    @property
    def room(self) -> Size:
        return self.scrollable_content_region.size

    @property
    def cursor(self) -> Hashable:
        """Return the key of what the cursor is on."""
        raise NotImplementedError

    @property
    def wanted_width(self) -> int | None:
        """Return the width that the content needs, or None if it can use any."""
        return None

    def move(self, dx: int, dy: int) -> None:
        """Move the cursor. `dy` counts lines, and may be more than there are."""
        raise NotImplementedError

    def rebuild(self) -> None:
        raise NotImplementedError

    def action_move(self, dx: int, dy: int) -> None:
        self.move(dx, dy)
        self.post_message(Changed())

    def action_page(self, direction: int) -> None:
        self.action_move(0, direction * max(2, self.room.height - 3))

    def action_to_end(self, direction: int) -> None:
        self.action_move(0, direction * sys.maxsize)

    def picked(self, click: events.Click) -> None:
        """Announce that a click has moved the cursor, and open the row on a double click."""
        self.post_message(Changed())
        if click.chain == 2:
            self.app.simulate_key("enter")

    def blur(self) -> Self:
        # Keep the focus: a tab's Hide event can arrive after it has been shown and focused again.
        return self

    def painted(self, y: int) -> Painted:
        """Return what belongs on a line of the view."""
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        self._draw = partial(styles_of(self.app).strip, width=self.room.width)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        spans, fill = self._on_screen[y] = self.painted(y)
        return self._draw(spans, fill=fill)

    def repaint(self) -> None:
        width, height = self.room
        for y in range(height):
            if self.painted(y) != self._on_screen.get(y):
                self.refresh(Region(0, y, width, 1))

    def set_length(self, lines: int) -> None:
        self.length = lines
        # Each change of the virtual size lays the whole screen out again, so those that fit are all alike.
        self.virtual_size = Size(1, lines if lines > self.room.height else 1)

    def reveal(self, first: int, last: int) -> None:
        """Scroll as little as it takes to have these lines in view."""
        top = max(0, min(max(self.scroll_offset.y, last + 1 - self.room.height), first))
        if top != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)


class Banner(Widget):
    """A few lines that do not scroll. Its height follows their number."""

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
        return styles_of(self.app).strip(spans, self.size.width, fill)
