"""A screen that fills the terminal, with the key bar at its foot."""

from textual import getters
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Input

from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.screens.help import HelpScreen
from ciwatch.ui.widgets.key_bar import KeyBar
from ciwatch.wording.marks import Span


class Page(Screen[None], inherit_bindings=False):
    BINDINGS = [keys.BACK, keys.HELP, keys.PALETTE, keys.LEAVE]
    AUTO_FOCUS = ".view"
    app = getters.app(BaseApp)

    class QuitWanted(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.key_bar = KeyBar()

    def hints(self) -> list[Binding]:
        """The keys that can act now, most useful first. The last two always stay."""
        raise NotImplementedError

    def status(self) -> list[Span]:
        """For the key bar's right end."""
        return []

    def draw_frame(self) -> None:
        """What is above and below the view."""
        self.key_bar.show([] if isinstance(self.focused, Input) else self.hints(), self.status())

    def on_changed(self) -> None:
        self.draw_frame()

    on_resize = on_descendant_focus = on_changed

    @property
    def way_out(self) -> Binding:
        return keys.LEAVE if self.app.screen_stack[:1] == [self] else keys.BACK

    def action_back(self) -> None:
        if self.way_out is keys.LEAVE:
            self.app.say("There is nothing to go back to; q quits.")
        else:
            self.dismiss()

    def action_leave(self) -> None:
        if self.way_out is keys.LEAVE:
            self.post_message(self.QuitWanted())
        else:
            self.dismiss()

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(self))
