"""The keys and the legend."""

from typing import Any

from rich.columns import Columns
from rich.console import Group
from rich.table import Table
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Static

from ciwatch.present.marks import (
    ALLOWED_MARK,
    LONG_QUEUED_MARK,
    RETRIED_MARK,
    SLOW_MARK,
    STATE_MARKS,
    STATE_NAMES,
    WAS_SLOW_MARK,
)
from ciwatch.ui import keys
from ciwatch.ui.look import Look, look_of
from ciwatch.ui.screens.dialog import Dialog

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
    "marked": ("•", "failed"),
    "on the critical path": ("»", "accent"),
}


class _Sheet(VerticalScroll, inherit_bindings=False):
    BINDINGS = [*keys.MOVES]

    def action_move(self, dx: int, dy: int) -> None:
        self.scroll_relative(y=dy, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(0, direction * (self.size.height - 2))

    def action_to_end(self, direction: int) -> None:
        self.action_move(0, direction * self.virtual_size.height)


class HelpScreen(Dialog):
    BINDINGS = [keys.HELP]

    def __init__(self, over: Screen[Any]) -> None:
        look = look_of(over.app)
        meanings = {each.binding.tooltip for each in over.active_bindings.values()}
        # The keys of the screen that the user came from go first.
        titles = sorted(
            keys.SECTIONS, key=lambda title: all(key.tooltip not in meanings for key in keys.SECTIONS[title])
        )
        signs = [
            look.text([(glyph, role), (f" {meaning}", "muted")])
            for meaning, (glyph, role) in (*LEGEND.items(), *_OTHER_SIGNS.items())
        ]
        sheet = Group(Columns(signs), Columns([_section(title, look) for title in titles]))
        super().__init__("Help", [keys.DOWN, keys.BACK], _Sheet(Static(sheet)), wide=True)

    def action_help(self) -> None:
        self.action_back()


def _section(title: str, look: Look) -> Group:
    table = Table.grid()
    table.add_column(width=_KEYS_WIDTH)
    table.add_column(width=_MEANING_WIDTH)
    for key in keys.SECTIONS[title]:
        table.add_row(look.text([(" ".join(keys.shown(key)), "accent")]), key.tooltip)
    return Group("", look.text([(title, "strong")]), table)
