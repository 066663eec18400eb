"""The base classes of dialogs."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.styles import styles_of
from ciwatch.ui.textual_internals import StopsWorkersOnClose
from ciwatch.ui.widgets.key_bar import hint_of
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.ui.widgets.rows import Row, RowsView

T = TypeVar("T")


class Dialog(StopsWorkersOnClose, ModalScreen[None], inherit_bindings=False):
    """A frame over the screen beneath, with its keys on the lower edge."""

    BINDINGS = [keys.BACK, keys.LEAVE]
    app = getters.app(BaseApp)

    def __init__(self, title: str, hints: Sequence[Binding], *parts: Widget, wide: bool = False) -> None:
        super().__init__()
        self.frame = Vertical(*parts, id="dialog", classes="wide" if wide else "")
        # A plain string would be read as markup here.
        self.frame.border_title = Content(title)
        self._hints = hints

    def compose(self) -> ComposeResult:
        self.frame.border_subtitle = styles_of(self.app).text(
            span for key in self._hints for span in hint_of(key)
        )
        yield self.frame

    def action_back(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_leave(self) -> None:
        self.action_back()


class ScrollableText(VerticalScroll, inherit_bindings=False):
    """A container for text that is only read, which the movement keys scroll."""

    BINDINGS = [*keys.MOVES]

    def action_move(self, dx: int, dy: int) -> None:
        self.scroll_relative(y=dy, animate=False)

    def action_page(self, direction: int) -> None:
        self.action_move(0, direction * (self.size.height - 2))

    def action_to_end(self, direction: int) -> None:
        self.action_move(0, direction * self.virtual_size.height)


class _FittedRows(RowsView[T]):
    def set_length(self, lines: int) -> None:
        super().set_length(lines)
        self.styles.height = max(3, min(lines, self.app.size.height - 4))


class ListDialog(Dialog, Generic[T]):
    """A dialog with rows to filter and choose from."""

    BINDINGS = [keys.OPEN, keys.FILTER]

    def __init__(self, title: str, hints: Sequence[Binding] = (), *, wide: bool = False) -> None:
        self.rows: RowsView[T] = _FittedRows(self.build)
        super().__init__(title, [keys.OPEN, *hints, keys.FILTER, keys.BACK], self.rows, wide=wide)
        self.words = ""

    def build(self, width: int) -> Iterable[Row[T]]:
        raise NotImplementedError

    def action_open(self) -> None:
        raise NotImplementedError

    def on_resize(self) -> None:
        self.rows.rebuild()

    async def action_filter(self) -> None:
        await Prompt(self.rows, self.words, self._filter_by, self.action_open).open_in(self.frame)

    def _filter_by(self, words: str) -> None:
        self.words = words
        self.rows.rebuild()
        self.rows.action_to_end(-1)
