"""The keys that matter in one place, and the legend."""

from collections.abc import Sequence
from typing import Any

from rich.columns import Columns
from rich.console import Group
from rich.table import Table
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Static

from ciwatch.ui import keys
from ciwatch.ui.screens.dialog import Dialog, ScrollableText
from ciwatch.ui.styles import styles_of
from ciwatch.wording.marks import (
    ALLOWED_MARK,
    LONG_QUEUED_MARK,
    NO_RUN_MARK,
    RETRIED_MARK,
    SLOW_MARK,
    STATE_MARKS,
    STATE_NAMES,
    WAS_SLOW_MARK,
)

_KEYS_SHOWN = 10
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
_LABELS = {
    "this PR": "it is on a changed line, or passes without the change",
    "also on …": "the base branch has the same failure",
    "flaky": "it comes and goes without any change",
    "infrastructure": "a runner or an outside service failed",
    "unknown": "the evidence does not say whose fault it is",
    "follow-on": "it only follows from another job's failure",
}


class HelpDialog(Dialog):
    """A dialog with a screen's ten most useful keys and the legend. The command palette has the rest."""

    BINDINGS = [keys.HELP, keys.PALETTE]

    def __init__(
        self, over: Screen[Any], hints: Sequence[Binding], refusing: Sequence[Binding], with_legend: bool
    ) -> None:
        """`hints` are the screen's keys that can act now, most useful first."""
        styles = styles_of(over.app)
        table = Table.grid(padding=(0, 2))
        for name, meaning in _rows(over, hints, refusing):
            table.add_row(styles.text([(name, "accent strong")]), styles.text([(meaning, "")]))
        signs = [
            styles.text([(glyph, role), (f" {meaning}", "muted")])
            for meaning, (glyph, role) in (*LEGEND.items(), *_OTHER_SIGNS.items())
        ]
        labels = Table.grid(padding=(0, 2))
        for label, meaning in _LABELS.items():
            labels.add_row(label, styles.text([(meaning, "muted")]))
        content = Group(table, "", Columns(signs, padding=(0, 2)), "", labels) if with_legend else table
        super().__init__(
            "Help", [keys.DOWN, keys.BACK] if with_legend else [keys.BACK], ScrollableText(Static(content))
        )

    def action_help(self) -> None:
        self.action_back()

    async def action_palette(self) -> None:
        await self.dismiss()
        self.app.action_command_palette()


def _rows(over: Screen[Any], hints: Sequence[Binding], refusing: Sequence[Binding]) -> list[tuple[str, str]]:
    """Return each key with its meaning. Where the hints are few, the screen's other keys fill the list."""
    active = {each.binding.tooltip for each in over.active_bindings.values()}
    others = (key for key in keys.KEYS if key.tooltip in active and key not in (*refusing, keys.BACK))
    obvious = (*keys.MOVES, *keys.TABS, *keys.HISTORY_TABS, keys.HELP, keys.PALETTE, keys.LEAVE, keys.QUIT)
    chosen = [key for key in dict.fromkeys((*hints, *others)) if key not in obvious][: _KEYS_SHOWN - 2]
    return [
        ("arrows", "Move; so do h, j, k, l and the mouse"),
        *((keys.shown(key)[0], key.tooltip) for key in chosen),
        (keys.shown(keys.PALETTE)[0], keys.PALETTE.tooltip),
    ]
