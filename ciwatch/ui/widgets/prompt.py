"""The line that a filter or a search is typed on."""

from collections.abc import Callable

from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from ciwatch.model.text import clean


class Prompt(Horizontal):
    """A one-line input that reports its text as it is typed."""

    BINDINGS = [
        Binding("escape", "cancel"),
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
    ]

    def __init__(
        self,
        view: Widget,
        text: str,
        changed: Callable[[str], None],
        submitted: Callable[[], None] = lambda: None,
    ) -> None:
        """Prompt for text to filter `view` by. The view gets the arrow keys, and the focus afterwards."""
        self._input = Input(text, select_on_focus=False, compact=True)
        self._input.cursor_blink = False
        super().__init__(Label(" /"), self._input)
        self._view = view
        self._changed = changed
        self._submitted = submitted

    async def open_in(self, parent: Widget) -> None:
        await parent.screen.query(Prompt).remove()
        await parent.mount(self)
        self.screen.set_focus(self._input, scroll_visible=False)

    def on_input_changed(self, message: Input.Changed) -> None:
        self._changed(clean(message.value))

    def on_input_submitted(self) -> None:
        self._close()
        self._submitted()

    def action_cancel(self) -> None:
        self._changed("")
        self._close()

    async def action_move(self, rows: int) -> None:
        await self.app.run_action(f"move(0, {rows})", self._view)

    def _close(self) -> None:
        self.screen.set_focus(self._view, scroll_visible=False)
        self.remove()
