"""The bottom line: the keys that work here, or a message, or a line being typed."""

from collections.abc import Sequence

from textual.timer import Timer

from ciwatch.model.text import clean
from ciwatch.report.marks import Span
from ciwatch.ui.keys import Place, footer_keys
from ciwatch.ui.lines import spread, width_of, wrap
from ciwatch.ui.widgets.canvas import Banner

_MESSAGE_SECONDS = 5.0
_CHARACTERS_READ_A_SECOND = 20
# Help and quit stay when the others must go.
_ALWAYS_KEPT = 2


class Footer(Banner):
    def __init__(self) -> None:
        super().__init__()
        self.message: Span | None = None
        self._place = Place.JOBS
        self._status: Sequence[Span] = ()
        self._typed: str | None = None
        self._expiry: Timer | None = None

    def describe(self, place: Place, typed: str | None, status: Sequence[Span]) -> None:
        self._place, self._typed, self._status = place, typed, status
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
        if self._typed is not None:
            left = [(" /", "accent strong"), (self._typed[-(width // 2) :], ""), (" ", "match")]
            self.set_lines(
                [(spread([*left, ("  enter keep  esc clear", "muted")], self._status, width), "bar")]
            )
        elif self.message:
            text, role = self.message
            self.set_lines([([(f" {line}", role or "accent")], "bar") for line in wrap(text, width - 2)[:5]])
        else:
            hints = [
                [(f" {key.shown[0]}", "accent strong"), (f" {key.label} ", "muted")]
                for key in footer_keys(self._place)
            ]
            while len(hints) > _ALWAYS_KEPT and sum(map(width_of, hints)) + width_of(self._status) >= width:
                del hints[-_ALWAYS_KEPT - 1]
            self.set_lines([(spread([span for hint in hints for span in hint], self._status, width), "bar")])
