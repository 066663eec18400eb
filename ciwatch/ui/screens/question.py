"""Asks before anything is changed on GitHub, and sends what is confirmed."""

from collections.abc import Callable
from functools import partial

from rich.text import Text
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import OptionList, Static

from ciwatch.actions.dispatcher import OutdatedWriteError
from ciwatch.actions.writes import WriteRequest
from ciwatch.model.errors import CiwatchError
from ciwatch.model.values import replace
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.following import follow
from ciwatch.ui.lines import wrap
from ciwatch.ui.screens.dialog import Dialog
from ciwatch.ui.styles import styles_of
from ciwatch.watch.watch import Watch
from ciwatch.wording.grid import CURSOR
from ciwatch.wording.summary import subject_name

_WIDTH = 76
_CHANGED = "The commit or its runs changed while you were being asked, so this is a new question."
_MUST_WAIT = "GitHub refuses a re-run until the run has ended, so ciwatch will send it then."


class _Choices(OptionList, inherit_bindings=False):
    BINDINGS = [
        Binding(keys.DOWN.key, "step(1)"),
        Binding(keys.UP.key, "step(-1)"),
        Binding(keys.TOP.key, "first"),
        Binding(keys.BOTTOM.key, "last"),
    ]

    def action_step(self, direction: int) -> None:
        """Not round the ends: the last choice is the largest order."""
        self.highlighted = max(0, (self.highlighted or 0) + direction)


class QuestionScreen(Dialog):
    BINDINGS = [keys.CONFIRM, keys.DECLINE, keys.DEBUG]

    def __init__(
        self,
        over: Screen[None],
        watch: Watch,
        title: str,
        choices: Callable[[Board], list[WriteRequest]],
        *,
        changed: bool = False,
    ) -> None:
        watch.check_may_act()
        self._board, self._orders = watch.board, choices(watch.board)
        self._top, self._list, self._foot = Static(), _Choices(), Static()
        super().__init__(title, [keys.CONFIRM, keys.DECLINE], self._top, self._list, self._foot)
        self._over = over
        self._watch = watch
        self._choices = choices
        self._again = partial(QuestionScreen, over, watch, title, choices, changed=True)
        self._debug = False
        self._has_changed = self._needs_a_look = changed
        self._nothing_left = ""

    def on_mount(self) -> None:
        self._draw()
        follow(self, self._watch, self._show)

    def _show(self, board: Board) -> None:
        moved = board.snapshot.subject.sha != self._board.snapshot.subject.sha
        try:
            orders, self._nothing_left = self._choices(board), ""
        except CiwatchError as error:
            orders, self._nothing_left = [], str(error)
        at = self._list.highlighted or 0
        if moved or _identity(orders, at) != _identity(self._orders, at):
            self._has_changed = self._needs_a_look = True
        self._board, self._orders = board, orders
        self._draw()

    def _draw(self) -> None:
        styles, subject, at = styles_of(self.app), self._board.snapshot.subject, self._list.highlighted or 0
        top = [(f"{subject_name(subject)} at commit {subject.sha[:7]}", "strong")]
        top += [(" ", ""), (self._nothing_left or _CHANGED, "warning")] if self._has_changed else []
        self._top.update(styles.text(top))
        self._list.set_options(self._choice(each) for each in range(len(self._orders)))
        self._list.highlighted = at
        foot = [(f"{_MUST_WAIT} ", "warning")] if any(order.must_wait for order in self._orders) else []
        if any(order.is_rerun for order in self._orders):
            foot += [("d", "accent strong"), (f" debug logging: {'on' if self._debug else 'off'}", "")]
        self._foot.update(styles.text(foot))
        self._foot.display = bool(foot)

    def _choice(self, position: int) -> Text:
        styles, order = styles_of(self.app), self._orders[position]
        cursor = CURSOR if position == (self._list.highlighted or 0) else " "
        label = styles.text([(cursor, "accent"), (order.label, "strong")])
        effect = wrap(f"   {order.effect}", min(self.app.size.width, _WIDTH) - 6)
        return Text("\n").join([label, *(styles.text([(line, "muted")]) for line in effect)])

    def on_option_list_option_highlighted(self) -> None:
        for position in range(len(self._orders)):
            self._list.replace_option_prompt_at_index(position, self._choice(position))

    def action_debug(self) -> None:
        self._debug = not self._debug
        self._draw()

    def action_confirm(self) -> None:
        if self._needs_a_look or not self._orders:
            # This key may have been on its way before the question changed.
            self._needs_a_look = False
            advice = "Nothing was sent. Read the new question, and press enter again."
            self.app.say(self._nothing_left or advice, "warning")
            return
        order = self._orders[self._list.highlighted or 0]
        self.action_back()
        order = replace(order, debug=self._debug and order.is_rerun)
        self.app.in_background(self._over, partial(self._send, order))

    async def _send(self, order: WriteRequest) -> None:
        self.app.say("Sending…")
        try:
            await self._watch.submit(order, self._board.snapshot)
        except OutdatedWriteError as error:
            self.app.say(str(error), "error")
            self.app.push_screen(self._again())


def _identity(orders: list[WriteRequest], at: int) -> list[object]:
    return [
        (order.verb, order.gate, order.job and order.job.id, [(run.id, run.attempt) for run in order.runs])
        for whole in orders[at : at + 1]
        for order in whole.requests
    ]
