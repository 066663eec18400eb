"""The bottom line: the keys that can act now."""

from collections.abc import Sequence

from textual import events
from textual.binding import Binding

from ciwatch.ui import keys
from ciwatch.ui.lines import spread, width_of
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.wording.marks import Span

_ALWAYS_KEPT = 2


class KeyBar(Banner):
    """A line of key hints that can be clicked.

    Textual's Footer takes 60 ms to change its keys, and here most moves of the cursor change them.
    """

    def __init__(self) -> None:
        super().__init__()
        self._hint_ends: list[tuple[int, Binding]] = []

    def show(self, hints: Sequence[Binding], status: Sequence[Span]) -> None:
        """Show as many hints as fit. They come most useful first, and the last two always stay."""
        width = self.size.width or self.app.size.width
        parts = [(key, hint_of(key)) for key in hints]
        room = width - width_of(status)
        while len(parts) > _ALWAYS_KEPT and sum(width_of(spans) for _, spans in parts) >= room:
            del parts[-_ALWAYS_KEPT - 1]
        line: list[Span] = []
        self._hint_ends = []
        for key, spans in parts:
            line += spans
            self._hint_ends.append((width_of(line), key))
        self.set_lines([(spread(line, status, width), "bar")])

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self._hint_ends if event.x < end), None):
            self.app.simulate_key(key.key.split(",")[0])


def hint_of(key: Binding) -> list[Span]:
    return [(f" {keys.shown(key)[0]}", "accent strong"), (f" {key.description} ", "muted")]
