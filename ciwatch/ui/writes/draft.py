"""The editor for a comment to the author."""

from collections.abc import Callable

from textual.widgets import Static, TextArea

from ciwatch.ui import keys
from ciwatch.ui.screens.dialog import Dialog
from ciwatch.ui.styles import styles_of
from ciwatch.ui.writes import questions
from ciwatch.ui.writes.confirm import Answer, ConfirmDialog
from ciwatch.ui.writes.questions import WriteTarget
from ciwatch.wording.summary import subject_name


class _Editor(TextArea):
    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        # TextArea takes enter without saying so, and the app would explain it as a key that does nothing.
        return key == "enter" or super().check_consume_key(key, character)


class DraftDialog(Dialog):
    """A text to edit and send. It passes each change to `save`, and can go back to the `fresh` draft."""

    BINDINGS = [keys.SEND, keys.NEW_DRAFT]

    def __init__(
        self, target: WriteTarget, text: str, fresh: str, remark: str, save: Callable[[str], None]
    ) -> None:
        subject = target.watch.board.snapshot.subject
        self._editor = _Editor(
            text, compact=True, highlight_cursor_line=False, placeholder="Write in Markdown"
        )
        self._editor.cursor_blink = False
        self._top = Static()
        title = f"Tell {subject.pull.author if subject.pull else ''}, on {subject_name(subject)}"
        super().__init__(title, [keys.SEND, keys.NEW_DRAFT, keys.BACK], self._top, self._editor, wide=True)
        self.answer: Answer | None = None
        self._target = target
        self._fresh = fresh
        self._remark = remark
        self._save = save

    def on_mount(self) -> None:
        self._top.update(styles_of(self.app).text([(self._remark, "warning")]))
        self._top.display = bool(self._remark)

    def on_text_area_changed(self) -> None:
        self._save(self._editor.text)

    def action_new_draft(self) -> None:
        self._editor.replace(self._fresh, (0, 0), self._editor.document.end)
        self._top.display = False

    def action_send(self) -> None:
        question = ConfirmDialog(self._target.watch, questions.tell(self._target, self._editor.text))

        def close_if_confirmed(_: None) -> None:
            if question.answer:
                self.answer = question.answer
                self.action_back()

        self.app.push_screen(question, close_if_confirmed)
