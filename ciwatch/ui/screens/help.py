"""The keys and the legend."""

from collections.abc import Iterator
from itertools import zip_longest

from ciwatch.model.state import State
from ciwatch.report.marks import ALLOWED_MARK, LONG_QUEUED_MARK, RETRIED_MARK, SLOW_MARK, STATE_MARKS, Span
from ciwatch.ui.keys import SECTIONS, Key, Place
from ciwatch.ui.lines import width_of, wrap
from ciwatch.ui.screens.dialog import Dialog
from ciwatch.ui.widgets.rows import Row

_KEYS_WIDTH = 13
_TWO_COLUMNS_FROM = 100
_STATE_NAMES = {State.BLOCKED: "needs approval", State.EXPECTED: "not reported yet"}
LEGEND = {
    **{_STATE_NAMES.get(state, str(state)): mark for state, mark in STATE_MARKS.items()},
    "allowed to fail": ALLOWED_MARK,
    "passed on retry": RETRIED_MARK,
    "far slower than usual": SLOW_MARK,
    "queued for long": LONG_QUEUED_MARK,
}
_OTHER_SIGNS = {
    "underlined: required": ("✓", "passed underline"),
    "has the chosen problem": ("•", "failed"),
    "on the critical path": ("»", "accent"),
}


class HelpScreen(Dialog):
    def __init__(self, came_from: Place) -> None:
        super().__init__("Help", wide=True)
        self._came_from = came_from

    @property
    def place(self) -> Place:
        return Place.HELP

    def hints(self) -> list[str]:
        return ["down", "back"]

    def build(self, width: int) -> Iterator[Row]:
        line: list[Span] = []
        for meaning, (glyph, role) in (*LEGEND.items(), *_OTHER_SIGNS.items()):
            if width_of(line) + len(meaning) + 4 > width:
                yield Row(line)
                line = []
            line += [(glyph, role), (f" {meaning}  ", "muted")]
        yield Row(line)
        columns = 2 if width >= _TWO_COLUMNS_FROM else 1
        # The keys of the place that the user came from go first.
        sections = sorted(
            SECTIONS.items(), key=lambda each: not any(self._came_from in key.places for key in each[1])
        )
        blocks = [_block(title, keys, width // columns - 1) for title, keys in sections]
        left: list[list[Span]] = []
        while blocks and (columns == 1 or len(left) + len(blocks[0]) // 2 < sum(map(len, blocks))):
            left += blocks.pop(0)
        right = [line for block in blocks for line in block]
        for first, second in zip_longest(left, right, fillvalue=list[Span]()):
            yield Row([*first, (" " * (width // columns - width_of(first)), ""), *second])

    def do_help(self) -> None:
        self.do_back()

    def do_quit(self) -> None:
        self.do_back()


def _block(title: str, keys: tuple[Key, ...], width: int) -> list[list[Span]]:
    lines: list[list[Span]] = [[], [(title, "strong")]]
    for key in keys:
        names = " ".join(key.shown)
        for text in wrap(key.help, width - _KEYS_WIDTH):
            lines.append([(names.ljust(_KEYS_WIDTH), "accent"), (text, "")])
            names = ""
    return lines
