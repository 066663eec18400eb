"""The bottom line: the keys that work here, or a message, or a line being typed."""

from collections.abc import Sequence

from textual import events
from textual.message import Message
from textual.timer import Timer

from ciwatch.model.text import clean
from ciwatch.report.marks import Span
from ciwatch.ui.keys import Key
from ciwatch.ui.lines import spread, width_of, wrap
from ciwatch.ui.widgets.canvas import Banner

_MESSAGE_SECONDS = 5.0
_CHARACTERS_READ_A_SECOND = 20
_ALWAYS_KEPT = 2


class Footer(Banner):
    class HintClicked(Message):
        def __init__(self, key: Key) -> None:
            super().__init__()
            self.key = key

    def __init__(self) -> None:
        super().__init__()
        self.message: Span | None = None
        self._hints: Sequence[Key] = ()
        self._hint_ends: list[tuple[int, Key]] = []
        self._status: Sequence[Span] = ()
        self._typed: str | None = None
        self._expiry: Timer | None = None

    def describe(self, hints: Sequence[Key], typed: str | None, status: Sequence[Span]) -> None:
        """`hints` come most useful first, and end with those that stay when there is no room for all."""
        self._hints, self._typed, self._status = hints, typed, status
        self._draw()

    def say(self, text: str, role: str) -> None:
        """Bad news stays until the next key. Other news fades."""
        if self._expiry:
            self._expiry.stop()
        self.message = (clean(text), role) if text else None
        if text and role != "failed":
            seconds = _MESSAGE_SECONDS + len(text) / _CHARACTERS_READ_A_SECOND
            self._expiry = self.set_timer(seconds, lambda: self.say("", ""))
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        width = self.size.width or self.app.size.width
        self._hint_ends = []
        if self._typed is not None:
            left = [(" /", "accent strong"), (self._typed[-(width // 2) :], ""), (" ", "match")]
            self.set_lines(
                [(spread([*left, ("  enter done  esc clear", "muted")], self._status, width), "bar")]
            )
        elif self.message:
            text, role = self.message
            self.set_lines([([(f" {line}", role or "accent")], "bar") for line in wrap(text, width - 2)[:5]])
        else:
            self.set_lines([(spread(self._fitting_hints(width), self._status, width), "bar")])

    def _fitting_hints(self, width: int) -> list[Span]:
        hints = [
            (key, [(f" {key.shown[0]}", "accent strong"), (f" {key.label} ", "muted")]) for key in self._hints
        ]
        room = width - width_of(self._status)
        while len(hints) > _ALWAYS_KEPT and sum(width_of(spans) for _, spans in hints) >= room:
            del hints[-_ALWAYS_KEPT - 1]
        line: list[Span] = []
        for key, spans in hints:
            line += spans
            self._hint_ends.append((width_of(line), key))
        return line

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self._hint_ends if event.x < end), None):
            self.post_message(self.HintClicked(key))
