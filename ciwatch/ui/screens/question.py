"""Asks before anything is changed on GitHub."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ciwatch.actions.orders import Order
from ciwatch.insight.board import Board
from ciwatch.model.errors import CiwatchError
from ciwatch.report.summary import subject_name
from ciwatch.ui.keys import Place
from ciwatch.ui.screens.dialog import Dialog
from ciwatch.ui.widgets.rows import Row, paragraph

# So that a key already on its way does not answer a question that has just changed.
_CHANGED = "The commit or its runs have changed, so this is a new question. Choose again with ↑ or ↓."


class QuestionScreen(Dialog):
    def __init__(
        self,
        title: str,
        board: Board,
        choices: Callable[[Board], list[Order]],
        answer: Callable[[Order], None],
        *,
        changed: bool = False,
    ) -> None:
        self._orders = choices(board)
        super().__init__(title)
        self._board = board
        self._choices = choices
        self._answer = answer
        self._debug = False
        self._needs_a_look = changed
        self._nothing_left = ""

    @property
    def place(self) -> Place:
        return Place.QUESTION

    def show(self, board: Board) -> None:
        moved = board.snapshot.subject.sha != self._board.snapshot.subject.sha
        try:
            orders, self._nothing_left = self._choices(board), ""
        except CiwatchError as error:
            orders, self._nothing_left = [], str(error)
        if moved or list(map(_identity, orders)) != list(map(_identity, self._orders)):
            self._needs_a_look = True
        self._board, self._orders = board, orders
        self.rows.rebuild()

    def build(self, width: int) -> Iterator[Row]:
        subject = self._board.snapshot.subject
        yield from paragraph(f"{subject_name(subject)} at commit {subject.sha[:7]}", "strong", width)
        if self._needs_a_look:
            yield from paragraph(self._nothing_left or _CHANGED, "warning", width)
        for position, order in enumerate(self._orders):
            yield Row()
            yield Row([(order.label, "strong")], position, order)
            yield from paragraph(f"  {order.effect}", "muted", width)
            if order.must_wait:
                wait = "  GitHub refuses a re-run until the run has ended, so ciwatch will send it then."
                yield from paragraph(wait, "warning", width)
        if any(order.is_rerun for order in self._orders):
            yield Row()
            yield Row([("d", "accent strong"), (f" debug logging: {'on' if self._debug else 'off'}", "")])

    def do_up(self) -> None:
        self._needs_a_look = bool(self._nothing_left)
        super().do_up()
        self.rows.rebuild()

    def do_down(self) -> None:
        self._needs_a_look = bool(self._nothing_left)
        super().do_down()
        self.rows.rebuild()

    def do_debug(self) -> None:
        self._debug = not self._debug
        self.rows.rebuild()

    def do_confirm(self) -> None:
        if self._needs_a_look or not self._orders:
            self.say(self._nothing_left or _CHANGED, "warning")
            return
        order = self._orders[self.rows.cursor if isinstance(self.rows.cursor, int) else 0]
        self.do_back()
        self._answer(replace(order, debug=self._debug and order.is_rerun))

    def do_quit(self) -> None:
        self.do_back()


def _identity(order: Order) -> tuple[object, ...]:
    return order.verb, order.job and order.job.id, [(run.id, run.attempt) for run in order.runs]
