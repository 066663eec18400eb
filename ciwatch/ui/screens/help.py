"""The keys and the legend."""

from typing import Any

from rich.columns import Columns
from rich.console import Group
from rich.text import Text
from textual.screen import Screen
from textual.widgets import Static

from ciwatch.ui import keys
from ciwatch.ui.lines import padded, wrap
from ciwatch.ui.screens.dialog import Dialog, ScrollableText
from ciwatch.ui.styles import Styles, styles_of
from ciwatch.wording.marks import (
    ALLOWED_MARK,
    LONG_QUEUED_MARK,
    NO_RUN_MARK,
    RETRIED_MARK,
    SLOW_MARK,
    STATE_MARKS,
    STATE_NAMES,
    WAS_SLOW_MARK,
    Span,
)

_KEYS_WIDTH = 13
_MEANING_WIDTH = 41
LEGEND = {
    **{STATE_NAMES[state]: mark for state, mark in STATE_MARKS.items()},
    "allowed to fail": ALLOWED_MARK,
    "passed on retry": RETRIED_MARK,
    "overdue": SLOW_MARK,
    "passed, far slower than usual": WAS_SLOW_MARK,
    "queued for long": LONG_QUEUED_MARK,
}
_OTHER_SIGNS = {
    "underlined: required": ("✓", "passed underline"),
    "no run found": NO_RUN_MARK,
    "marked": ("•", "failed"),
    "on the critical path": ("»", "accent"),
}


class HelpDialog(Dialog):
    """A dialog with the legend and every key."""

    BINDINGS = [keys.HELP]

    def __init__(self, over: Screen[Any]) -> None:
        styles = styles_of(over.app)
        meanings = {each.binding.tooltip for each in over.active_bindings.values()}
        # The keys of the screen that the user came from go first.
        titles = sorted(
            keys.SECTIONS, key=lambda title: all(key.tooltip not in meanings for key in keys.SECTIONS[title])
        )
        signs = [
            styles.text([(glyph, role), (f" {meaning}", "muted")])
            for meaning, (glyph, role) in (*LEGEND.items(), *_OTHER_SIGNS.items())
        ]
        content = Group(Columns(signs), Columns([_section(title, styles) for title in titles]))
        super().__init__("Help", [keys.DOWN, keys.BACK], ScrollableText(Static(content)), wide=True)

    def action_help(self) -> None:
        self.action_back()


def _section(title: str, styles: Styles) -> Text:
    # Not a table: Rich measures every cell again for each arrangement of the columns that it tries.
    spans: list[Span] = [(f"\n{title}", "strong")]
    for key in keys.SECTIONS[title]:
        meaning = f"\n{' ' * _KEYS_WIDTH}".join(wrap(key.tooltip, _MEANING_WIDTH))
        spans += [(f"\n{padded(' '.join(keys.shown(key)), _KEYS_WIDTH)}", "accent"), (meaning, "")]
    return styles.text(spans)
