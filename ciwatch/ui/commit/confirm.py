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
        """Move the highlight without wrapping round, since the last choice does the most."""
        self.highlighted = max(0, (self.highlighted or 0) + direction)


class ConfirmDialog(Dialog):
    """A choice of write requests. It asks again if the commit or its runs change meanwhile."""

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
        watch.writes.check_allowed()
        self._board, self._writes = watch.board, choices(watch.board)
        self._top, self._list, self._foot = Static(), _Choices(), Static()
        super().__init__(title, [keys.CONFIRM, keys.DECLINE], self._top, self._list, self._foot)
        self._over = over
        self._watch = watch
        self._choices = choices
        self._again = partial(ConfirmDialog, over, watch, title, choices, changed=True)
        self._debug = False
        self._has_changed = self._needs_rereading = changed
        self._nothing_left = ""

    def on_mount(self) -> None:
        self._draw()
        follow(self, self._watch, self._show)

    def _show(self, board: Board) -> None:
        moved = board.snapshot.subject.sha != self._board.snapshot.subject.sha
        try:
            writes, self._nothing_left = self._choices(board), ""
        except CiwatchError as error:
            writes, self._nothing_left = [], str(error)
        at = self._list.highlighted or 0
        if moved or _identity(writes, at) != _identity(self._writes, at):
            self._has_changed = self._needs_rereading = True
        self._board, self._writes = board, writes
        self._draw()

    def _draw(self) -> None:
        styles, subject, at = styles_of(self.app), self._board.snapshot.subject, self._list.highlighted or 0
        top = [(f"{subject_name(subject)} at commit {subject.sha[:7]}", "strong")]
        top += [(" ", ""), (self._nothing_left or _CHANGED, "warning")] if self._has_changed else []
        self._top.update(styles.text(top))
        self._list.set_options(self._choice(each) for each in range(len(self._writes)))
        self._list.highlighted = at
        foot = [(f"{_MUST_WAIT} ", "warning")] if any(write.must_wait for write in self._writes) else []
        if any(write.is_rerun for write in self._writes):
            foot += [("d", "accent strong"), (f" debug logging: {'on' if self._debug else 'off'}", "")]
        self._foot.update(styles.text(foot))
        self._foot.display = bool(foot)

    def _choice(self, position: int) -> Text:
        styles, write = styles_of(self.app), self._writes[position]
        cursor = CURSOR if position == (self._list.highlighted or 0) else " "
        label = styles.text([(cursor, "accent"), (write.label, "strong")])
        effect = wrap(f"   {write.effect}", min(self.app.size.width, _WIDTH) - 6)
        return Text("\n").join([label, *(styles.text([(line, "muted")]) for line in effect)])

    def on_option_list_option_highlighted(self) -> None:
        for position in range(len(self._writes)):
            self._list.replace_option_prompt_at_index(position, self._choice(position))

    def action_debug(self) -> None:
        self._debug = not self._debug
        self._draw()

    def action_confirm(self) -> None:
        if self._needs_rereading or not self._writes:
            # This key may have been on its way before the question changed.
            self._needs_rereading = False
            advice = "Nothing was sent. Read the new question, and press enter again."
            self.app.show_message(self._nothing_left or advice, "warning")
            return
        write = self._writes[self._list.highlighted or 0]
        self.action_back()
        write = replace(write, debug=self._debug and write.is_rerun)
        self.app.in_background(self._over, partial(self._send, write))

    async def _send(self, write: WriteRequest) -> None:
        self.app.show_message("Sending…")
        try:
            await self._watch.writes.submit(write, self._board.snapshot)
        except OutdatedWriteError as error:
            self.app.show_message(str(error), "error")
            self.app.push_screen(self._again())


def _identity(writes: list[WriteRequest], at: int) -> list[object]:
    return [
        (write.verb, write.gate, write.job and write.job.id, [(run.id, run.attempt) for run in write.runs])
        for whole in writes[at : at + 1]
        for write in whole.requests
    ]
