"""A framed list over the screen beneath."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from ciwatch.ui.keys import Place
from ciwatch.ui.screens.keyed import KeyedScreen
from ciwatch.ui.widgets.rows import Picked, Row, RowsView


class _FittedRows(RowsView):
    def set_length(self, lines: int) -> None:
        super().set_length(lines)
        self.styles.height = max(3, min(lines, self.app.size.height - 4))


class Dialog(KeyedScreen):
    def __init__(self, title: str, *, wide: bool = False) -> None:
        super().__init__()
        self.rows = _FittedRows(self.build)
        self._frame = Vertical(self.rows, id="dialog", classes="wide" if wide else "")
        # A plain string would be read as markup here.
        self._frame.border_title = Content(title)

    @property
    def view(self) -> RowsView:
        return self.rows

    def build(self, width: int) -> Iterable[Row]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._frame
        yield self.footer

    def on_mount(self) -> None:
        self.rows.rebuild()

    def on_resize(self) -> None:
        self.rows.rebuild()

    def on_picked(self, message: Picked) -> None:
        message.stop()
        self.rows.rebuild()
        if message.twice:
            self.do_go_in()

    def do_go_in(self) -> None:
        """Choose the row under the cursor."""


class ListDialog(Dialog):
    """A dialog to choose one row from, which "/" filters."""

    def __init__(self, title: str, *, wide: bool = False) -> None:
        super().__init__(title, wide=wide)
        self.words = ""

    @property
    def place(self) -> Place:
        return Place.LIST

    def hints(self) -> list[str]:
        return ["go_in", "download", "filter", "back"]

    def do_filter(self) -> None:
        self.typed = self.words

    def typing_changed(self, text: str) -> None:
        self.words = text
        self.rows.rebuild()
        self.do_top()

    def typing_ended(self, *, kept: bool) -> None:
        if kept:
            self.do_go_in()
