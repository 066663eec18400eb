"""The dialog that asks before anything is changed on GitHub."""

import math
import time
from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import OptionList, Static

from ciwatch.actions.pull_writes import PullWrite
from ciwatch.actions.run_writes import RunWrite
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.errors import CiwatchError
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.text import plural
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.following import follow
from ciwatch.ui.lines import cut, wrap
from ciwatch.ui.screens.dialog import Dialog
from ciwatch.ui.styles import styles_of
from ciwatch.ui.writes.questions import Question, Write
from ciwatch.watch.watch import Watch
from ciwatch.wording.grid import CURSOR
from ciwatch.wording.marks import Span
from ciwatch.wording.pull_writes import describe
from ciwatch.wording.summary import subject_name, subject_title

_WIDTH = 76
# The frame and its padding take so many columns, and with the heading and the gaps so many lines.
_FRAME_WIDTH, _FRAME_HEIGHT = 6, 7
_FEWEST_REMARK_LINES = 3
_CHANGED = "Something changed meanwhile, so confirm it again."
_MUST_WAIT = "GitHub refuses a re-run until the run has ended, so ciwatch will send it then."


class Answer(Value):
    """A write that the user has agreed to, and what they could see then."""

    write: Write
    seen: Snapshot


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


class _Heading(Static):
    """The question's first lines, which know when the question was first painted."""

    painted_at = math.inf

    def render_lines(self, crop: Region) -> list[Strip]:
        self.painted_at = min(self.painted_at, time.monotonic())
        return super().render_lines(crop)


class ConfirmDialog(Dialog):
    """A question. It takes only a key that came after it was drawn, and asks again if it changes."""

    BINDINGS = [keys.CONFIRM, keys.DECLINE, keys.DEBUG, keys.PAGE_DOWN, keys.PAGE_UP]

    def __init__(self, watch: Watch, question: Question, *, changed: bool = False) -> None:
        """Raise the reason if the question has no choices."""
        self._board, self._writes = watch.board, question.choices(watch.board)
        self._top, self._remarks, self._list, self._foot = _Heading(), Static(), _Choices(), Static()
        self._scroller = VerticalScroll(self._remarks, can_focus=False)
        parts = (self._top, self._scroller, self._list, self._foot)
        super().__init__(question.title, [keys.CONFIRM, keys.DECLINE], *parts)
        self.answer: Answer | None = None
        self._watch = watch
        self._question = question
        self._debug = False
        self._has_room_for_effects = True
        self._has_changed = self._needs_second_key = changed
        self._nothing_left = ""

    def on_mount(self) -> None:
        self._draw(0)
        self._watch.subscribe(self, Subscription(foreground=self._question.needs))
        follow(self, self._watch, self._show)

    def on_resize(self) -> None:
        self._draw(self._at)

    @property
    def _at(self) -> int:
        return self._list.highlighted or 0

    def _show(self, board: Board) -> None:
        try:
            writes, self._nothing_left = self._question.choices(board), ""
        except CiwatchError as error:
            writes, self._nothing_left = [], str(error)
        at = _position_of(self._writes[self._at], writes) if self._writes else None
        has_moved = board.snapshot.subject.sha != self._board.snapshot.subject.sha
        if has_moved or (at is None and (writes or self._writes)):
            self._has_changed = self._needs_second_key = True
            self._top.painted_at = math.inf
        self._board, self._writes = board, writes
        self._draw(at or 0)

    def _draw(self, at: int) -> None:
        styles, snapshot = styles_of(self.app), self._board.snapshot
        heading = f"{subject_name(snapshot.subject)} at commit {snapshot.subject.sha[:7]}"
        top = [(heading, "strong"), (f"\n{cut(subject_title(snapshot), self._text_width)}", "muted")]
        self._top.update(styles.text(top))
        remarks: list[Span] = [(self._nothing_left or _CHANGED, "warning")] if self._has_changed else []
        remarks += self._question.remarks(self._board) if self._writes else []
        lines = [(line, role) for text, role in remarks for line in wrap(text, self._text_width, hang=2)]
        self._remarks.update(Text("\n").join(styles.text([each]) for each in lines))
        self._scroller.display = bool(lines)
        self._has_room_for_effects = True
        if len(lines) > self._room_for_remarks():
            # The ways to merge are clear from their labels, and what a merge passes over matters more.
            self._has_room_for_effects = any(isinstance(write, RunWrite) for write in self._writes)
        room = self._room_for_remarks()
        self._scroller.styles.max_height = room
        self._list.set_options(self._choice(position, at) for position in range(len(self._writes)))
        self._list.highlighted = at
        reruns = [write for write in self._writes if isinstance(write, RunWrite) and write.is_rerun]
        foot = [(f"{_MUST_WAIT} ", "warning")] if any(write.must_wait for write in reruns) else []
        if reruns:
            foot += [("d", "accent strong"), (f" debug logging: {'on' if self._debug else 'off'}", "")]
        if len(lines) > room:
            foot = [
                ("pgdn", "accent strong"),
                (f" {plural(len(lines) - room, 'more line')} to read ", "warning"),
                *foot,
            ]
        self._foot.update(styles.text(foot))
        self._foot.display = bool(foot)

    def _room_for_remarks(self) -> int:
        choices = (self._choice(position, 0) for position in range(len(self._writes)))
        used = _FRAME_HEIGHT + sum(each.plain.count("\n") + 1 for each in choices)
        return max(self.app.size.height - used, _FEWEST_REMARK_LINES)

    @property
    def _text_width(self) -> int:
        return min(self.app.size.width, _WIDTH) - _FRAME_WIDTH

    def _choice(self, position: int, highlighted: int) -> Text:
        styles, write = styles_of(self.app), self._writes[position]
        label, effect = (
            (write.label, write.effect) if isinstance(write, RunWrite) else describe(write, self._board)
        )
        first = styles.text([(CURSOR if position == highlighted else " ", "accent"), (label, "strong")])
        lines = wrap(f"   {effect}", self._text_width) if self._has_room_for_effects else []
        return Text("\n").join([first, *(styles.text([(line, "muted")]) for line in lines)])

    def on_option_list_option_highlighted(self) -> None:
        for position in range(len(self._writes)):
            self._list.replace_option_prompt_at_index(position, self._choice(position, self._at))

    def action_page(self, direction: int) -> None:
        self._scroller.scroll_relative(y=direction * (self._scroller.size.height - 1), animate=False)

    def action_debug(self) -> None:
        self._debug = not self._debug
        self._draw(self._at)

    def action_confirm(self) -> None:
        if self._nothing_left:
            self.app.show_message(self._nothing_left, "warning")
        elif self.app.key_typed_at < self._top.painted_at:
            self.app.show_message("Nothing was sent: that key was pressed before this appeared.", "warning")
        elif self._needs_second_key:
            # The user may have decided before the question changed.
            self._needs_second_key = False
            self.app.show_message(
                "Nothing was sent. Read the new question, and press enter again.", "warning"
            )
        else:
            write = self._writes[self._at]
            if isinstance(write, RunWrite):
                write = replace(write, debug=self._debug and write.is_rerun)
            self.answer = Answer(write, self._board.snapshot)
            self.action_back()


def _position_of(write: Write, offered: Sequence[Write]) -> int | None:
    """Return where a new list of choices has the one that the user was looking at."""

    def is_same(other: Write) -> bool:
        if isinstance(write, PullWrite):
            return isinstance(other, PullWrite) and write.covers(other)
        return isinstance(other, RunWrite) and write.identity == other.identity

    return next((position for position, other in enumerate(offered) if is_same(other)), None)
