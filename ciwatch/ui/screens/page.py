"""The base classes of screens that fill the terminal."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.screens.help import HelpDialog
from ciwatch.ui.textual_internals import StopsWorkersOnClose
from ciwatch.ui.widgets.canvas import Banner
from ciwatch.ui.widgets.key_bar import KeyBar
from ciwatch.ui.widgets.rows import Row, RowsView
from ciwatch.wording.marks import Span

T = TypeVar("T")


class Page(StopsWorkersOnClose, Screen[None], inherit_bindings=False):
    """A screen that fills the terminal, with the key bar at its foot."""

    BINDINGS = [keys.BACK, keys.HELP, keys.PALETTE, keys.LEAVE]
    AUTO_FOCUS = ".view"
    app = getters.app(BaseApp)
    # Whether it has the symbols and labels that the help's legend explains.
    shows_states = False

    class QuitRequested(Message):
        """The user wants to leave the lowest screen, and so the app."""

    def __init__(self) -> None:
        super().__init__()
        self.key_bar = KeyBar()

    def hints(self) -> list[Binding]:
        """Return the keys that can act now, most useful first. The last two are shown at any width."""
        raise NotImplementedError

    def keys_that_refuse(self) -> tuple[Binding, ...]:
        """Return the keys that are bound here and cannot act just now, which the help leaves out."""
        return ()

    def status(self) -> list[Span]:
        """Return the text for the key bar's right end."""
        return []

    def draw_bars(self) -> None:
        """Draw the bars above and below the view."""
        self.key_bar.show([] if isinstance(self.focused, Input) else self.hints(), self.status())

    def on_changed(self) -> None:
        self.draw_bars()

    on_resize = on_descendant_focus = on_changed

    @property
    def exit_key(self) -> Binding:
        """Return the key that leaves this screen: q on the lowest page, and esc on the others."""
        lowest = next((screen for screen in self.app.screen_stack if isinstance(screen, Page)), None)
        return keys.LEAVE if lowest is self else keys.BACK

    def action_back(self) -> None:
        if self.exit_key is keys.LEAVE:
            self.app.show_message("There is nothing to go back to; q quits.")
        else:
            self.dismiss()

    def action_leave(self) -> None:
        if self.exit_key is keys.LEAVE:
            self.post_message(self.QuitRequested())
        else:
            self.dismiss()

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(self, self.hints(), self.keys_that_refuse(), self.shows_states))

    def action_palette(self) -> None:
        self.app.action_command_palette()


class ListPage(Page, Generic[T]):
    """A page with one list of rows under a banner."""

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        self.rows = RowsView(self.build, classes="view")

    def compose(self) -> ComposeResult:
        yield from (self.banner, Container(self.rows, id="body"), self.key_bar)

    def build(self, width: int) -> Iterable[Row[T]]:
        """Return the rows for a list of this width."""
        raise NotImplementedError
