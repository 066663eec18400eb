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

_CHANGED = "The commit or its runs changed while you were being asked, so this is a new question."
_ROOM_FOR_GAPS = 28
_MUST_WAIT = "GitHub refuses a re-run until the run has ended, so ciwatch will send it then."


class QuestionScreen(Dialog):
    def __init__(
        self,
        title: str,
        board: Board,
        choices: Callable[[Board], list[Order]],
        answer: Callable[[Order, Board], None],
        *,
        changed: bool = False,
    ) -> None:
        self._orders = choices(board)
        super().__init__(title)
        self._board = board
        self._choices = choices
        self._answer = answer
        self._debug = False
        self._has_changed = self._needs_a_look = changed
        self._nothing_left = ""

    @property
    def place(self) -> Place:
        return Place.QUESTION

    @property
    def _position(self) -> int:
        return self.rows.cursor if isinstance(self.rows.cursor, int) else 0

    def hints(self) -> list[str]:
        return ["confirm", "decline"]

    def show(self, board: Board) -> None:
        moved = board.snapshot.subject.sha != self._board.snapshot.subject.sha
        try:
            orders, self._nothing_left = self._choices(board), ""
        except CiwatchError as error:
            orders, self._nothing_left = [], str(error)
        at = self._position
        if moved or list(map(_identity, orders[at : at + 1])) != list(
            map(_identity, self._orders[at : at + 1])
        ):
            self._has_changed = self._needs_a_look = True
        self._board, self._orders = board, orders
        self.rows.rebuild()

    def build(self, width: int) -> Iterator[Row]:
        subject = self._board.snapshot.subject
        yield from paragraph(f"{subject_name(subject)} at commit {subject.sha[:7]}", "strong", width)
        if self._has_changed:
            yield from paragraph(self._nothing_left or _CHANGED, "warning", width)
        for position, order in enumerate(self._orders):
            yield from [Row()] * (self.app.size.height >= _ROOM_FOR_GAPS or not position)
            yield Row([(order.label, "strong")], position, order)
            yield from paragraph(f"  {order.effect}", "muted", width)
        if any(order.must_wait for order in self._orders):
            yield from (Row(), *paragraph(_MUST_WAIT, "warning", width))
        if any(order.is_rerun for order in self._orders):
            yield Row()
            yield Row([("d", "accent strong"), (f" debug logging: {'on' if self._debug else 'off'}", "")])

    def do_decline(self) -> None:
        self.do_back()

    def do_debug(self) -> None:
        self._debug = not self._debug
        self.rows.rebuild()

    def do_confirm(self) -> None:
        if self._needs_a_look or not self._orders:
            # This key may have been on its way before the question changed.
            self._needs_a_look = False
            self.say(
                self._nothing_left or "Nothing was sent. Read the new question, and press enter again.",
                "warning",
            )
            return
        order = self._orders[self._position]
        self.do_back()
        self._answer(replace(order, debug=self._debug and order.is_rerun), self._board)

    def do_quit(self) -> None:
        self.do_back()


def _identity(order: Order) -> tuple[object, ...]:
    return order.verb, order.job and order.job.id, [(run.id, run.attempt) for run in order.runs]
